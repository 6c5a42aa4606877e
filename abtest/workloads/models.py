"""Workloads for a user's whole models."""

import re
from pathlib import Path

from abtest.errors import AbtestError
from abtest.model.case import HELPERS
from abtest.workloads.workload import Workload

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_SCRIPT, _INPUTS = "model.ts", "example_inputs.pt"


def model_workloads(spec: str, mode: str) -> list[Workload]:
    """`spec` names a factory, a torch.export archive, or a folder of TorchScript subgraphs."""
    path = Path(spec).expanduser().absolute()
    if path.is_dir() or path.name == _SCRIPT:
        return _subgraphs(path if path.is_dir() else path.parent, mode)
    if path.suffix.lower() != ".pt2":
        return [_from_factory(spec, mode)]
    if not path.is_file():
        raise AbtestError(f"--model: {spec} is not a file.")
    load = f"model, args, kwargs = load_exported({str(path)!r}, device)"
    slow = "import torch._dynamo\n"  # Loading needs it, and so the parent imports it once.
    return [_workload(path.stem, "load_exported", load, mode, slow, sources=(path,))]


def from_callable_spec(spec: str, flag: str) -> tuple[str, str, Path]:
    """The module, the function in it, and the folder from which it is imported."""
    module, _, function = spec.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        if not (file := Path(module).expanduser().absolute()).is_file():
            raise AbtestError(f"{flag}: {module} is not a file.")
        module, folder = file.stem, file.parent
    if not (re.fullmatch(_DOTTED, module) and re.fullmatch(_DOTTED, function)):
        expected = "pkg.module:factory or file.py:factory"
        if flag == "--model":
            expected += ", a .pt2 archive or a folder of subgraphs"
        raise AbtestError(f"{flag}: expected {expected}, got {spec!r}.")
    return module, function, folder


def _from_factory(spec: str, mode: str) -> Workload:
    module, factory, folder = from_callable_spec(spec, "--model")
    inference = mode == "fwd"
    build = f"model, args, kwargs = build({module!r}, {factory!r}, device, inference={inference})"
    return _workload(f"{module}:{factory}", "build", build, mode, f"import {module}\n", folder)


def _subgraphs(root: Path, mode: str) -> list[Workload]:
    if not (folders := sorted(file.parent for file in root.rglob(_SCRIPT))):
        raise AbtestError(f"--model: there is no {_SCRIPT} in {root} or below it.")
    workloads = []
    for folder in folders:
        if not (folder / _INPUTS).is_file():
            raise AbtestError(f"--model: {folder} has no {_INPUTS}.")
        name = root.name if folder == root else folder.relative_to(root).as_posix()
        load = f"load_subgraph({str(folder)!r}, device, inference={mode == 'fwd'})"
        load = f"model, args, kwargs, expected_outputs = {load}"
        files = (folder / _SCRIPT, *sorted(folder.glob("example_*.pt")))
        workloads.append(_workload(name, "load_subgraph", load, mode, sources=files))
    return workloads


def _workload(
    name: str,
    helper: str,
    loading: str,
    mode: str,
    imports: str = "",
    folder: Path | None = None,
    sources: tuple[Path, ...] = (),
) -> Workload:
    call = "model(*args, **kwargs)"
    return Workload(
        name=name,
        setup=f"import torch\n{imports}from {HELPERS}.model import {helper}\n{loading}",
        stmt=f"with torch.no_grad():\n    {call}" if mode == "fwd" else call,
        declared_modes=(mode,),
        requires=("torch",),
        folder=folder,
        sources=sources,
    )

"""Workloads for a user's whole models."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.model.case import HELPERS
from abtest.options import HUGGING_FACE, values
from abtest.workloads.located import located
from abtest.workloads.params import Choice
from abtest.workloads.tables.params import as_meant
from abtest.workloads.workload import Workload

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_SCRIPT, _INPUTS = "model.ts", "example_inputs.pt"
_HUB_ID = r"\w[\w.-]*(/\w[\w.-]*)?"
_PRETRAINED_SIZES = ("batch", "seq", "size")
_PRETRAINED_DTYPES = Choice(["float32", "bfloat16", "float16", "float64"], [1, 0, 0, 0])
# As a dict it has only the fields that are filled in. The empty ones get renamed between versions.
_PRETRAINED_OUTPUTS = "dict(result) if isinstance(result, dict) else result"


@dataclass(frozen=True)
class ModelArguments:
    """What a model can be given. Only a side can tell, by importing it."""

    names: Collection[str] = ()
    takes_any: bool = False
    """Its factory has `**keywords`."""
    modules: tuple[str, ...] = ()
    """Those that loading it imports, and that a parent can import once for all its workers."""


@dataclass(frozen=True)
class Offer:
    """The values of `--param`, and what decides which of them a model gets."""

    given: Mapping[str, Any] = field(default_factory=dict)
    of_other_workloads: Collection[str] = ()
    arguments: Mapping[str, ModelArguments] = field(default_factory=dict)

    def names_known(self, specs: Sequence[str]) -> set[str]:
        """Of all these models' arguments, whether or not they are given."""
        names = {name for arguments in self.arguments.values() for name in arguments.names}
        if any(is_pretrained(spec) and spec not in self.arguments for spec in specs):
            names.update(_PRETRAINED_SIZES)
        return names

    def taken_by(self, model: str) -> dict[str, Any]:
        arguments = self.arguments.get(model, ModelArguments(takes_any=True))
        names = set(arguments.names)
        if arguments.takes_any:
            names |= self.given.keys() - {*self.of_other_workloads, "device"}
        return {
            name: as_meant(name, self.given[name]) for name in sorted(self.given.keys() & names)
        }


def model_workloads(spec: str, mode: str, offer: Offer) -> list[Workload]:
    """`spec` is a factory, `hf:ID`, a torch.export archive or a folder of TorchScript subgraphs."""
    if is_pretrained(spec):
        return [_pretrained(spec, mode, offer)]
    path = Path(spec).expanduser().absolute()
    if path.is_dir() or path.name == _SCRIPT:
        return _subgraphs(path if path.is_dir() else path.parent, mode)
    if path.suffix.lower() != ".pt2":
        return [_from_factory(spec, mode, offer)]
    if not path.is_file():
        raise AbtestError(f"--model: {spec} is not a file.")
    load = f"model, args, kwargs = load_exported({str(path)!r}, device)"
    slow = "import torch._dynamo\n"  # Loading needs it, and so the parent imports it once.
    return [_workload(path.stem, "load_exported", load, mode, slow, sources=(path,))]


def is_pretrained(spec: str) -> bool:
    """`hf:make` is a factory, if the current folder has a module named `hf`."""
    has_module = Path("hf.py").exists() or Path("hf", "__init__.py").exists()
    is_factory = has_module and re.fullmatch(HUGGING_FACE + _DOTTED, spec)
    return spec.startswith(HUGGING_FACE) and not is_factory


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
            expected += ", hf:ID, a .pt2 archive or a folder of subgraphs"
        raise AbtestError(f"{flag}: expected {expected}, got {spec!r}.")
    return module, function, folder


def _from_factory(spec: str, mode: str, offer: Offer) -> Workload:
    module, factory, folder = from_callable_spec(spec, "--model")
    name = f"{module}:{factory}"
    arguments = f"{module!r}, {factory!r}, device, inference={mode == 'fwd'}"
    if taken := offer.taken_by(name):
        arguments += f", keywords={values.as_code(taken)}"
    build = f"model, args, kwargs = build({arguments})"
    return replace(
        _workload(name, "build", build, mode, f"import {module}\n", folder),
        params={key: Choice([value], [1]) for key, value in taken.items()},
        inquiry={"kind": "factory", "module": module, "factory": factory} if offer.given else {},
    )


def _pretrained(spec: str, mode: str, offer: Offer) -> Workload:
    source = spec.removeprefix(HUGGING_FACE)
    files: tuple[Path, ...] = ()
    if source and (folder := Path(source).expanduser().absolute()).is_dir():
        if not (folder / "config.json").is_file():
            raise AbtestError(f"--model: {folder} has no config.json, so it holds no saved model.")
        source, files = str(folder), tuple(sorted(filter(Path.is_file, folder.iterdir())))
    elif not re.fullmatch(_HUB_ID, source):
        raise AbtestError(f"--model: expected hf:OWNER/NAME or hf:FOLDER, got {spec!r}.")
    sizes = {"batch": 1}
    for name in filter(offer.taken_by(spec).__contains__, _PRETRAINED_SIZES):
        with located(f"--param {name}"):
            sizes[name] = values.count(offer.given[name])
    with located("--param dtype"):
        values.one_of(*_PRETRAINED_DTYPES.values)(values.dtype(offer.given.get("dtype", "float32")))
    given = {"inference": mode == "fwd", **sizes}
    keywords = ", ".join(f"{name}={value}" for name, value in given.items())
    load = f"model, args, kwargs = load_pretrained({source!r}, device, dtype, {keywords})"
    slow = "import transformers.modeling_utils\n"  # It takes seconds, so the parent does it once.
    workload = _workload(spec, "load_pretrained", load, mode, slow, sources=files, of="pretrained")
    return replace(
        workload,
        params={"dtype": _PRETRAINED_DTYPES, **{k: Choice([n], [1]) for k, n in sizes.items()}},
        requires=(*workload.requires, *offer.arguments.get(spec, ModelArguments()).modules),
        check_code=_PRETRAINED_OUTPUTS if mode == "fwd" else "",
        inquiry={"kind": "pretrained", "source": source, "sizes": sizes},
    )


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
    of: str = "model",
) -> Workload:
    """`helper` is a function `of` that module of the worker's helpers."""
    call = "model(*args, **kwargs)"
    return Workload(
        name=name,
        setup=f"import torch\n{imports}from {HELPERS}.{of} import {helper}\n{loading}",
        stmt=f"with torch.no_grad():\n    {call}" if mode == "fwd" else call,
        declared_modes=(mode,),
        requires=("torch",),
        folder=folder,
        sources=sources,
    )

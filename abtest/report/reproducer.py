"""A script that shows one case's time with no abtest, for a bug report."""

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from abtest.model.case import HELPERS, Case, TensorSpec
from abtest.model.findings import Finding
from abtest.options.values import as_code
from abtest.report import formats
from abtest.report.findings import sentence
from abtest.report.reproducer_timing import RUN_ON_LOOP, may_defer_work, runnable_setup, timing
from abtest.workloads.workload import top_level_imports

_HELPER_FOLDER = Path(__file__).parent.parent / "worker" / "helpers"
_HELPER_IMPORT = re.compile(rf"^from (?:{re.escape(HELPERS)})?\.(\w+) import .*\n?", re.MULTILINE)
_FUTURE = "from __future__ import annotations\n"
_imports_in = lru_cache(top_level_imports)


def reproducer(
    finding: Finding, environments: Mapping[str, Mapping[str, Any]], paths: Sequence[Path] = ()
) -> str:
    header = "\n".join(f"# {formats.printable(line)}" for line in _header(finding, environments))
    return "\n\n".join([header, *script_parts(finding.example, paths)]) + "\n"


def script_parts(case: Case, paths: Sequence[Path] = ()) -> list[str]:
    """Its paragraphs, most of which a workload's cases share."""
    helpers, setup = _with_helpers(case.setup, set())
    code = "\n".join([case.setup, case.stmt, case.stands_for, case.restore])
    folders, named = _folders_imported(code, paths), _names_in(code)
    variables = {"device": case.device, **case.params}
    variables = {k: v for k, v in variables.items() if k in named and not case.host}
    parts = [
        _FUTURE if _FUTURE in helpers + setup else "",
        "import os",
        f'os.environ.setdefault("OMP_NUM_THREADS", "{case.threads}")',
        f"import sys\nsys.path += {[str(path) for path in folders]}" if folders else "",
        "import torch" if case.tensors or case.device == "cuda" else "",
        helpers.replace(_FUTURE, ""),
        # A host's helpers bring their own, which also works inside an asynchronous test.
        RUN_ON_LOOP if may_defer_work(case) and not case.host else "",
        "\n".join(f"{name} = {as_code(value)}" for name, value in variables.items()),
        "\n".join(_tensor(name, spec, case.device) for name, spec in case.tensors.items()),
        runnable_setup(_without_repeated_import(setup.replace(_FUTURE, ""), case)),
        *timing(case),
    ]
    return [part.strip("\n") for part in parts if part.strip()]


@lru_cache
def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def _folders_imported(code: str, paths: Sequence[Path]) -> list[Path]:
    return [p for p in paths if any(_holds(p, name) for name in _imports_in(code))]


def _holds(folder: Path, module: str) -> bool:
    return (folder / module).is_dir() or any(folder.glob(f"{module}.*"))


def _header(finding: Finding, environments: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    yield from textwrap.wrap(sentence(finding, True), 96)
    yield "Run this in each environment. For this case, abtest measured:"
    for about, seconds in zip(environments.values(), finding.example_s, strict=True):
        facts = [f"{k} {v['version']}" for k, v in about["imports"].items() if v["version"]]
        facts += [f"{name}={value}" for name, value in about.get("variables", {}).items()]
        yield f"  {formats.seconds(seconds):>8} in {about['name']}: {', '.join(facts)}".rstrip(": ")
    for gain in finding.profile:
        times = " -> ".join(map(formats.seconds, (gain.ref_s, gain.new_s)))
        yield f"{gain.kind} {gain.name}: {times}"


def _with_helpers(code: str, copied: set[str]) -> tuple[str, str]:
    """The source of the helpers that `code` imports, and `code` without those imports."""
    sources: list[str] = []
    for name in _HELPER_IMPORT.findall(code):
        if name not in copied and (file := _HELPER_FOLDER / f"{name}.py").is_file():
            copied.add(name)
            sources += _with_helpers(file.read_text("utf-8").partition('"""\n')[2], copied)
    return "\n".join(sources), _HELPER_IMPORT.sub("", code)


def _without_repeated_import(setup: str, case: Case) -> str:
    return re.sub(r"\Aimport torch(\n|\Z)", "", setup) if case.tensors else setup


def _tensor(name: str, spec: TensorSpec, device: str) -> str:
    """The same layout and kind of values, though not the same bits."""
    dims = list(range(len(spec.shape)))
    stored = [spec.shape[dim] * spec.steps[dim] for dim in spec.layout]
    stored = [spec.storage_items] if spec.strides else stored
    code = _values(spec, stored)
    if device != "cpu":
        code += f".to({device!r})"
    if spec.strides:
        code += f".as_strided({list(spec.shape)}, {list(spec.strides)})"
    if list(spec.layout) != dims:
        code += f".permute({[spec.layout.index(dim) for dim in dims]})"
    if any(step > 1 for step in spec.steps):
        code += f"[{', '.join(f'::{step}' if step > 1 else ':' for step in spec.steps)}]"
    if spec.values in ("sorted", "reversed"):
        order = ", descending=True" if spec.values == "reversed" else ""
        code += f"\n{name}.copy_({name}.flatten().sort(0{order}).values.view({name}.shape))"
    return f"{name} = {code}"


def _values(spec: TensorSpec, shape: Sequence[int]) -> str:
    dtype = f"torch.{spec.dtype}"
    if spec.dtype == "bool":
        return f"torch.rand({shape}).lt(0.5)"
    if "int" not in spec.dtype:
        low, high = spec.range or (-1, 1)
        unit = (
            f"torch.randint(8, {shape}).div(8)" if spec.values == "few" else f"torch.rand({shape})"
        )
        return f"({unit} * {high - low} + {low}).to({dtype})".replace("+ -", "- ")
    most = {"uint8": 255, "int8": 127, "int16": 2**15 - 1}.get(spec.dtype, 2**31 - 1)
    low, high = map(int, spec.range or (0 if spec.dtype == "uint8" else -most, most))
    if spec.values == "few":
        return f"(torch.randint(8, {shape}) * {high - low + 1} // 8 + {low}).to({dtype})"
    return f"torch.randint({low}, {high + 1}, {shape}).to({dtype})"

"""A script that shows one case's time, or another metric, with no abtest, for a bug report."""

import ast
import difflib
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from abtest.model.case import HELPERS, Case, TensorSpec
from abtest.model.findings import Finding
from abtest.model.metrics import TIME
from abtest.model.records import REF, SIDES
from abtest.options.values import as_code
from abtest.report import formats
from abtest.report.finding_lines import why_lines
from abtest.report.findings import sentence
from abtest.report.reproducer_calls import (
    RUN_ON_LOOP,
    Gauge,
    may_defer_work,
    measuring,
    runnable_setup,
)
from abtest.report.reproducer_metrics import gauge_for
from abtest.report.reproducer_processes import process_parts
from abtest.system.privacy import HIDDEN
from abtest.workloads.workload import top_level_imports

_HELPER_FOLDER = Path(__file__).parent.parent / "worker" / "helpers"
_HELPER_IMPORT = re.compile(rf"^from (?:{re.escape(HELPERS)})?\.(\w+) import .*\n?", re.MULTILINE)
_FUTURE = "from __future__ import annotations\n"
_CHOOSE_SIDE = """
import sys

if sys.argv[1:] not in (["ref"], ["new"]):
    sys.exit(f"Each side has its own code. Say which to run: python {sys.argv[0]} ref|new")
_side = sys.argv[1]
"""
_imports_in = lru_cache(top_level_imports)


def reproducer(
    finding: Finding, environments: Mapping[str, Mapping[str, Any]], paths: Sequence[Path] = ()
) -> str:
    header = "\n".join(f"# {formats.printable(line)}" for line in _header(finding, environments))
    parts = script_parts(finding.simplest.case, paths, finding.metric)
    after_import = parts.index("import os") + 1
    parts[after_import:after_import] = _asking_for_variables(environments)
    return "\n\n".join([header, *parts]) + "\n"


def _asking_for_variables(environments: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """For those whose values were not stored. One that only one side had may be rightly unset."""
    had = [about.get("variables", {}) for about in environments.values()]
    lines = []
    for name in dict.fromkeys(n for each in had for n, value in each.items() if value == HIDDEN):
        sides = [side for side, each in zip(environments, had, strict=True) if name in each]
        text = f"Set {name} as it was on {' and '.join(sides)}: abtest did not store its value."
        told = (
            f"raise SystemExit({text!r})"
            if len(sides) > 1
            else f"os.write(2, {text + chr(10)!r}.encode())"
        )
        lines.append(f"if {name!r} not in os.environ:\n    {told}")
    return ["\n".join(lines)] if lines else []


def script_parts(case: Case, paths: Sequence[Path] = (), metric: str = TIME) -> list[str]:
    """Its paragraphs, most of which a workload's cases share."""
    parts = process_parts(case, paths, metric) or _in_one_process(case, paths, metric)
    parts = [
        _FUTURE if _FUTURE in parts else "",
        "import os",
        f'os.environ.setdefault("OMP_NUM_THREADS", "{case.threads}")',
        *(part for part in parts if part != _FUTURE),
    ]
    return [part.strip("\n") for part in parts if part.strip()]


def _in_one_process(case: Case, paths: Sequence[Path], metric: str) -> list[str]:
    gauge = gauge_for(case, metric)
    if not case.side_code:
        return [gauge.prelude, *_case_parts(case, paths, gauge)]
    parts = _for_either_side(*(_case_parts(case.on(side), paths, gauge) for side in SIDES))
    # The prelude may start the script again. The case's own code must not see the argument.
    return [_CHOOSE_SIDE, gauge.prelude, "del sys.argv[1:]", *parts]


def _case_parts(case: Case, paths: Sequence[Path], gauge: Gauge) -> list[str]:
    helpers, setup = _with_helpers(case.setup, set())
    code = "\n".join([case.setup, case.stmt, case.stands_for, case.restore, gauge.readers])
    folders, named = _folders_imported(code, paths), _names_in(code)
    variables = {"device": case.device, **case.params}
    variables = {k: v for k, v in variables.items() if k in named and not case.host}
    parts = [
        _FUTURE if _FUTURE in helpers + setup else "",
        f"import sys\nsys.path += {[str(path) for path in folders]}" if folders else "",
        "import torch" if case.tensors or case.device == "cuda" else "",
        helpers.replace(_FUTURE, ""),
        # A host's helpers bring their own, which also works inside an asynchronous test.
        RUN_ON_LOOP if may_defer_work(case) and not case.host else "",
        "\n".join(f"{name} = {as_code(value)}" for name, value in variables.items()),
        "\n".join(_tensor(name, spec, case.device) for name, spec in case.tensors.items()),
        runnable_setup(_without_repeated_import(setup.replace(_FUTURE, ""), case)),
        *measuring(case, gauge),
    ]
    return [part for part in parts if part.strip()]


def _for_either_side(ref: Sequence[str], new: Sequence[str]) -> list[str]:
    """The paragraphs that differ become the branches of an `if`."""
    parts = [_FUTURE] if _FUTURE in (*ref, *new) else []
    ref, new = ([part for part in side if part != _FUTURE] for side in (ref, new))
    for kind, *ends in difflib.SequenceMatcher(None, ref, new).get_opcodes():
        own = ref[ends[0] : ends[1]], new[ends[2] : ends[3]]
        if kind == "equal":
            parts += own[0]
            continue
        # Indenting the text itself would change a string of several lines.
        choice: Any = ast.parse(f"if _side == {REF!r}: pass").body[0]
        on_ref, choice.orelse = (ast.parse("\n".join(side)).body for side in own)
        choice.body = on_ref or choice.body
        parts.append(ast.unparse(choice))
    return parts


@lru_cache
def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def _folders_imported(code: str, paths: Sequence[Path]) -> list[Path]:
    return [p for p in paths if any(_holds(p, name) for name in _imports_in(code))]


def _holds(folder: Path, module: str) -> bool:
    return (folder / module).is_dir() or any(folder.glob(f"{module}.*"))


def _header(finding: Finding, environments: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    yield from textwrap.wrap(sentence(finding, True), 96)
    has_sides = bool(finding.example.side_code)
    how = ", with ref or new as its argument" if has_sides else ""
    if finding.example.whole_process:
        how += ", from the folder in which abtest ran"
    yield from textwrap.wrap(
        f"Run this in each environment{how}. For this case, abtest measured:", 96
    )
    for (side, about), value in zip(environments.items(), finding.simplest.values, strict=True):
        facts = [f"{k} {v['version']}" for k, v in about["imports"].items() if v["version"]]
        facts += [f"{name}={text}" for name, text in about.get("variables", {}).items()]
        place = f"as {side} in {about['name']}" if has_sides else f"in {about['name']}"
        measured = formats.quantity(value, finding.unit)
        yield f"  {measured:>8} {place}: {', '.join(facts)}".rstrip(": ")
    if (why := [line.text for line in why_lines(finding)]) and finding.shrunk:
        yield f"This case is simpler than the worst, {formats.parameters(finding.example)}. There:"
    yield from why


def _with_helpers(code: str, copied: set[str]) -> tuple[str, str]:
    """The source of the helpers that `code` imports, and `code` without those imports."""
    sources: list[str] = []
    for name in _HELPER_IMPORT.findall(code):
        if name not in copied and (file := _HELPER_FOLDER / f"{name}.py").is_file():
            copied.add(name)
            sources += _with_helpers(file.read_text("utf-8").partition('"""\n')[2], copied)
    return "\n".join(sources), _HELPER_IMPORT.sub(_renamings, code)


def _renamings(statement: re.Match[str]) -> str:
    """What is left of an import once its module is copied: the names that `as` gives."""
    pairs = re.findall(r"(\w+) as (\w+)", statement[0])
    return "".join(f"{new_name} = {name}\n" for name, new_name in pairs)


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

"""A workload: code to time, and the space that its cases are drawn from."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from abtest.model.metrics import Metric
from abtest.model.records import SIDES
from abtest.options.values import MODES
from abtest.workloads.expressions import Expression
from abtest.workloads.params import Param


@dataclass(frozen=True)
class Workload:
    name: str
    stmt: str
    setup: str = ""
    restore: str = ""
    mutates: bool = False
    params: Mapping[str, Param] = field(default_factory=dict)
    tensors: Mapping[str, Mapping[str, Expression]] = field(default_factory=dict)
    constraints: tuple[Expression, ...] = ()
    flops: Expression | None = None
    bytes: Expression | None = None
    threshold: float | None = None
    checked: bool = True
    check_code: str = ""
    rtol: float | None = None
    atol: float | None = None
    slack: Expression | None = None
    exact: bool = False
    terms: Expression | None = None
    tf32: bool = False
    declared_modes: tuple[str, ...] = ()
    cases: int | None = None
    max_numel: int | None = None
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values that `tune` may give these parameters. Elsewhere they are at their defaults."""
    sources: tuple[Path, ...] = ()
    """The files that hold its model."""
    inquiry: Mapping[str, Any] = field(default_factory=dict)
    """What the sides are asked about its model before a run: see run/models.py."""
    fixed: tuple[str, ...] = ()
    """The parameters that `--param` has set."""
    collection: str = ""
    declared_devices: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    """Words in a PR's title or file names that point to this workload."""
    folder: Path | None = None
    """The suite's folder, from which its code may import."""
    side_code: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    timed: bool = True
    whole_process: bool = False
    """These four are as in `Case`."""

    def on(self, side: str) -> "Workload":
        """With the code that this side runs."""
        code = self.side_code.get(side, {})
        return replace(self, setup=code.get("setup", self.setup), stmt=code.get("stmt", self.stmt))

    @property
    def modes(self) -> tuple[str, ...]:
        if not self.timed:
            return ("fwd",)
        if self.declared_modes:
            return self.declared_modes
        return MODES if all(self.on(side)._has_backward_pass() for side in SIDES) else ("fwd",)

    def _has_backward_pass(self) -> bool:
        has_result = isinstance(ast.parse(self.stmt).body[-1], ast.Expr)
        return has_result and "torch" in (*self.requires, *top_level_imports(self.setup))

    def devices(self, asked: tuple[str, ...]) -> tuple[str, ...]:
        """Where it can run. Code that knows nothing of devices runs on a GPU only if asked to."""
        if self.declared_devices:
            return self.declared_devices
        ref, new = (self.on(side)._devices_of_code(asked) for side in SIDES)
        # One side may be a CPU's way to do what the other does on a GPU.
        return tuple(device for device in ref if device in new) or ("cuda",)

    def _devices_of_code(self, asked: tuple[str, ...]) -> tuple[str, ...]:
        nodes = [node for code in (self.setup, self.stmt) for node in ast.walk(ast.parse(code))]
        uses = {type(n.ctx) for n in nodes if isinstance(n, ast.Name) and n.id == "device"}
        reads_given_device = uses == {ast.Load} and "device" not in self.params
        if self.tensors or reads_given_device:
            return ("cpu", "cuda")
        if asked == ("cuda",) or any(map(_moves_to_gpu, nodes)):
            return ("cuda",)
        return ("cpu",)


def _moves_to_gpu(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return node.value in ("cuda", "cuda:0")
    return isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "cuda"


def leading_imports(setup: str) -> list[str]:
    """What is imported before anything else runs, so importing it earlier changes nothing.

    After a module comes `module:a,b` for the names taken from it, which it may load lazily.
    """
    modules: list[str] = []
    for statement in ast.parse(setup).body:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            break
        modules += _imported(statement)
        if isinstance(statement, ast.ImportFrom) and not statement.level:
            modules.append(f"{statement.module}:{','.join(a.name for a in statement.names)}")
    return modules


def top_level_imports(code: str) -> list[str]:
    nodes = ast.walk(ast.parse(code))
    return [module.partition(".")[0] for node in nodes for module in _imported(node)]


def _imported(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module

"""Turn a case of the forward pass into one of the backward pass, or of both."""

import ast
from dataclasses import replace

from abtest.model.case import HELPERS, Case, Check
from abtest.model.records import SIDES
from abtest.workloads.params import Choice
from abtest.workloads.side_code import with_code
from abtest.workloads.workload import Workload

_PASSES = {"bwd": 2, "fwd_bwd": 3}  # The usual work, in forward passes.
_SLACK = 4


def with_gradients(workload: Workload) -> Workload | None:
    """Without the dtypes that have none; None if that leaves nothing."""
    choice = workload.params.get("dtype")
    if not isinstance(choice, Choice):
        return workload
    weights = [
        weight if _has_gradients(str(dtype)) else 0
        for dtype, weight in zip(choice.values, choice.weights, strict=True)
    ]
    params = {**workload.params, "dtype": Choice(choice.values, weights)}
    return replace(workload, params=params) if any(weights) else None


def _has_gradients(dtype: str) -> bool:
    return "int" not in dtype and "bool" not in dtype


def in_mode(case: Case, mode: str) -> Case:
    if mode == "fwd":
        return case
    # Both sides track the same variables, so that their gradients come in the same order.
    nodes = (node for side in SIDES for node in ast.walk(ast.parse(case.on(side).stmt)))
    named = sorted({node.id for node in nodes if isinstance(node, ast.Name)})
    sides = {side: _code_in_mode(case.on(side), mode, named) for side in SIDES}
    mode_param = "pass" if "mode" in case.params else "mode"
    return replace(
        with_code(case, sides),
        mode=mode,
        restore="" if mode == "bwd" else case.restore,
        params={**case.params, mode_param: mode},
        flops=case.flops and case.flops * _PASSES[mode],
        bytes=None,
        check=_check_of_gradients(case.check),
        # The user's own numbers are written for the result of the forward pass.
        metrics=tuple(metric for metric in case.metrics if not metric.code),
    )


def _code_in_mode(case: Case, mode: str, tracked: list[str]) -> dict[str, str]:
    *earlier, last = ast.parse(case.stmt).body
    before = "".join(f"{ast.unparse(statement)}\n" for statement in earlier)
    result = ast.unparse(last)
    setup = (
        f"{case.setup}\nfrom {HELPERS}.backward import Backward, track\n"
        f"tracked = track(*map(globals().get, {tracked}))\n"
        f"{before}backward = Backward(tracked, {result})"
    )
    return {
        "setup": setup,
        "stmt": "backward()" if mode == "bwd" else f"{before}backward({result})",
    }


def _check_of_gradients(forward: Check | None) -> Check | None:
    # A forward pass with several right answers has several right gradients.
    if forward is None or forward.code:
        return None
    # The gradient of what only picks elements is a sum, wherever one is picked twice.
    return replace(forward, slack=forward.slack * _SLACK, exact=False)

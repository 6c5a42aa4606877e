"""Turn a case of the forward pass into one of the backward pass, or of both."""

import ast
from dataclasses import replace

from abtest.model.case import HELPERS, Case
from abtest.workloads.params import Choice
from abtest.workloads.workload import Workload

_PASSES = {"bwd": 2, "fwd_bwd": 3}  # The usual work, in forward passes.
_SLACK = 4


def with_gradients(workload: Workload) -> Workload | None:
    """Without the dtypes that have none; None if that leaves nothing."""
    choice = workload.params.get("dtype")
    if not isinstance(choice, Choice):
        return workload
    weights = [
        weight * (not any(word in str(value) for word in ("int", "bool")))
        for value, weight in zip(choice.values, choice.weights, strict=True)
    ]
    params = {**workload.params, "dtype": Choice(choice.values, weights)}
    return replace(workload, params=params) if any(weights) else None


def in_mode(case: Case, mode: str) -> Case:
    if mode == "fwd":
        return case
    *earlier, last = ast.parse(case.stmt).body
    before, result = "".join(f"{ast.unparse(each)}\n" for each in earlier), ast.unparse(last)
    named = {n.id for n in ast.walk(ast.parse(case.stmt)) if isinstance(n, ast.Name)}
    setup = (
        f"{case.setup}\nfrom {HELPERS}.backward import Backward, track\n"
        f"tracked = track(*map(globals().get, {sorted(named)}))\n"
        f"{before}backward = Backward(tracked, {result})"
    )
    # The gradient of what only picks elements is a sum, wherever one is picked twice.
    check = case.check and replace(case.check, slack=case.check.slack * _SLACK, exact=False)
    return replace(
        case,
        mode=mode,
        setup=setup,
        stmt="backward()" if mode == "bwd" else f"{before}backward({result})",
        restore="" if mode == "bwd" else case.restore,
        params={**case.params, "pass" if "mode" in case.params else "mode": mode},
        flops=case.flops and case.flops * _PASSES[mode],
        bytes=None,
        # A forward pass with several right answers has several right gradients.
        check=None if case.check and case.check.code else check,
    )

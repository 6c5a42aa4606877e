"""Add recorded calls up, each as often as its model made it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from abtest.model.results import CaseResult, Change, ModelTotal, OpShare
from abtest.stats.estimate import overall


def model_totals(results: Sequence[CaseResult]) -> list[ModelTotal]:
    groups: dict[tuple[str, str, int], list[CaseResult]] = {}
    for result in results:
        if (case := result.case).model and not case.planted:
            groups.setdefault((case.model, case.device, case.threads), []).append(result)
    totals = []
    for key, recorded in groups.items():
        timed = [result for result in recorded if result.clocks]
        ref_s = sum(map(_ref_s, timed))
        by_op: dict[str, list[CaseResult]] = {}
        for result in timed:
            by_op.setdefault(result.case.workload, []).append(result)
        ops = [
            OpShare(op, _calls(part), sum(map(_ref_s, part)) / ref_s, _change(part))
            for op, part in by_op.items()
        ]
        change = _change(timed) if timed else None
        ops.sort(key=lambda op: -op.share)
        calls = recorded[0].case.model_calls
        totals.append(ModelTotal(*key, calls, _calls(timed), ref_s, change, ops))
    return totals


def _calls(results: Sequence[CaseResult]) -> int:
    return sum(result.case.weight for result in results)


def _ref_s(result: CaseResult) -> float:
    return result.case.weight * max(result.clocks["wall"].ref_s, 1e-12)


def _change(results: Sequence[CaseResult]) -> Change:
    """Of the total time. An error in a case's log ratio counts by its share of the new total."""
    estimates = [result.clocks["wall"].estimate for result in results]
    new_s = [_ref_s(r) * math.exp(e.value) for r, e in zip(results, estimates, strict=True)]
    value = math.log(sum(new_s) / sum(map(_ref_s, results)))
    return Change.of(replace(overall(estimates, new_s), value=value))

"""Follow one metric, of which time is one: measure it alone, and pick cases by it."""

import math
from collections.abc import Callable, Sequence

from abtest.model.case_result import CaseResult
from abtest.model.metrics import TIME
from abtest.options.run import RunOptions

Results = Sequence[CaseResult]


def judging_only(options: RunOptions, metric: str) -> RunOptions:
    """A metric is asked for, since a watch is too rough to clear a version."""
    return options.changed(metric=() if metric == TIME else (metric,), fail_on=(metric,))


def has_run(result: CaseResult) -> bool:
    """Whether both sides gave a time, or any other number."""
    return bool(result.reading) or any(seen.ref is not None for seen in result.metrics.values())


def is_cleared(judged: CaseResult) -> bool:
    """Not to look worse is not enough: an open case must be unable to hide a regression."""
    if judged.verdict != "inconclusive":
        return judged.verdict != "regressed"
    highest = max((seen.change.ci[1] for seen in judged.clocks.values()), default=math.inf)
    return highest <= judged.threshold


def worst_first(results: Results, metric: str) -> list[CaseResult]:
    def change(result: CaseResult) -> float:
        reading = result.by(metric).reading
        return reading.change.delta if reading else 0

    return sorted(results, key=change, reverse=True)


def regressed(results: Results, metric: str) -> list[CaseResult]:
    return _picked(results, metric, lambda judged: judged.verdict == "regressed")


def looking_worse(results: Results, metric: str) -> list[CaseResult]:
    return _picked(results, metric, lambda judged: judged.looks_slower)


def worth_following(results: Results, metric: str) -> list[CaseResult]:
    return worst_first([*regressed(results, metric), *looking_worse(results, metric)], metric)


def suspects(results: Results, metric: str) -> list[CaseResult]:
    return _picked(results, metric, lambda judged: not is_cleared(judged))


def _picked(
    results: Results, metric: str, is_kept: Callable[[CaseResult], bool]
) -> list[CaseResult]:
    return worst_first([result for result in results if is_kept(result.by(metric))], metric)

"""Which of a run's cases deserve a closer look, the slowest first."""

import math
from collections.abc import Sequence

from abtest.model.results import CaseResult, Rules


def suspects(results: Sequence[CaseResult], rules: Rules) -> list[CaseResult]:
    return slowest_first([result for result in results if not is_cleared(result, rules)])


def is_cleared(result: CaseResult, rules: Rules) -> bool:
    """Not to look slower is not enough: an open case must be unable to hide a slowdown."""
    if result.verdict != "inconclusive":
        return result.verdict != "regressed"
    highest = max((seen.change.ci[1] for seen in result.clocks.values()), default=math.inf)
    return highest <= rules.threshold_of(result.case)


def worth_following(results: Sequence[CaseResult]) -> list[CaseResult]:
    return slowest_first([r for r in results if r.verdict == "regressed" or r.looks_slower])


def slowest_first(results: Sequence[CaseResult]) -> list[CaseResult]:
    return sorted(results, key=lambda r: -r.reading.change.delta if r.reading else 0)


def regressed(results: Sequence[CaseResult]) -> list[CaseResult]:
    return slowest_first([result for result in results if result.verdict == "regressed"])

"""Which of a run's cases deserve a closer look, the slowest first."""

from collections.abc import Sequence

from abtest.model.results import CaseResult


def slowest_first(results: Sequence[CaseResult]) -> list[CaseResult]:
    return sorted(results, key=lambda r: -r.reading.change.delta if r.reading else 0)


def regressed(results: Sequence[CaseResult]) -> list[CaseResult]:
    return slowest_first([result for result in results if result.verdict == "regressed"])

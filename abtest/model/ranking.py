"""Which of a run's cases and findings deserve a closer look first."""

from collections.abc import Sequence

from abtest.model.findings import Finding
from abtest.model.metrics import TIME
from abtest.model.results import CaseResult


def slowest_first(results: Sequence[CaseResult]) -> list[CaseResult]:
    return sorted(results, key=lambda r: -r.reading.change.delta if r.reading else 0)


def regressed(results: Sequence[CaseResult]) -> list[CaseResult]:
    return slowest_first([result for result in results if result.verdict == "regressed"])


def most_telling_first(findings: Sequence[Finding], results: Sequence[CaseResult]) -> list[Finding]:
    """As they are, but for recorded calls, which count by what they add to their model's time."""
    if not (moved_s := seconds_moved(findings, results)):
        return list(findings)
    order = sorted(range(len(findings)), key=lambda number: -moved_s.get(number, 0.0))
    return [findings[number] for number in order]


def seconds_moved(findings: Sequence[Finding], results: Sequence[CaseResult]) -> dict[int, float]:
    """For each finding about recorded calls, by its place: how far it moves their model's time."""
    by_case = {
        result.case.id: result.case.weight * (wall.new_s - wall.ref_s)
        for result in results
        if result.case.model and (wall := result.clocks.get("wall"))
    }
    return {
        number: abs(sum(by_case.get(case_id, 0.0) for case_id in finding.case_ids))
        for number, finding in enumerate(findings)
        if finding.metric == TIME and finding.example.model
    }

"""A run's exit code, and the sentence that says why."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from abtest.model.case_result import CaseResult
from abtest.model.metrics import TIME
from abtest.model.rules import Rules
from abtest.model.trust import Trust


class Run(Protocol):
    """The part of a `Result` that its exit code rests on."""

    @property
    def cases(self) -> Sequence[CaseResult]: ...
    @property
    def counted(self) -> Sequence[CaseResult]: ...
    @property
    def looking_slower(self) -> Sequence[CaseResult]: ...
    @property
    def must_settle(self) -> bool: ...
    @property
    def rules(self) -> Rules: ...
    @property
    def trust(self) -> Mapping[str, Trust]: ...
    @property
    def shortfalls(self) -> Sequence[str]: ...
    @property
    def interrupted(self) -> bool: ...
    @property
    def stopped(self) -> str | None: ...


def conclusion(result: Run) -> tuple[int, str]:
    if result.interrupted:
        return 130, "Interrupted: this is what was known."
    if result.stopped:
        return 2, f"Stopped: {result.stopped}"
    slower = _unsettled(result, counting=True)
    others = reservations(result)
    if failures := _tally(faults_of(case, result) for case in result.cases):
        return 1, _clauses(", ".join(failures), slower, others) + "."
    all_allowed = result.cases and not result.counted
    if not all_allowed and not any(case.is_measured for case in result.cases):
        return 2, "Nothing could be measured."
    start = distrust(result) or _clauses(others, slower) or _nothing_regressed(result)
    if gaps := gaps_of(result):
        return 3, f"{start}; the answer is incomplete: {gaps}."
    if distrust(result):
        return 3, f"{start}."
    if slower:
        return 3, f"{start}, so the answer is incomplete."
    if few := few_timed(result):
        return 0, f"{start}, but {few}."
    return 0, f"{start}."


def reservations(result: Run) -> str:
    """What leaves the exit code as it is, but no headline may pass over. Empty if nothing."""
    failed = Counter(
        name
        for case in result.counted
        for name, reading in case.metrics.items()
        if reading.verdict == "failed" and not case.counts(name)
    )
    unread = (f"{name} could not be measured in {_cases(count)}" for name, count in failed.items())
    return _clauses(_regressed_without_failing(result), _unsettled(result, counting=False), *unread)


def faults_of(case: CaseResult, result: Run) -> dict[str, bool]:
    """In a self-test the sides are the same, so a regression is the machine's fault."""
    if not result.trust:
        return case.faults
    regressions = ["regressed", *(f"regressed in {name}" for name in case.metrics)]
    return case.faults | dict.fromkeys(regressions, False)


def gaps_of(result: Run, for_shortfalls: str = "see the top of the report") -> str:
    """What leaves the answer incomplete, apart from cases that look slower. Empty if nothing."""
    must_settle = result.must_settle
    gaps = _tally(case.gaps(must_settle, result.rules.strict) for case in result.cases)
    if result.rules.strict and (few := few_timed(result)):
        gaps.append(few)
    if result.shortfalls and not gaps:
        return for_shortfalls
    return ", ".join(gaps)


def few_timed(result: Run) -> str:
    """Says so if most cases were skipped, or failed. Empty if not."""
    counted = result.counted
    untimed = sum(not case.is_measured for case in counted)
    if 2 * untimed <= len(counted):
        return ""
    return f"{untimed} of {_cases(len(counted))} could not be timed"


def distrust(result: Run) -> str:
    """Says so if a self-test could not vouch for the machine. Empty if not."""
    devices = " or ".join(device for device, trust in result.trust.items() if not trust.trusted)
    if not devices:
        return ""
    return f"The self-test does not vouch for {devices} at a {result.rules.threshold:g}% threshold"


def _clauses(*clauses: str) -> str:
    return "; ".join(filter(None, clauses))


def _regressed_without_failing(result: Run) -> str:
    if result.trust:
        return ""
    names: Counter[str] = Counter()
    for case in result.counted:
        names.update(name for name in case.regressed_in if not case.counts(name))
    if not names:
        return ""
    counts = ", ".join(f"{_cases(count)} regressed in {name}" for name, count in names.items())
    return f"{counts} (--fail-on {','.join(names)} would fail the run)"


def _unsettled(result: Run, counting: bool) -> str:
    """Of the cases that look worse in what counts for the exit code, or in what does not."""
    slower = [case for case in result.looking_slower if case.counts(TIME) == counting]
    names = Counter(
        name
        for case in result.counted
        for name, reading in case.metrics.items()
        if reading.looks_worse and case.counts(name) == counting
    )
    worse = (f"{name} looks worse in {_cases(n)} and was not settled" for name, n in names.items())
    return _clauses(_looks_slower(slower), *worse)


def _looks_slower(cases: Sequence[CaseResult]) -> str:
    if not cases:
        return ""
    worst = max(reading.change.delta for case in cases for reading in case.clocks.values())
    size = f"{worst + 1:,.1f}×" if worst >= 1 else f"{worst:+.1%}"
    if len(cases) == 1:
        return f"1 case looks slower ({size}) and was not settled"
    return f"{len(cases)} cases look slower (up to {size}) and were not settled"


def _nothing_regressed(result: Run) -> str:
    tolerated = sum(bool(case.regressed_in) or case.looks_slower for case in result.cases)
    return f"Nothing regressed but {tolerated} allowed" if tolerated else "Nothing regressed"


def _tally(cases: Iterable[Mapping[str, bool]]) -> list[str]:
    counts: Counter[str] = Counter()
    for case in cases:
        counts.update({what: int(holds) for what, holds in case.items()})
    return [f"{_cases(count)} {what}" for what, count in counts.items() if count]


def _cases(count: int) -> str:
    return "1 case" if count == 1 else f"{count} cases"

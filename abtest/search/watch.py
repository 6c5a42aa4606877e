"""One night's decisions: which regressions are new, and which are over. See docs/nightly.md."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from abtest.case import Case
from abtest.nights import Regression, State, Suspect, Trouble, Version
from abtest.records import NEW
from abtest.results import CaseResult, Rules
from abtest.search.bisect import slowest_first

_TRIES = 3
_MOST_CASES_KEPT = 200


class Comparer(Protocol):
    def __call__(self, old: Version, new: Version, cases: Sequence[Case]) -> Sequence[CaseResult]:
        """On fresh samples. Nothing, if one of the versions cannot be had."""


def trouble_of(result: CaseResult) -> Trouble | None:
    if result.allowed:
        return None
    if result.failed_sides == (NEW,):
        return "fails"
    if result.outputs == "differ":
        return "outputs"
    return "slower" if result.verdict == "regressed" else None


class Watch:
    """Changes `state`, and notes what it opened and what it closed."""

    def __init__(
        self, state: State, tonight: Version, machine: str, rules: Rules, compare: Comparer
    ) -> None:
        self._state, self._tonight, self._machine = state, tonight, machine
        self._rules, self._compare = rules, compare
        self.opened: list[Regression] = []
        self.fixed: list[Regression] = []

    def review(self, step: Sequence[CaseResult], drift: Sequence[CaseResult]) -> None:
        """`step` is against the previous version, and `drift` against the baseline."""
        state = self._state
        self._look_for_recoveries()
        earlier, state.suspects = state.suspects, []
        if state.previous:
            self._confirm(state.previous, self._tonight, _cases(filter(self._worse, step)))
        for suspect in earlier:
            self._confirm(suspect.good, self._tonight, self._untold(suspect.cases), suspect.tries)
        if state.baseline and drift is not step:
            self._explain_drift(state.baseline, list(filter(self._worse, drift)))

    def _worse(self, result: CaseResult) -> bool:
        """Whether it is worth measuring again."""
        if result.allowed or result.verdict == "skipped":
            return False
        change = result.reading and result.reading.change
        leans = change and change.ci[0] > 0 and change.delta > self._rules.threshold_of(result.case)
        return bool(trouble_of(result) or result.outputs_in_doubt or leans)

    def _untold(self, cases: Iterable[Case]) -> list[Case]:
        told = {case.id for each in self._state.with_status("open") for case in each.cases}
        return [case for case in cases if case.id not in told]

    def _confirm(self, good: Version, bad: Version, cases: Sequence[Case], tries: int = 0) -> None:
        results = self._compare(good, bad, cases) if cases else ()
        groups: dict[tuple[str, str, Trouble], list[CaseResult]] = {}
        for result in slowest_first(results):
            if trouble := trouble_of(result):
                key = (result.case.workload, result.case.device, trouble)
                groups.setdefault(key, []).append(result)
        for (workload, device, trouble), own in groups.items():
            self._open(workload, device, trouble, good, bad, own[:_MOST_CASES_KEPT])
        # Tomorrow's step will not show these, so they are carried over.
        settled = {
            r.case.id for r in results if trouble_of(r) or not (self._worse(r) or r.unreached)
        }
        left = [case for case in cases if case.id not in settled]
        if left and tries + 1 < _TRIES and bad == self._tonight and good != self._state.baseline:
            self._state.suspects.append(Suspect(good, left, tries + 1))

    def _open(
        self,
        workload: str,
        device: str,
        trouble: Trouble,
        good: Version,
        bad: Version,
        results: Sequence[CaseResult],
    ) -> None:
        worst = results[0]
        regression = Regression(
            number=len(self._state.regressions) + 1,
            workload=workload,
            device=device,
            trouble=trouble,
            good=good,
            bad=bad,
            cases=_cases(results),
            deltas=_deltas(results) if trouble == "slower" else {},
            machine=self._machine,
            opened=time.strftime("%Y-%m-%d"),
            night=self._tonight.night,
            detail={"fails": worst.reason, "outputs": worst.outputs_detail}.get(trouble) or "",
        )
        regression.latest_delta = regression.delta
        self._state.regressions.append(regression)
        self.opened.append(regression)

    def _explain_drift(self, baseline: Version, results: Sequence[CaseResult]) -> None:
        """Measure each case over the stretches that no known regression accounts for."""
        untold = {case.id for case in self._untold(_cases(results))}
        results = [result for result in results if result.case.id in untold]
        stretches: dict[tuple[Version, Version], list[Case]] = {}
        for result in results:
            for stretch in self._unexplained(baseline, result.case):
                stretches.setdefault(stretch, []).append(result.case)
        for (good, bad), cases in stretches.items():
            self._confirm(good, bad, self._untold(cases))
        # What is left is another face of a known regression, which now stands for it.
        left = {case.id for case in self._untold(_cases(results))}
        left -= {case.id for suspect in self._state.suspects for case in suspect.cases}
        for result in (r for r in results if r.case.id in left and trouble_of(r)):
            known = [r for r in self._known(result.case) if r.trouble == trouble_of(result)]
            if known and not _holds(known, result.case) and len(known[-1].cases) < _MOST_CASES_KEPT:
                known[-1].cases.append(result.case)
                known[-1].deltas |= _deltas([result]) if known[-1].trouble == "slower" else {}

    def _known(self, case: Case) -> list[Regression]:
        standing = self._state.with_status("open", "accepted")
        return [r for r in standing if (r.workload, r.device) == (case.workload, case.device)]

    def _unexplained(self, baseline: Version, case: Case) -> Iterator[tuple[Version, Version]]:
        known = sorted(self._known(case), key=lambda regression: regression.good.night)
        own = (each.bad for each in known if _holds([each], case))
        start = max([baseline, *own], key=lambda version: version.night)
        for regression in known:
            if start.night < regression.good.night:
                yield start, regression.good
            start = max(start, regression.bad, key=lambda version: version.night)
        if start.spec != self._tonight.spec:
            yield start, self._tonight

    def _look_for_recoveries(self) -> None:
        by_good: dict[Version, list[Regression]] = {}
        for regression in self._state.with_status("open"):
            by_good.setdefault(regression.good, []).append(regression)
        for good, regressions in by_good.items():
            cases = {case.id: case for each in regressions for case in each.cases}
            results = {r.case.id: r for r in self._compare(good, self._tonight, [*cases.values()])}
            for regression in regressions:
                own = [results[case.id] for case in regression.cases if case.id in results]
                if regression.trouble == "slower" and (deltas := _deltas(own)):
                    regression.latest_delta = max(deltas.values())
                over = own and all(self._recovered(regression, result) for result in own)
                if over and self._would_show_here(regression):
                    regression.status = "fixed"
                    self.fixed.append(regression)

    def _recovered(self, regression: Regression, result: CaseResult) -> bool:
        """A slowdown must have halved too, or one near the threshold would come and go."""
        if not result.reading:
            return False
        if regression.trouble != "slower":
            return result.outputs != "differ" and not result.outputs_in_doubt
        change, threshold = result.reading.change, self._rules.threshold_of(result.case)
        half = regression.deltas.get(result.case.id, math.inf) / 2
        return change.delta < min(threshold, half) and change.ci[1] < max(threshold, half)

    def _would_show_here(self, regression: Regression) -> bool:
        """A slowdown that only another kind of machine has is not over for being absent here."""
        if regression.machine == self._machine:
            return True
        results = self._compare(regression.good, regression.bad, regression.cases)
        return any(trouble_of(replace(result, allowed=False)) for result in results)


def _cases(results: Iterable[CaseResult]) -> list[Case]:
    return [result.case for result in results]


def _deltas(results: Iterable[CaseResult]) -> dict[str, float]:
    return {result.case.id: result.reading.change.delta for result in results if result.reading}


def _holds(regressions: Iterable[Regression], case: Case) -> bool:
    return any(own.id == case.id for regression in regressions for own in regression.cases)

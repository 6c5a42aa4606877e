"""One night's decisions in one metric: which regressions are new, and which are over.

See docs/nightly.md.
"""

import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from abtest.bisection.following import has_run, is_cleared, worst_first
from abtest.commands.nightly.state import (
    Regression,
    State,
    Status,
    Suspect,
    Trouble,
    Values,
    Version,
)
from abtest.commands.nightly.troubles import has_recovered, signs_of, troubles_of, worsening
from abtest.model.case import Case
from abtest.model.metrics import TIME
from abtest.model.records import NEW, REF
from abtest.model.results import CaseResult

_TRIES = 3
_MOST_CASES_KEPT = 200

IsNews = Callable[[Case, Trouble], bool]


class Comparer(Protocol):
    def __call__(
        self, old: Version, new: Version, cases: Sequence[Case], metric: str | None
    ) -> Sequence[CaseResult]:
        """On fresh samples, in one metric or as a run would. Nothing, if a version is gone."""


class Watch:
    """Changes `state`, and notes what it opened and what it closed."""

    def __init__(
        self, state: State, tonight: Version, machine: str, metric: str, compare: Comparer
    ) -> None:
        self._state, self._tonight, self._machine = state, tonight, machine
        self.metric, self._worse, self._compare = metric, worsening(metric), compare
        self.opened: list[Regression] = []
        self.fixed: list[Regression] = []
        self.unsettled: dict[str, Case] = {}
        """By id, the cases that looked worse and that measuring again left open."""
        self.doubts_outputs = False
        """Whether one of those may give other outputs, which counts whatever `--fail-on` says."""
        self._seen_worse: set[tuple[Version | None, Version, str]] = set()
        """The ends and the case's id, wherever a first look found or suspected a change."""
        self._right_outputs: set[str] = set()
        """The cases that give the baseline's, or those from before a regression."""

    def review(self, step: Sequence[CaseResult], drift: Sequence[CaseResult]) -> None:
        """`step` is against the previous version, and `drift` against the baseline."""
        state, tonight = self._state, self._tonight
        self._right_outputs = _ids_with_matching_outputs(drift)
        self._look_for_recoveries()
        earlier = [suspect for suspect in state.suspects if suspect.metric == self.metric]
        state.suspects = [suspect for suspect in state.suspects if suspect.metric != self.metric]
        for old, results in ((state.previous, step), (state.baseline, drift)):
            worse = (result for result in results if self._worse in self._signs(result))
            self._seen_worse |= {(old, tonight, result.case.id) for result in worse}
        for suspect in earlier:
            self._seen_worse |= {(suspect.good, tonight, case.id) for case in suspect.cases}
        if state.previous:
            self._confirm_step(state.previous, step)
        for (good, accepted), cases in self._running_again(step).items():
            review = self._explain_drift if accepted else self._confirm_step
            review(good, self._compare(good, tonight, cases, None))
        for suspect in earlier:
            self._confirm(suspect.good, tonight, suspect.cases, self._is_untold, suspect.tries)
        if state.baseline and drift is not step:
            self._explain_drift(state.baseline, drift)
        for anchor, cases in self._anchored(step, drift).items():
            self._explain_drift(anchor, self._compare(anchor, tonight, cases, None))

    def _signs(self, result: CaseResult) -> set[Trouble]:
        return signs_of(result, self.metric)

    def _with_status(self, *statuses: Status) -> list[Regression]:
        return [r for r in self._state.with_status(*statuses) if r.metric == self.metric]

    def _confirm_step(self, good: Version, results: Sequence[CaseResult]) -> None:
        mended = {
            (fixed.workload, fixed.device) for fixed in self.fixed if fixed.trouble == "outputs"
        }

        def is_news(case: Case, trouble: Trouble) -> bool:
            """Outputs that are right again differ from last night's too."""
            right = case.id in self._right_outputs or (case.workload, case.device) in mended
            return trouble != "outputs" or not right

        due = [
            result.case
            for result in results
            if any(is_news(result.case, sign) for sign in self._signs(result))
        ]
        self._confirm(good, self._tonight, due, is_news)

    def _running_again(self, step: Sequence[CaseResult]) -> dict[tuple[Version, bool], list[Case]]:
        """A case that failed last night takes its step from the last version that ran it.

        The flag says that the failure was accepted, and so may have ended long ago.
        """
        just_fixed = (r for r in self._state.regressions if r.fixed_on == self._tonight.night)
        standing = (*self._state.with_status("accepted", "open"), *just_fixed)
        failures = [
            regression for regression in reversed(standing) if regression.trouble == "fails"
        ]
        found: dict[tuple[Version, bool], list[Case]] = {}
        for case in _cases(result for result in step if result.failed_sides == (REF,)):
            if last := next(_holding(failures, case), None):
                found.setdefault((last.good, last.status == "accepted"), []).append(case)
        return found

    def _anchored(
        self, step: Sequence[CaseResult], drift: Sequence[CaseResult]
    ) -> dict[Version, list[Case]]:
        """For a case that the baseline cannot run, the first version that could stands in."""
        state, stepped = self._state, {result.case.id for result in step if has_run(result)}
        lacking = _cases(result for result in drift if result.failed_sides == (REF,))
        if drift:
            kept = {result.case.id for result in drift if not has_run(result)}
            state.anchors = {
                case_id: anchor for case_id, anchor in state.anchors.items() if case_id in kept
            }
        by_anchor: dict[Version, list[Case]] = {}
        for case in lacking:
            first = state.previous if state.previous and case.id in stepped else self._tonight
            anchor = state.anchors.setdefault(case.id, first)
            if anchor not in (state.previous, self._tonight):
                by_anchor.setdefault(anchor, []).append(case)
        return by_anchor

    def _is_untold(self, case: Case, trouble: Trouble) -> bool:
        known = _holding(self._known(case, trouble), case)
        return not any(regression.status == "open" for regression in known)

    def _confirm(
        self,
        good: Version,
        bad: Version,
        cases: Sequence[Case],
        is_news: IsNews = lambda case, trouble: True,
        tries: int = 0,
    ) -> Sequence[CaseResult]:
        results = self._compare(good, bad, cases, self.metric) if cases else ()
        groups: dict[tuple[str, str, Trouble], list[CaseResult]] = {}
        settled = set()
        for result in worst_first(results, self.metric):
            case, troubles = result.case, troubles_of(result, self.metric)
            judged = result.by(self.metric)
            for trouble in troubles:
                if is_news(case, trouble):
                    groups.setdefault((case.workload, case.device, trouble), []).append(result)
            doubts = self._signs(result) - set(troubles)
            seen_worse = (good, bad, case.id) in self._seen_worse
            if seen_worse and not (troubles or is_cleared(judged)):
                doubts.add(self._worse)  # A second look that is too noisy refutes nothing.
            # A metric that could not be read is not refuted either.
            is_unread = judged.unreached or (judged.verdict == "failed" and not result.failed_sides)
            doubts = {sign for sign in doubts if is_news(case, sign)}
            self.doubts_outputs |= "outputs" in doubts
            if not (is_unread or doubts):
                settled.add(case.id)
        for (workload, device, trouble), group in groups.items():
            self._open(workload, device, trouble, good, bad, group[:_MOST_CASES_KEPT])
        # Tomorrow's step will not show these, so they are carried over.
        left = [case for case in cases if case.id not in settled]
        self.unsettled |= {case.id: case for case in left}
        if left and tries + 1 < _TRIES and bad == self._tonight and good != self._state.baseline:
            self._state.suspects.append(Suspect(good, left, tries + 1, self.metric))
        return results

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
            deltas=_deltas(results, self.metric) if trouble == self._worse else {},
            machine=self._machine,
            opened=time.strftime("%Y-%m-%d"),
            night=self._tonight.night,
            detail={"fails": worst.reason, "outputs": worst.outputs_detail}.get(trouble) or "",
            metric=self.metric,
            values=Values.of(worst.metrics.get(self.metric)),
        )
        regression.latest_delta, regression.latest_values = regression.delta, regression.values
        self._state.regressions.append(regression)
        self.opened.append(regression)

    def _explain_drift(self, baseline: Version, results: Sequence[CaseResult]) -> None:
        """Measure each case over the stretches that no known regression accounts for."""
        stretches: dict[tuple[Version, Version], dict[tuple[str, Trouble], Case]] = {}
        for result in results:
            case = result.case
            for sign in sorted(self._signs(result)):
                if self._is_untold(case, sign):
                    for stretch in self._unexplained(baseline, case, sign):
                        stretches.setdefault(stretch, {})[case.id, sign] = case
        while stretches:
            ends = next(iter(stretches))
            due = {
                (case_id, trouble): case
                for (case_id, trouble), case in stretches.pop(ends).items()
                if self._is_untold(case, trouble)
            }
            for result in self._confirm(*ends, _distinct(due.values()), _among(due)):
                if other := self._around_failure(result, baseline, *ends):
                    for case_id, trouble in due:
                        if case_id == result.case.id and trouble != "fails":
                            stretches.setdefault(other, {})[case_id, trouble] = result.case
        self._add_to_known(results)

    def _add_to_known(self, results: Sequence[CaseResult]) -> None:
        """What is left is another face of a known regression, which now stands for it."""
        suspects = (suspect for suspect in self._state.suspects if suspect.metric == self.metric)
        doubtful = {case.id for suspect in suspects for case in suspect.cases}
        for result in results:
            if result.case.id in doubtful:
                continue
            for trouble in troubles_of(result, self.metric):
                known = self._known(result.case, trouble)
                has_room = known and len(known[-1].cases) < _MOST_CASES_KEPT
                if has_room and not any(_holding(known, result.case)):
                    known[-1].cases.append(result.case)
                    if trouble == self._worse:
                        known[-1].deltas |= _deltas([result], self.metric)

    def _around_failure(
        self, result: CaseResult, baseline: Version, good: Version, bad: Version
    ) -> tuple[Version, Version] | None:
        """Where an end cannot run the case, the last version that could takes its place."""
        last_to_run = [
            regression.good
            for regression in self._state.regressions
            if regression.trouble == "fails" and regression.workload == result.case.workload
        ]

        def before(version: Version) -> Version:
            earlier = (ran for ran in last_to_run if ran.night < version.night)
            return max([baseline, *earlier], key=_night)

        start = before(good) if REF in result.failed_sides else good
        end = before(bad) if NEW in result.failed_sides and bad != self._tonight else bad
        return (start, end) if (start, end) != (good, bad) and start.night < end.night else None

    def _known(self, case: Case, trouble: Trouble) -> list[Regression]:
        kind = (case.workload, case.device, trouble)
        standing = self._with_status("open", "accepted")
        return [
            regression
            for regression in standing
            if (regression.workload, regression.device, regression.trouble) == kind
        ]

    def _unexplained(
        self, baseline: Version, case: Case, trouble: Trouble
    ) -> Iterator[tuple[Version, Version]]:
        known = sorted(self._known(case, trouble), key=lambda regression: regression.good.night)
        start = max(
            [baseline, *(regression.bad for regression in _holding(known, case))], key=_night
        )
        # Up to its own last fix, its past holds slowdowns that are gone.
        fixes = _holding(self._with_status("fixed"), case)
        fixed_on = max((fix.fixed_on for fix in fixes if fix.trouble == trouble), default=0)
        for regression in known:
            if regression.good.night < fixed_on:
                continue
            if start.night < regression.good.night:
                yield start, regression.good
            start = max(start, regression.bad, key=_night)
        if start.spec != self._tonight.spec:
            yield start, self._tonight

    def _look_for_recoveries(self) -> None:
        by_good: dict[Version, list[Regression]] = {}
        for regression in self._with_status("open"):
            by_good.setdefault(regression.good, []).append(regression)
        for good, regressions in by_good.items():
            cases = _distinct(case for regression in regressions for case in regression.cases)
            tonight = self._compare(good, self._tonight, cases, self.metric)
            by_id = {result.case.id: result for result in tonight}
            for regression in regressions:
                results = [by_id[case.id] for case in regression.cases if case.id in by_id]
                self._update(regression, results)

    def _update(self, regression: Regression, results: Sequence[CaseResult]) -> None:
        """`results` are its cases tonight, against its good version."""
        if regression.trouble == self._worse:
            self._note_latest(regression, results)
        if regression.trouble == "outputs":
            self._right_outputs |= _ids_with_matching_outputs(results)
        is_over = results and all(
            has_recovered(regression, result, result.case.id in self._right_outputs)
            for result in results
        )
        if is_over and self._would_show_here(regression):
            regression.status, regression.fixed_on = "fixed", self._tonight.night
            self.fixed.append(regression)

    def _note_latest(self, regression: Regression, results: Sequence[CaseResult]) -> None:
        if not (deltas := _deltas(results, self.metric)):
            return
        if self.metric == TIME:
            regression.latest_delta = max(deltas.values())
        else:
            worst = worst_first([r for r in results if r.case.id in deltas], self.metric)[0]
            regression.latest_values = Values.of(worst.metrics[self.metric])

    def _would_show_here(self, regression: Regression) -> bool:
        """A slowdown that only another kind of machine has is not over for being absent here."""
        if regression.machine == self._machine:
            return True
        results = self._compare(regression.good, regression.bad, regression.cases, self.metric)
        return any(
            regression.trouble in troubles_of(replace(result, allowed=False), self.metric)
            for result in results
        )


def _night(version: Version) -> int:
    return version.night


def _among(keys: Container[tuple[str, Trouble]]) -> IsNews:
    return lambda case, trouble: (case.id, trouble) in keys


def _cases(results: Iterable[CaseResult]) -> list[Case]:
    return [result.case for result in results]


def _deltas(results: Iterable[CaseResult], metric: str) -> dict[str, float]:
    judged = (result.by(metric) for result in results)
    return {result.case.id: result.reading.change.delta for result in judged if result.reading}


def _distinct(cases: Iterable[Case]) -> list[Case]:
    return list({case.id: case for case in cases}.values())


def _ids_with_matching_outputs(results: Iterable[CaseResult]) -> set[str]:
    return {result.case.id for result in results if result.outputs == "match"}


def _holding(regressions: Iterable[Regression], case: Case) -> Iterator[Regression]:
    for regression in regressions:
        if any(held.id == case.id for held in regression.cases):
            yield regression

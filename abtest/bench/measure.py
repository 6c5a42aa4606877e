"""The one way to measure. Every command comes through `measure`."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from abtest.bench.interface import Bench, phases
from abtest.engine.evidence import Evidence, alpha_per_case
from abtest.engine.job import Method
from abtest.engine.measurement import Budget, Measurement
from abtest.engine.probe_plan import counting_allowance_s
from abtest.engine.stretch_plan import with_stretches
from abtest.model.case import Case
from abtest.model.records import Record
from abtest.model.results import Rules
from abtest.system.listener import Progress

_CHECK_EVERY_S, _LONGEST_PAUSE_S = 2.0, 30.0
_PAUSE_IN_CHECKS = 200  # Looking at thousands of files takes a while, and that time is a lane's.


def measure(
    sides: Bench,
    cases: Sequence[Evidence],
    rules: Rules,
    budget: Budget,
    purpose: Method | None = None,
    save: Callable[[Record], None] = lambda record: None,
) -> None:
    """Add to each case's evidence until `rules` settle it, or the budget ends.

    The evidence is the caller's, so that it outlasts an interruption. `purpose` is for a search
    or a contest, which needs less than a verdict. Each record goes to `save` first.
    """
    evidence: Mapping[str, Evidence] = {known.case.id: known for known in cases}
    every_case = [known.case for known in cases]
    method, stretch_s = _method(sides, purpose or Method()), sides.setup.method.stretch
    alpha = alpha_per_case(rules, every_case)
    watch = _Watch(sides, len(cases), shows_progress=method.contest or not method.replicates)
    seconds = budget.seconds + (0 if budget.chosen else counting_allowance_s(every_case, rules))
    for phase in phases(every_case):
        parents = sides.open_lanes(phase)
        left_s = seconds - watch.elapsed_before_phase_s
        lanes = [lane.device for lane in sides.executor.lanes]
        measurement = Measurement(
            evidence={case.id: evidence[case.id] for case in phase},
            rules=replace(rules, alpha=alpha * _unplanted(phase)),
            executor=sides.executor,
            budget=budget.part(left_s * len(phase) / watch.cases_left),
            save=save,
            method=with_stretches(
                method, stretch_s, every_case, lanes, budget.seconds, parents.import_s
            ),
            parents=parents,
            sessions=sides.sessions,
        )
        try:
            measurement.run(watch.tick)
        finally:
            if not method.replicates:
                sides.lane_s += measurement.lane_s
        watch.end_phase(len(phase))
    sides.check()


def _method(sides: Bench, purpose: Method) -> Method:
    """With the user's own choices."""
    chosen = sides.setup.method
    return replace(
        purpose,
        warmup=chosen.warmup,
        loops=chosen.iter,
        isolate=chosen.isolate,
        memory=sides.setup.weighs_memory,
        watches=not (purpose.search or purpose.contest or purpose.only_metric),
    )


def _unplanted(cases: Sequence[Case]) -> int:
    return max(1, sum(not case.planted for case in cases))


class _Watch:
    """Tells of the progress over all phases, and checks now and then that no side has changed."""

    def __init__(self, sides: Bench, cases: int, shows_progress: bool) -> None:
        self._sides, self._cases, self._shows_progress = sides, cases, shows_progress
        self._began = time.monotonic()
        self._next_check = self._began + _CHECK_EVERY_S
        self.cases_left = cases
        self.elapsed_before_phase_s = 0.0

    def end_phase(self, cases: int) -> None:
        self.cases_left -= cases
        self.elapsed_before_phase_s = time.monotonic() - self._began

    def tick(self, phase: Progress) -> None:
        now = time.monotonic()
        if self._shows_progress:
            later_phases = self.cases_left / phase.cases - 1
            whole = Progress(
                cases=self._cases,
                settled=self._cases - self.cases_left + phase.settled,
                replicates=phase.replicates,
                elapsed_s=now - self._began,
                left_s=phase.left_s + later_phases * (phase.elapsed_s + phase.left_s),
                wanted_budget_s=phase.wanted_budget_s,
            )
            self._sides.listener.progress(whole)
        if now > self._next_check:
            self._sides.check()
            check_s = time.monotonic() - now
            self._next_check = now + min(
                max(_CHECK_EVERY_S, _PAUSE_IN_CHECKS * check_s), _LONGEST_PAUSE_S
            )

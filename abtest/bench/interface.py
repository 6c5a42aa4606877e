"""Both sides, started somewhere, and ready to measure any cases any number of times."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Self

from abtest.engine.evidence import Evidence, alpha_per_case
from abtest.engine.job import Method
from abtest.engine.measure import Budget, Measurement, SessionMaker
from abtest.engine.rotation import Parents
from abtest.engine.session import Session
from abtest.engine.stretch_plan import with_stretches
from abtest.environments.fingerprint import Description
from abtest.lanes.interface import Executor
from abtest.model.case import Case
from abtest.model.findings import Gain
from abtest.model.records import Record
from abtest.model.results import Difference, Rules
from abtest.run.plan import RunPlan
from abtest.system.listener import Listener, Progress

_CHECK_EVERY_S = 2.0

Profile = Callable[[Case, Sequence[float]], list[Gain]]
"""From a case and each side's time for a call, to what gained or lost that time."""


class Bench(ABC):
    """Use as a context manager, and call `start` first."""

    executor: Executor
    sessions: SessionMaker = Session

    def __init__(self, job: RunPlan, listener: Listener) -> None:
        self.job, self.listener = job, listener
        self.descriptions: dict[str, Description] = {}
        self.warnings: list[str] = []
        """What came up while it was in use."""
        self.lane_s = 0.0
        self._next_check = 0.0

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    @abstractmethod
    def start(self, parent: int = 0) -> None:
        """Start the first parents, and describe the sides."""

    @abstractmethod
    def differences(self) -> tuple[list[Difference], list[str]]:
        """How the sides differ, and warnings where they are too alike."""

    @abstractmethod
    def open_lanes(self, cases: Sequence[Case]) -> Parents:
        """For these cases, in place of any earlier lanes."""

    @abstractmethod
    def check(self) -> None:
        """Raises Stopped if a side has changed."""

    @abstractmethod
    def change_parents(self) -> None:
        """Fork from other interpreters from now on."""

    @abstractmethod
    def profiler(self) -> AbstractContextManager[Profile]: ...

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.listener.warn(text)

    def measure(
        self,
        evidence: Mapping[str, Evidence],
        rules: Rules,
        budget: Budget,
        save: Callable[[Record], None] = lambda record: None,
        method: Method | None = None,
    ) -> None:
        """Adds to `evidence`. The options' own choices are added to `method`."""
        options, cases = self.job.options, [each.case for each in evidence.values()]
        method = replace(
            method or Method(),
            warmup=options.warmup,
            loops=options.iter,
            isolate=options.isolate,
            memory="memory" in options.columns,
        )
        alpha, began, done = alpha_per_case(rules, cases), time.monotonic(), 0
        self._next_check = began + _CHECK_EVERY_S
        for phase in phases(cases):
            own = {case.id: evidence[case.id] for case in phase}
            left_s = budget.seconds - (time.monotonic() - began)
            share = replace(budget, seconds=left_s * len(phase) / (len(cases) - done))
            own_rules = replace(rules, alpha=alpha * max(1, sum(not c.planted for c in phase)))
            parents = self.open_lanes(phase)
            lanes = [lane.device for lane in self.executor.lanes]
            paced = with_stretches(
                method, options.stretch, cases, lanes, budget.seconds, parents.import_s
            )
            measurement = Measurement(
                own, own_rules, self.executor, share, save, None, paced, parents, self.sessions
            )

            def on_tick(progress: Progress, done: int = done) -> None:
                later = (len(cases) - done) / progress.cases - 1
                elapsed_s = time.monotonic() - began
                left_s = progress.left_s + later * (progress.elapsed_s + progress.left_s)
                settled = done + progress.settled
                whole = Progress(len(cases), settled, progress.replicates, elapsed_s, left_s)
                self._tick(whole, shown=method.contest or not method.replicates)

            try:
                measurement.run(on_tick)
            finally:
                self.lane_s += 0 if method.replicates else measurement.lane_s
            done += len(phase)
        self.check()

    def _tick(self, progress: Progress, shown: bool) -> None:
        if shown:
            self.listener.progress(progress)
        if (now := time.monotonic()) > self._next_check:
            self.check()
            # Thousands of files take a while, and that time is a lane's.
            self._next_check = now + max(_CHECK_EVERY_S, 200 * (time.monotonic() - now))


def phases(cases: Sequence[Case]) -> list[list[Case]]:
    """Lanes are cut to one thread count at a time. GPU cases go with the first."""
    counts = sorted({case.threads for case in cases if case.device == "cpu"}) or [1]
    return [
        [c for c in cases if (c.threads if c.device == "cpu" else counts[0]) == count]
        for count in counts
    ]

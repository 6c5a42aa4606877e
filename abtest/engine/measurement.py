"""Keep every lane busy until the cases are decided or the budget ends."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from abtest.engine.constants import (
    DEFAULT_BUDGET_S_A_CASE,
    FEWEST_CASES_BUDGETED,
    PATIENCE_WITH_OWN_BUDGET,
)
from abtest.engine.evidence import Evidence, first_free_parent
from abtest.engine.job import Method
from abtest.engine.rotation import Parents
from abtest.engine.schedule import Batch, Schedule
from abtest.engine.session import Event, Forked, PutOff, Session
from abtest.errors import Stopped
from abtest.lanes.interface import Cancelled, Executor, LaneLost, Slot
from abtest.model.case import Case
from abtest.model.reasons import Reason
from abtest.model.records import SIDES, Failure, Probe, Record, Replicate, Skip
from abtest.model.results import Rules
from abtest.report.wording import worded
from abtest.system.listener import Progress

_TICK_S = 0.5
# Forecasts are more often too short than too long.
_MARGIN_IN_WANTED_BUDGET = 1.2


class BatchRunner(Protocol):
    def run(
        self, batch: Batch, failed_before: Callable[[str], bool]
    ) -> Generator[Event, None, None]: ...


SessionMaker = Callable[[Any, Callable[[], float], random.Random], BatchRunner]
"""Takes one of the executor's lanes, and its clock."""


@dataclass(frozen=True)
class Budget:
    seconds: float
    chosen: bool
    """A budget that the user chose is a hard limit, and open cases may use more of it."""
    rest_s: float | None = None
    """If this is a part of a run's `--budget`, the other parts together."""

    @classmethod
    def of(cls, given: float | None, cases: int, default_s: float | None = None) -> "Budget":
        """`default_s` is for a kind of run that has a default of its own."""
        if given:
            return cls(given, chosen=True, rest_s=0.0)
        budgeted = max(FEWEST_CASES_BUDGETED, cases)
        return cls(default_s or DEFAULT_BUDGET_S_A_CASE * budgeted, chosen=False, rest_s=0.0)

    def part(self, seconds: float) -> "Budget":
        rest_s = None if self.rest_s is None else self.rest_s + self.seconds - seconds
        return replace(self, seconds=seconds, rest_s=rest_s)

    def wanted_s(self, needed_s: float) -> float | None:
        """The `--budget` under which this part would last `needed_s`. None if it does already."""
        if self.rest_s is None or needed_s <= self.seconds:
            return None
        return self.rest_s + needed_s * _MARGIN_IN_WANTED_BUDGET


class Measurement:
    """Adds to `evidence`, and hands each record to `save` first."""

    def __init__(
        self,
        evidence: Mapping[str, Evidence],
        rules: Rules,
        executor: Executor,
        budget: Budget,
        save: Callable[[Record], None],
        seed: int | None = None,
        method: Method | None = None,
        parents: Parents | None = None,
        sessions: SessionMaker = Session,
    ) -> None:
        self._evidence, self._executor, self._budget, self._save = evidence, executor, budget, save
        self._rng, self._sessions = random.Random(seed), sessions
        self._changed = threading.Condition()
        self._ended = threading.Event()
        self._error: BaseException | None = None
        self._replicates = 0
        self.lane_s = 0.0
        """The time that CPU lanes were busy, less their waits for parents to start."""
        self._start = executor.now()
        self._deadline = self._start + budget.seconds
        self._skip_what_cannot_run()
        lanes = Counter(lane.device for lane in executor.lanes)
        patience = PATIENCE_WITH_OWN_BUDGET if budget.chosen else 1
        method, parents = method or Method(), parents or Parents(first_free_parent(evidence))
        self._schedule = Schedule(
            evidence, rules, lanes, executor.memory_bytes, patience, self._rng, method, parents
        )

    def run(self, on_tick: Callable[[Progress], None] = lambda progress: None) -> None:
        """Whatever `on_tick` raises ends the measurement, as does Ctrl-C."""
        threads: list[threading.Thread] = []

        def start(lane: Slot) -> None:
            seed = self._rng.random()
            threads.append(threading.Thread(target=self._work, args=(lane, seed), daemon=True))
            threads[-1].start()

        try:
            for lane in self._executor.lanes:
                start(lane)
            while not self._ended.wait(_TICK_S) and self._seconds_left() > 0:
                on_tick(self.progress())
                for lane in self._executor.lanes[len(threads) :]:  # Of a node that has joined.
                    with self._changed:
                        self._schedule.gain_lane(lane.device)
                        start(lane)
        finally:
            self._end()
            self._executor.cancel()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()
        if self._error:
            raise self._error

    def _skip_what_cannot_run(self) -> None:
        for evidence in self._evidence.values():
            reason = self._why_it_cannot_run(evidence.case)
            if reason and not (evidence.skip or evidence.replicates):
                self._save(skip := Skip(evidence.case.id, reason))
                evidence.add(skip)

    def _why_it_cannot_run(self, case: Case) -> Reason | None:
        if case.skip:
            return worded("left_out", why=case.skip)
        needed, usable = len(SIDES) * case.input_bytes, self._executor.lane_memory_bytes
        if case.device == "cpu" and needed > usable:
            return worded("inputs_too_large", needed_bytes=needed, usable_bytes=usable)
        return None

    def _seconds_left(self) -> float:
        return self._deadline - self._executor.now()

    def progress(self) -> Progress:
        with self._changed:
            cases, elapsed_s = len(self._evidence), self._executor.now() - self._start
            needs_s = self._schedule.seconds_left()
            return Progress(
                cases=cases,
                settled=cases - self._schedule.open_cases,
                replicates=self._replicates,
                elapsed_s=elapsed_s,
                left_s=max(0.0, min(self._seconds_left(), needs_s)),
                wanted_budget_s=self._budget.wanted_s(elapsed_s + needs_s),
            )

    def _end(self) -> None:
        self._ended.set()
        with self._changed:
            self._changed.notify_all()

    def _work(self, lane: Slot, seed: float) -> None:
        session = self._sessions(lane, self._executor.now, random.Random(seed))
        try:
            lane.bind_thread()
            while (task := self._next_task(lane)) is not None:
                if isinstance(task, Batch):
                    self._run_batch(session, task)
                else:
                    self._start_parent(lane, task)
        except Cancelled:
            pass
        except LaneLost:
            with self._changed:
                if self._schedule.lose_lane(lane.device):
                    return
            self._error = self._error or Stopped(worded("lanes_lost", device=lane.device))
        except BaseException as error:
            self._error = self._error or error
        self._end()

    def _start_parent(self, lane: Slot, parent: int) -> None:
        try:
            lane.start_parent(parent)
        finally:  # If this lane is lost, the next to need the parent starts it.
            with self._changed:
                self._schedule.parent_started(lane.device, parent)
                self._changed.notify_all()

    def _next_task(self, lane: Slot) -> Batch | int | None:
        """A batch, or the number of a parent to start, or None at the end."""
        with self._changed:
            while not self._ended.is_set() and self._seconds_left() > 0:
                if (parent := self._schedule.parent_to_start(lane.device, idle=False)) is not None:
                    return parent
                if batch := self._schedule.take(lane.device, self._seconds_left()):
                    return batch
                if self._schedule.finished:
                    break
                if (parent := self._schedule.parent_to_start(lane.device, idle=True)) is not None:
                    return parent
                self._changed.wait()
        return None

    def _run_batch(self, session: BatchRunner, batch: Batch) -> None:
        events = session.run(batch, lambda case_id: bool(self._evidence[case_id].failures))
        start = last = self._executor.now()
        try:
            for event in events:
                with self._changed:
                    self._handle(batch, event, self._executor.now() - last)
                last = self._executor.now()
                if self._seconds_left() <= 0:
                    break
        finally:
            events.close()
            with self._changed:
                if batch.device == "cpu":
                    self.lane_s += self._executor.now() - start
                retired = self._schedule.release(batch)
                self._changed.notify_all()
            for parent in retired:
                self._executor.retire(batch.device, parent)

    def _handle(self, batch: Batch, event: Event, seconds: float) -> None:
        if isinstance(event, Forked):
            if batch.device == "cpu" and batch.starts_parent:
                self.lane_s -= event.seconds
            self._schedule.forked(batch, event.seconds)
        elif isinstance(event, PutOff):
            self._schedule.put_off(event.case_id, event.cost_s)
        else:
            self._save(event)
            self._schedule.record(event)
            if isinstance(event, Replicate | Probe):
                self._replicates += 1
            if isinstance(event, Failure) and event.has_fault("hung") and not self._budget.chosen:
                self._deadline += seconds  # A hang must not cost the other cases their time.

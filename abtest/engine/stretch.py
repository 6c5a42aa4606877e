"""Take one plain replicate: a long run of calls on each side, in processes with no shortcuts."""

import random
import statistics
from collections.abc import Callable, Mapping
from typing import NamedTuple

from abtest.engine.blocks import equal_loops
from abtest.engine.constants import (
    BLOCKS_A_TURN,
    FEWEST_PROBES,
    FEWEST_STRETCH_BLOCKS,
    LONGER_FOR_CALLS,
    OVERRUN,
    STRETCH_BLOCK_S,
    STRETCH_PROBE_S,
    STRETCH_WARM_UP_S,
    STRETCH_WARM_UP_SHARE,
    UNWARMED_FROM_S,
    WANTED_CALLS,
)
from abtest.engine.job import Job
from abtest.engine.visit import Attendance, Visit, input_caveats, load_case, timing_of
from abtest.lanes.interface import Block, Lane, Worker
from abtest.model.records import Stretch
from abtest.report.wording import worded


def planned_seconds(seconds: float, call_s: float) -> float:
    return max(seconds, min(WANTED_CALLS * call_s, LONGER_FOR_CALLS * seconds))


def warm_up_seconds(stretch_s: float) -> float:
    return min(STRETCH_WARM_UP_S, STRETCH_WARM_UP_SHARE * stretch_s)


def _busy_s(worker: Worker, loops: int) -> float:
    """By the worker's own clock: beside a busy thread, its answer takes longer than its calls."""
    block = worker.time(loops)
    return loops * (block.wall + block.untimed)


class _Plan(NamedTuple):
    loops: Mapping[str, int]
    blocks: int
    most_s: float
    """For each side."""


class Stretcher:
    def __init__(
        self,
        lane: Lane,
        workers: Mapping[str, Worker],
        job: Job,
        now: Callable[[], float],
        rng: random.Random,
    ) -> None:
        assert job.stretch
        self._lane, self._workers, self._job, self._now = lane, workers, job, now
        self._stretch: Stretch = job.stretch
        self._visit = Visit()
        self._sides = Attendance(workers, self._visit, rng)
        self._blocks: dict[str, list[Block]] = {side: [] for side in workers}

    def run(self) -> Visit:
        visit, sides = self._visit, self._sides
        self._lane.at_once(sides.order, self._load)
        loops = self._unbroken() if self._stretch.unbroken else self._in_turns()
        if not loops:
            return visit
        visit.same_calls = len(set(loops.values())) == 1 and len(loops) == 2
        if not visit.faults and (disturbance := self._lane.disturbance()):
            visit.caveats.append(worded("disturbed", what=disturbance.what))
        usages = sides.on_each_side(lambda side: self._workers[side].unload())
        visit.caveats += input_caveats((), usages.values())
        for side, usage in usages.items():
            blocks = self._blocks[side]
            visit.timings[side] = timing_of(loops[side], blocks, usage, statistics.fmean)
        return visit

    def _load(self, side: str) -> None:
        worker = self._workers[side]
        with self._sides.catching(side):
            load_case(worker, self._job.case, side, watch_inputs=True)
            if not self._stretch.unbroken:
                worker.time(1)

    def _plan(self, call_s: Mapping[str, float]) -> _Plan:
        seconds = planned_seconds(self._stretch.seconds, max(call_s.values()))
        loops = equal_loops(min(STRETCH_BLOCK_S, seconds / FEWEST_STRETCH_BLOCKS), call_s)
        block_s = max(loops[side] * call_s[side] for side in loops)
        turns = max(1, round(seconds / block_s / BLOCKS_A_TURN))
        return _Plan(loops, turns * BLOCKS_A_TURN, OVERRUN * max(seconds, BLOCKS_A_TURN * block_s))

    def _warm_up(self, side: str) -> float:
        """Returns how long a call keeps the process busy, which includes any `restore`."""
        worker, known_s = self._workers[side], self._job.call_s[side]
        if calls := self._job.method.warmup:
            worker.time(calls)
        if known_s > UNWARMED_FROM_S:
            return known_s
        wanted_s = warm_up_seconds(self._stretch.seconds)
        loops, spent_s = 1, 0.0
        call_s: list[float] = []
        while spent_s < wanted_s or len(call_s) < FEWEST_PROBES:
            spent_s += (elapsed_s := _busy_s(worker, loops))
            if elapsed_s < STRETCH_PROBE_S:
                loops *= 4
            else:
                call_s.append(elapsed_s / loops)
        return min(call_s)

    def _in_turns(self) -> Mapping[str, int]:
        """Returns each side's calls a block, or nothing if a side faults before any is timed."""
        call_s = self._sides.on_each_side(self._warm_up)
        if self._visit.faults:
            return {}
        plan = self._plan(call_s)
        left_s = dict.fromkeys(call_s, plan.most_s)
        in_a_row = 1 if self._stretch.single_turns else BLOCKS_A_TURN

        def take_turn(side: str) -> bool:
            began = self._now()
            worker, loops = self._workers[side], plan.loops[side]
            blocks = worker.time_in_a_row(loops, in_a_row, left_s[side])
            self._blocks[side] += blocks
            left_s[side] -= self._now() - began
            return len(blocks) == in_a_row and left_s[side] > 0

        self._lane.start_watch()
        for _ in range(plan.blocks // in_a_row):
            if not all(self._sides.on_each_side(take_turn).values()):
                break
        return plan.loops

    def _unbroken(self) -> Mapping[str, int]:
        """Each side goes from its first call to its last before the other begins.

        In a pause after the warm-up, a queue would drain, a rate limit would refill and caches
        would cool. So the first side is planned with the other's time from the quick turns.
        """
        if self._visit.faults:
            return {}
        call_s = {side: self._job.call_s[side] for side in self._workers}
        loops: dict[str, int] = {}
        blocks = 0

        def run_side(side: str) -> None:
            nonlocal blocks
            worker = self._workers[side]
            worker.time(1)
            call_s[side] = self._warm_up(side)
            plan = self._plan(call_s)
            follows_the_first = loops and len(set(plan.loops.values())) == 1
            loops[side] = next(iter(loops.values())) if follows_the_first else plan.loops[side]
            blocks = blocks or plan.blocks
            self._blocks[side] = worker.time_in_a_row(loops[side], blocks, plan.most_s)

        self._lane.start_watch()
        self._sides.on_each_side(run_side)
        return loops if len(loops) == len(call_s) else {}

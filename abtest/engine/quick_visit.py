"""Take one quick replicate of a case: load it on both sides, warm up, and alternate blocks."""

import itertools
import math
import random
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from abtest.engine import slicing
from abtest.engine.blocks import BlockPlan, blocks_worth_adding, loops_for
from abtest.engine.constants import (
    BRIEF_VISIT_S,
    CLOSE_BLOCK_S,
    DEVICE_BLOCKS,
    LONG_CALL_S,
    MOST_GROWTH_IN_WARM_UP,
    PATIENCE_FOR_SLICES,
    RETAKES,
    SETTLED_WITHIN,
    WARM_UP_PROBE_S,
    WARM_UP_ROUNDS,
    WATCH_SLACK_BYTES,
)
from abtest.engine.job import Job
from abtest.engine.outputs.check import OutputCheck
from abtest.engine.visit import (
    Attendance,
    Visit,
    first_call_excess_s,
    input_caveats,
    load_case,
    rounded,
    timing_of,
)
from abtest.lanes.interface import (
    Block,
    CallPeak,
    DeviceBlock,
    Kept,
    Lane,
    TriedCall,
    Usage,
    Worker,
)
from abtest.model.metrics import FIRST_CALL, LEAK, PEAK_MEMORY
from abtest.model.records import NEW, REF, SIDES, Timing
from abtest.report.wording import worded

T = TypeVar("T")


class Visitor:
    def __init__(
        self,
        lane: Lane,
        workers: Mapping[str, Worker],
        job: Job,
        check: OutputCheck,
        rng: random.Random,
        spent_s: Callable[[], float],
    ) -> None:
        """`spent_s` tells what the visit has cost so far, with its share of the workers' start."""
        self._lane, self._workers, self._job, self._check = lane, workers, job, check
        self._spent_s, self._setup_s = spent_s, 0.0
        self._visit = Visit()
        sides = Attendance(workers, self._visit, rng)
        self._order, self._catching = sides.order, sides.catching
        self._on_each_side = sides.on_each_side
        self._first_call: dict[str, Block] = {}
        self._kept: dict[str, Kept] = {}
        self._compile_s: dict[str, float | None] = {}
        self._plan = BlockPlan({}, 0)
        self._is_brief = False
        self._slice_counts: dict[str, int] = {}
        self._warms_up_in_slices = job.sliced and job.method.warmup is None
        self._tried: dict[str, TriedCall] = {}
        self._changed: list[str] = []
        self._on_device: dict[str, list[DeviceBlock]] = {}

    def run(self) -> Visit:
        visit = self._visit
        self._lane.at_once(self._order, self._load)
        if self._job.check_outputs:
            self._on_each_side(lambda side: self._check.take(side, self._workers[side]))
            if not visit.faults:
                self._check.before_timing(self._workers, self._catching)
        call_s = self._on_each_side(self._warm_up)
        self._setup_s = self._spent_s()
        blocks: dict[str, list[Block]] = {}
        if call_s:
            self._plan = self._job.plan(call_s)
            cost = sum(call_s[side] * self._plan.loops[side] for side in call_s) * self._plan.blocks
            self._is_brief = cost < BRIEF_VISIT_S
            if cost > self._job.allowance_s and not visit.faults:
                visit.put_off_s = cost
            else:
                self._try_for_slices(call_s)
                blocks = self._watched_blocks(call_s)
        peaks = self._call_peaks() if blocks else {}
        if self._job.check_outputs and blocks and not visit.faults:
            self._check.after_timing(self._workers, self._catching)
        usage = self._on_each_side(lambda side: self._workers[side].unload())
        visit.caveats += input_caveats(self._changed, usage.values())
        on_device = [block for taken in self._on_device.values() for block in taken]
        if any(block.blind for block in on_device):
            visit.caveats.append(worded("device_clock_blind"))
            self._on_device = {}
        elif any(block.synchronises for block in on_device):
            visit.caveats.append(worded("synchronises"))
        for side in blocks.keys() & usage.keys():
            visit.timings[side] = self._timing(side, blocks[side], usage[side], peaks.get(side))
        return visit

    def _watched_blocks(self, call_s: Mapping[str, float]) -> dict[str, list[Block]]:
        """The calls that are timed show a leak as well as any others would."""
        watches_leak = LEAK.name in self._job.watch
        if watches_leak:
            self._on_each_side(lambda side: self._workers[side].mark_memory())
        blocks = self._sliced_blocks(call_s) or self._whole_blocks(call_s)
        if watches_leak:
            self._kept = self._on_each_side(lambda side: self._workers[side].kept_since_mark())
        return blocks

    def _whole_blocks(self, call_s: Mapping[str, float]) -> dict[str, list[Block]]:
        if self._warms_up_in_slices:  # They have failed, perhaps before any call.
            self._warms_up_in_slices = False
            self._on_each_side(self._warm_up)
        blocks = self._undisturbed_blocks()
        if not self._visit.faults and self._replanned(call_s, blocks):
            blocks = self._undisturbed_blocks()
        return blocks

    def _try_for_slices(self, call_s: Mapping[str, float]) -> None:
        job = self._job
        if (
            not job.call_s
            and slicing.suits(job.case)
            and slicing.are_long(call_s)
            and not self._visit.faults
        ):
            self._tried = self._on_each_side(lambda side: self._workers[side].try_call())

    def _sliced_blocks(self, call_s: Mapping[str, float]) -> dict[str, list[Block]]:
        """Empty if the calls are to be timed whole."""
        is_wanted = self._job.sliced or slicing.are_fit(self._tried)
        if not is_wanted or len(call_s) < len(SIDES) or self._visit.faults:
            return {}
        # A first call may have been slow, and so may one whose reads of the clock were counted.
        tried_s = {side: min(call.seconds, call_s[side]) for side, call in self._tried.items()}
        call_s = tried_s or call_s
        plan = self._job.plan(call_s, sliced=True)
        loops = plan.loops[NEW]
        patience_s = PATIENCE_FOR_SLICES * loops * sum(call_s.values())
        # Ends at the first pair that could not be timed in slices.
        pairs: Iterator[slicing.Pair] = iter(
            lambda: self._lane.slice(self._order, loops, patience_s), {}
        )
        count, counts = plan.blocks, {slicing.SLICED: 1}
        is_cold = self._job.skip_warm_up or slicing.is_slower(self._first_call, call_s)
        if self._warms_up_in_slices and is_cold:
            if not (first := next(pairs, None)):
                return {}
            may_stand_alone = self._job.first_call_is_warm and count == 1
            warm = slicing.first_warm_pairs(first, pairs, self._job.call_s, may_stand_alone)
            pairs, count = itertools.chain(warm, pairs), max(count, len(warm))
            if first in warm and not self._first_call:
                counts[slicing.FROM_FIRST_CALL] = 1
        blocks: dict[str, list[Block]] = {side: [] for side in self._order}
        while count:
            if len(taken := list(itertools.islice(pairs, count))) < count:
                return {}
            blocks = {side: blocks[side] + [pair[side] for pair in taken] for side in blocks}
            count = self._worth_adding(blocks, plan)
        self._plan, self._slice_counts = plan, counts
        return blocks

    def _worth_adding(self, blocks: Mapping[str, Sequence[Block]], plan: BlockPlan) -> int:
        if not self._job.may_lengthen or self._visit.faults or len(blocks) < len(SIDES):
            return 0
        walls = {side: [block.wall - block.waited for block in blocks[side]] for side in SIDES}
        pair_s = sum(plan.loops[side] * statistics.median(walls[side]) for side in SIDES)
        setup_in_blocks = self._setup_s / max(pair_s, CLOSE_BLOCK_S)
        count = blocks_worth_adding(walls[REF], walls[NEW], setup_in_blocks, self._job.process_luck)
        return count if self._spent_s() + count * pair_s <= self._job.allowance_s else 0

    def _watched(self, side: str, timing: Timing, peak: CallPeak | None) -> dict[str, float]:
        seen = {}
        if (kept := self._kept.get(side)) and kept.calls:
            seen[LEAK.name] = max(0, kept.bytes - WATCH_SLACK_BYTES) / kept.calls
        if peak:
            seen[PEAK_MEMORY.name] = peak.total_bytes
        if first := self._first_call.get(side):
            call_s = statistics.median(timing.own_wall)
            seen[FIRST_CALL.name] = first_call_excess_s(first, self._compile_s[side], call_s)
        return {name: rounded(seen[name]) for name in seen if name in self._job.watch}

    def _call_peaks(self) -> dict[str, CallPeak]:
        """A first visit on a CPU asks too: what a call takes is what a plain loop may fault in."""
        if self._tried:
            return {side: call.peak for side, call in self._tried.items()}
        job = self._job
        is_wanted = job.weigh_call or PEAK_MEMORY.name in job.watch
        if is_wanted or (job.case.device == "cpu" and not job.call_s):
            return self._on_each_side(lambda side: self._workers[side].call_peak())
        return {}

    def _timing(
        self, side: str, blocks: Sequence[Block], usage: Usage, peak: CallPeak | None
    ) -> Timing:
        # Quick turns are judged by the typical block, which the first faults of a fork miss.
        timing = timing_of(self._plan.loops[side], blocks, usage, statistics.median_low)
        first, on_cpu = self._first_call.get(side), self._job.case.device == "cpu"
        fresh, call_peak_bytes = {}, None
        if peak and on_cpu:
            fresh = {"fresh_bytes": peak.bytes, "fresh_page_faults": peak.page_faults}
        if peak and self._job.weigh_call:
            call_peak_bytes = peak.total_bytes if on_cpu else peak.bytes
        return replace(
            timing,
            device=[block.seconds for block in self._on_device.get(side, ())],
            first_call_s=first.wall if first else None,
            call_peak_bytes=call_peak_bytes,
            compile_s=self._compile_s.get(side),
            counts={**timing.counts, **fresh, **self._slice_counts},
            metrics={**usage.metrics, **self._watched(side, timing, peak)},
        )

    def _load(self, side: str) -> None:
        """Set the case up, and make the first call, which may compile or load something."""
        job, case, worker = self._job, self._job.case, self._workers[side]
        with self._catching(side):
            self._compile_s[side] = load_case(worker, case, side, watch_inputs=not job.call_s)
            if PEAK_MEMORY.name in job.watch:
                worker.mark_pools()
            if job.check_outputs and case.check:
                first, self._check.calls[side] = worker.first_call(case.check.code)
            elif job.skip_warm_up:
                return
            else:
                first = worker.time(1)
            self._first_call[side] = first
            self._changed += first.changed

    def _warm_up(self, side: str) -> float:
        """Return the time that a call takes, once it has settled."""
        worker, known = self._workers[side], self._job.call_s.get(side)
        if known and self._job.skip_warm_up:
            return known
        call_s = self._first_call[side].wall
        if (calls := self._job.method.warmup) is not None:
            warm_s = worker.time(calls).wall if calls else call_s
            return known or warm_s
        if known and self._warms_up_in_slices:
            return known
        # On a GPU a slow first call is the rule, since kernels are loaded on first use.
        if not known and call_s >= LONG_CALL_S and self._job.case.device == "cpu":
            return call_s
        # Go on while calls are still getting faster, as they do while the heap grows.
        for _ in range(WARM_UP_ROUNDS):
            if known and call_s < SETTLED_WITHIN * known:
                return known
            block = worker.time(loops_for(WARM_UP_PROBE_S, min(call_s, known or math.inf)))
            earlier, call_s = call_s, block.wall - block.waited
            if SETTLED_WITHIN * call_s > earlier:
                break
        return min(call_s, earlier, MOST_GROWTH_IN_WARM_UP * (known or math.inf))

    def _replanned(self, call_s: Mapping[str, float], blocks: Mapping[str, list[Block]]) -> bool:
        """Plan anew if the warm-up misled: it saw compiling, or set like sides apart."""
        seen = {side: min(block.wall for block in blocks[side][-2:]) for side in blocks}
        too_long = any(call_s[side] > max(LONG_CALL_S, 2 * seen[side]) for side in seen)
        fits = not too_long and (self._plan.same_loops or not self._job.plan(seen).same_loops)
        if fits or self._job.method.loops:
            return False
        self._plan = self._job.plan(
            seen | (self._on_each_side(self._steady_call_s) if too_long else {})
        )
        return not self._visit.faults

    def _steady_call_s(self, side: str) -> float:
        call_s = self._workers[side].time(1).wall
        return self._workers[side].time(loops_for(WARM_UP_PROBE_S, call_s)).wall

    def _undisturbed_blocks(self) -> dict[str, list[Block]]:
        for retakes_left in range(RETAKES, -1, -1):
            self._lane.start_watch()
            blocks = self._blocks()
            if self._visit.faults or not (disturbance := self._lane.disturbance()):
                break
            if disturbance.lasting or not retakes_left:
                self._visit.caveats.append(worded("disturbed", what=disturbance.what))
                break
        return blocks

    def _blocks(self) -> dict[str, list[Block]]:
        workers, count = self._workers, self._plan.blocks
        loops = {side: self._plan.loops[side] for side in self._order if side in self._plan.loops}
        blocks: dict[str, list[Block]] = {side: [] for side in self._order}
        while count:
            both = len(loops) == 2 and not self._visit.faults and self._is_brief
            begun = self._lane.alternate(loops, count) if both else {}
            taken = self._in_turns(count, lambda side: workers[side].time(loops[side]), begun)
            blocks = {side: blocks[side] + taken[side] for side in blocks}
            count = self._worth_adding(blocks, self._plan)
        count = DEVICE_BLOCKS if self._job.case.device == "cuda" and self._job.device_clock else 0
        self._on_device = self._in_turns(
            count, lambda side: workers[side].time_device(loops[side]), {}
        )
        return blocks

    def _in_turns(
        self, count: int, action: Callable[[str], T], begun: Mapping[str, list[T]]
    ) -> dict[str, list[T]]:
        """Make up `count` results for each side, after those that it has `begun`."""
        taken = {side: list(begun.get(side, ())) for side in self._order}
        for turn in range(count):
            for side, results in taken.items():
                if len(results) <= turn and side not in self._visit.faults:
                    with self._catching(side):
                        results.append(action(side))
        return taken

"""Long calls on both sides at once, on one core, so that the kernel does the alternating.

Turns cannot be shorter than a call, and the machine's speed moves within a long one. Time slices
are a few milliseconds, so both sides meet the same machine. But they then share the core's caches,
and code that watches the clock does half of its work. So these replicates can only show that a
case is unchanged, and only within half of the threshold. A change is measured in turns.
"""

import math
import statistics
from collections.abc import Sequence

from abtest.engine.constants import (
    LEAST_SHARE_OF_TIME_ALONE,
    LEAST_WAIT_IN_OVERLAP,
    MOST_OVERLAPPED_REPLICATES,
    NO_OVERLAP_FROM_CHANGE,
    OVERLAP_FROM_S,
    SLEEPS_IN_A_BUSY_CALL,
)
from abtest.model.case import Case
from abtest.model.records import SIDES, Replicate, Timing
from abtest.stats.estimate import Estimate, Sample, estimate
from abtest.stats.ratios import mean, trimmed_ratio


class OverlapEvidence:
    def __init__(self, case: Case, in_turns: Sequence[Replicate]) -> None:
        """`in_turns` is the case's own list of quick replicates, which goes on growing."""
        self._case, self._in_turns = case, in_turns
        self.replicates: list[Replicate] = []

    def samples(self) -> list[Sample]:
        return [
            Sample(trimmed_ratio(*(r.sides[side].own_wall for side in SIDES)), r.parent)
            for r in self.replicates
        ]

    def counts(self, turns: Estimate, threshold: float, parent_bias: float) -> Estimate | None:
        """Their estimate, if it may stand in for that of the `turns`."""
        if not (self.replicates and self._is_fair() and _may_be_equal(turns, threshold)):
            return None
        seen = estimate(self.samples(), parent_bias, trim=False)
        return seen if abs(seen.value) < _half(threshold) else None

    def is_worth_another(self, turns: Estimate, threshold: float, parent_bias: float) -> bool:
        if not (self._suits() and _may_be_equal(turns, threshold)):
            return False
        if not self.replicates:
            return True
        seen = estimate(self.samples(), parent_bias, trim=False)
        is_near = abs(seen.value) - seen.error < _half(threshold)
        return is_near and self._is_fair() and len(self.replicates) < MOST_OVERLAPPED_REPLICATES

    def _suits(self) -> bool:
        """Whether it is a long computation on one thread, whose time on the core is all of it."""
        case = self._case
        if case.device != "cpu" or case.threads > 1 or case.restore or case.whole_process:
            return False
        is_long = all(_call_s(self._in_turns, side) >= OVERLAP_FROM_S for side in SIDES)
        return is_long and all(map(_only_computes, _timings(self._in_turns)))

    def _is_fair(self) -> bool:
        """Whether the sides did share the core, and each did the work that it does alone."""
        return (
            all(map(_only_computes, _timings(self.replicates)))
            and all(map(_shared_the_core, self.replicates))
            and all(
                _call_s(self.replicates, side)
                > LEAST_SHARE_OF_TIME_ALONE * _call_s(self._in_turns, side)
                for side in SIDES
            )
        )


def _half(threshold: float) -> float:
    return math.log1p(threshold) / 2


def _may_be_equal(turns: Estimate, threshold: float) -> bool:
    low, high = turns.interval
    is_in_reach = low < _half(threshold) and high > -_half(threshold)
    return is_in_reach and abs(turns.value) < NO_OVERLAP_FROM_CHANGE


def _timings(replicates: Sequence[Replicate]) -> list[Timing]:
    return [timing for replicate in replicates for timing in replicate.sides.values()]


def _call_s(replicates: Sequence[Replicate], side: str) -> float:
    return statistics.median(mean(replicate.sides[side].own_wall) for replicate in replicates)


def _only_computes(timing: Timing) -> bool:
    counts = timing.counts
    has_company = any(counts.get(name) for name in ("keeps_its_waits", "has_timer"))
    is_alone = counts.get("threads", 1) == 1 and not has_company
    return is_alone and counts.get("sleeps", 0) < SLEEPS_IN_A_BUSY_CALL


def _shared_the_core(replicate: Replicate) -> bool:
    """Not where the kernel does not say how long a process was queued."""
    timings = replicate.sides.values()
    return all(sum(t.waited) > LEAST_WAIT_IN_OVERLAP * sum(t.wall) for t in timings)

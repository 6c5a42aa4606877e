"""When long calls may be timed in slices, by their CPU time.

CPU time leaves out every wait. A sleep is counted by the kernel, and rules slices out. So does a
busy wait for the clock, on which the other side's slices pass too.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

from abtest.engine.constants import (
    CLOCK_READS_OF_A_BUSY_WAIT,
    PROCESSES_TO_TRUST_FIRST_CALLS,
    SETTLED_WITHIN,
    SLICED_FROM_S,
    SLICED_WITHIN,
    WARM_PAIRS_WITHIN,
    WARM_PAIRS_WITHIN_THRESHOLDS,
    WARM_UP_ROUNDS,
)
from abtest.lanes.interface import Block, TriedCall
from abtest.model.case import Case
from abtest.model.records import NEW, REF, SIDES, Replicate
from abtest.stats.ratios import log_ratio

SLICED = "sliced"
"""A name among a side's counts."""
FROM_FIRST_CALL = "from_first_call"
"""Likewise. Its first block began with the case's first call in that process."""

Pair = Mapping[str, Block]
"""One block of each side, timed together."""


def suits(case: Case) -> bool:
    return case.device == "cpu" and case.threads == 1 and not case.whole_process


def are_long(call_s: Mapping[str, float]) -> bool:
    return len(call_s) == len(SIDES) and min(call_s.values()) >= SLICED_FROM_S


def are_fit(tried: Mapping[str, TriedCall]) -> bool:
    call_s = {side: call.seconds for side, call in tried.items()}
    may_wait = any(c.waits or c.clock_reads >= CLOCK_READS_OF_A_BUSY_WAIT for c in tried.values())
    if may_wait or not are_long(call_s):
        return False
    return max(call_s.values()) <= SLICED_WITHIN * min(call_s.values())


def first_warm_pairs(
    first: Pair, pairs: Iterator[Pair], known_s: Mapping[str, float], may_stand_alone: bool
) -> list[Pair]:
    """For calls that may still be warming up, but are too dear to go untimed.

    The `first` counts if the next bears it out, or it may stand alone. Empty if `pairs` ends.
    """
    taken = [first]
    if may_stand_alone and not is_slower(first, known_s):
        return taken
    for _ in range(WARM_UP_ROUNDS):
        if not (later := next(pairs, None)):
            return []
        earlier, taken = taken[0], [later]
        got_faster = is_slower(earlier, {side: block.wall for side, block in later.items()})
        if not got_faster and abs(_change(earlier) - _change(later)) < WARM_PAIRS_WITHIN:
            return [earlier, later]
        if not (got_faster and is_slower(later, known_s)):
            break
    return taken


def first_calls_are_warm(replicates: Sequence[Replicate], threshold: float) -> bool:
    """Whether the first processes that had no warm-up all showed that none was needed.

    Later ones get no say, or a first call that is slow on one side would pass by luck in the end.
    """
    unwarmed = [r for r in replicates if r.sides[REF].first_call_s is None]
    if len(unwarmed) < PROCESSES_TO_TRUST_FIRST_CALLS:
        return False
    within = min(WARM_PAIRS_WITHIN, WARM_PAIRS_WITHIN_THRESHOLDS * threshold)
    return all(_first_gap(r) < within for r in unwarmed[:PROCESSES_TO_TRUST_FIRST_CALLS])


def _first_gap(replicate: Replicate) -> float:
    """Between the ratios of its process's first two blocks. Infinite if the first was dropped."""
    ref, new = replicate.sides[REF], replicate.sides[NEW]
    if FROM_FIRST_CALL not in ref.counts or len(ref.wall) == 1:
        return math.inf
    return abs(log_ratio(ref.wall[0], new.wall[0]) - log_ratio(ref.wall[1], new.wall[1]))


def is_slower(pair: Pair, call_s: Mapping[str, float]) -> bool:
    return any(block.wall > SETTLED_WITHIN * call_s[side] for side, block in pair.items())


def _change(pair: Pair) -> float:
    return log_ratio(pair[REF].wall, pair[NEW].wall)


def is_sliced(replicate: Replicate) -> bool:
    return any(SLICED in timing.counts for timing in replicate.sides.values())

"""When long calls may be timed in slices, by their CPU time.

CPU time leaves out every wait. A sleep is counted by the kernel, and rules slices out. So does a
busy wait for the clock, on which the other side's slices pass too.
"""

import itertools
from collections.abc import Iterator, Mapping

from abtest.engine.constants import (
    CLOCK_READS_OF_A_BUSY_WAIT,
    SETTLED_WITHIN,
    SLICED_FROM_S,
    SLICED_WITHIN,
    WARM_PAIRS_WITHIN,
    WARM_UP_ROUNDS,
)
from abtest.lanes.interface import Block, TriedCall
from abtest.model.case import Case
from abtest.model.records import NEW, REF, SIDES, Replicate
from abtest.stats.ratios import log_ratio

SLICED = "sliced"
"""A name among a side's counts."""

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


def first_warm_pairs(pairs: Iterator[Pair], known_s: Mapping[str, float]) -> list[Pair]:
    """For calls that may still be warming up, but are too dear to go untimed.

    The first pair counts only if the next bears it out. Empty if `pairs` ends.
    """
    taken = list(itertools.islice(pairs, 1))
    for _ in range(WARM_UP_ROUNDS):
        if not taken or not (later := next(pairs, None)):
            return []
        earlier, taken = taken[0], [later]
        got_faster = is_slower(earlier, {side: block.wall for side, block in later.items()})
        if not got_faster and abs(_change(earlier) - _change(later)) < WARM_PAIRS_WITHIN:
            return [earlier, later]
        if not (got_faster and is_slower(later, known_s)):
            break
    return taken


def is_slower(pair: Pair, call_s: Mapping[str, float]) -> bool:
    return any(block.wall > SETTLED_WITHIN * call_s[side] for side, block in pair.items())


def _change(pair: Pair) -> float:
    return log_ratio(pair[REF].wall, pair[NEW].wall)


def is_sliced(replicate: Replicate) -> bool:
    return any(SLICED in timing.counts for timing in replicate.sides.values())

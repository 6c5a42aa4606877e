"""When long calls may be timed in slices, by their CPU time.

CPU time leaves out every wait. A sleep is counted by the kernel, and rules slices out. So does a
busy wait for the clock, on which the other side's slices pass too.
"""

from collections.abc import Mapping

from abtest.engine.constants import CLOCK_READS_OF_A_BUSY_WAIT, SLICED_FROM_S, SLICED_WITHIN
from abtest.lanes.interface import TriedCall
from abtest.model.case import Case
from abtest.model.records import SIDES, Replicate

SLICED = "sliced"
"""A name among a side's counts."""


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


def is_sliced(replicate: Replicate) -> bool:
    return any(SLICED in timing.counts for timing in replicate.sides.values())

"""When long calls may be timed in slices, by their CPU time, and what such times can show.

CPU time leaves out every wait. A sleep is counted by the kernel, and rules slices out. A busy wait
for the clock is not: the other side's slices pass on that clock too, so it reads too short.
"""

from collections.abc import Mapping

from abtest.engine.constants import (
    CLOCK_READS_OF_A_BUSY_WAIT,
    SLICED_FROM_S,
    SLICED_FROM_S_IF_WATCHING,
    SLICED_WITHIN,
)
from abtest.lanes.interface import TriedCall
from abtest.model.case import Case
from abtest.model.records import SIDES, Replicate

SLICED = "sliced"
WATCHES_CLOCK = "watches_clock"
"""Names among a side's counts."""


def suits(case: Case) -> bool:
    return case.device == "cpu" and case.threads == 1 and not case.whole_process


def are_long(call_s: Mapping[str, float]) -> bool:
    return len(call_s) == len(SIDES) and min(call_s.values()) >= SLICED_FROM_S


def watches_clock(call: TriedCall) -> bool:
    return call.clock_reads >= CLOCK_READS_OF_A_BUSY_WAIT


def are_fit(tried: Mapping[str, TriedCall]) -> bool:
    call_s = {side: call.seconds for side, call in tried.items()}
    if not are_long(call_s) or any(call.waits for call in tried.values()):
        return False
    shortest_s, watchers = min(call_s.values()), sum(map(watches_clock, tried.values()))
    if watchers == len(SIDES) or (watchers and shortest_s < SLICED_FROM_S_IF_WATCHING):
        return False
    return max(call_s.values()) <= SLICED_WITHIN * shortest_s


def is_sliced(replicate: Replicate) -> bool:
    return any(SLICED in timing.counts for timing in replicate.sides.values())


def side_watching_the_clock(replicate: Replicate) -> str | None:
    """Slices may flatter it. They can still show that it is the slower side, but nothing else."""
    return next((side for side in SIDES if WATCHES_CLOCK in replicate.sides[side].counts), None)

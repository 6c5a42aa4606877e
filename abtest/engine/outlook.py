"""What an open case is likely to need yet, and how much its answer is waited for.

This orders the visits and feeds the progress bar. It bears on no verdict.
"""

import math
from dataclasses import dataclass

from abtest.engine.constants import (
    EXTRA_CALLS_OF_FIRST_VISIT,
    HEAD_START_IF_HUGE,
    HEAD_START_IF_LARGE,
    HEAD_START_IF_SLOWER,
    LARGE_CHANGE,
    PROCESSES_FOR_LUCK,
    USUAL_PLAIN_REPLICATES,
)
from abtest.engine.evidence import Evidence, Judgement
from abtest.engine.job import Method
from abtest.engine.stretch_plan import first_stretch_s, stretch_cost_s
from abtest.stats.constants import HUGE_CHANGE


@dataclass(frozen=True)
class Outlook:
    left_s: float
    """The cost of all its further visits."""
    queued_s: float
    """The part that counts in the queue. A huge change with no sign leaves its plain loop out."""
    quick_replicates: int = 0
    """How many it will have had by then."""
    head_start: float = 1.0
    """Its time counts this many times less in the queue."""


def outlook(
    evidence: Evidence, judgement: Judgement, quick_wanted: int, method: Method, threshold: float
) -> Outlook:
    """`quick_wanted` is the number of quick replicates at which it is likely to stop."""
    change = judgement.estimates["wall"].value
    further = quick_wanted - len(evidence.replicates)
    quick_s = further * quick_visit_s(evidence)
    plain_s = _plain_seconds(evidence, judgement, method, abs(change) > LARGE_CHANGE)
    head_start, queued_s = _head_start(change, threshold), quick_s + plain_s
    if judgement.decision != "inconclusive":  # What is left only checks a verdict that stands.
        head_start = 1.0 if judgement.check.size_is_rough else min(head_start, HEAD_START_IF_LARGE)
    elif abs(change) > HUGE_CHANGE and further and not judgement.signs:
        queued_s = quick_s
    return Outlook(quick_s + plain_s, queued_s, quick_wanted, head_start)


def quick_visit_s(evidence: Evidence) -> float:
    """What the next one is likely to cost."""
    first, *later = evidence.replicates
    if later:
        return min(replicate.cost_s for replicate in later[-2:])
    timed_s = sum(timing.loops * sum(timing.wall) for timing in first.sides.values())
    extra_s = EXTRA_CALLS_OF_FIRST_VISIT * sum(evidence.quick.call_s.values())
    return max(min(timed_s, first.cost_s), first.cost_s - extra_s)


def _head_start(change: float, threshold: float) -> float:
    if abs(change) > HUGE_CHANGE:
        return HEAD_START_IF_HUGE
    if change > LARGE_CHANGE:
        return HEAD_START_IF_LARGE
    return HEAD_START_IF_SLOWER if change > math.log1p(threshold) else 1.0


def _plain_seconds(
    evidence: Evidence, judgement: Judgement, method: Method, is_large: bool
) -> float:
    taken = evidence.plain.replicates
    if taken:
        further = PROCESSES_FOR_LUCK if judgement.check.wants_more else 0
        return further * taken[-1].cost_s
    seconds = first_stretch_s(evidence, method, is_large)
    if not seconds and not judgement.signs:
        return 0.0
    return USUAL_PLAIN_REPLICATES * stretch_cost_s(evidence, seconds)

"""Signs that the quick turns' shortcuts may have changed a case's answer.

A sign proves nothing. It only sends the case on to plain replicates, which take no shortcuts.
"""

import math
import statistics
from collections.abc import Mapping, Sequence

from abtest.engine.constants import (
    ALIKE_WITHIN,
    ALWAYS_RETURNED_BYTES,
    BACKGROUND_SHARE,
    BLOCK_S,
    CLEAR_DRIFT,
    COLLECTION_S,
    FEWEST_BLOCKS_FOR_DRIFT,
    LEAST_RETURNED_BYTES,
    PAGE_FAULT_S,
    SCATTER_FROM_REPLICATES,
    WATERED_DOWN_MARGIN,
    WIDE_SCATTER,
    WIDE_SCATTER_IN_ERRORS,
)
from abtest.engine.quick_evidence import QuickEvidence
from abtest.model.case import Case
from abtest.model.records import NEW, REF, SIDES, Replicate, Timing
from abtest.stats.ratios import log_ratio

PAGE_FAULTS = "page_faults"
TEMPORARIES = "temporaries"
COLLECTIONS = "collections"
COMPANY = "company"
"""Background threads or processes."""
POOL = "pool"
DRIFT = "drift"
SCATTER = "scatter"

_PAGE_BYTES = 4096

Counts = Mapping[str, float]


def find(case: Case, replicates: Sequence[Replicate], threshold: float) -> list[str]:
    """From a case's first quick replicates. Runs stored without counts show none."""
    if not replicates or not replicates[0].sides[REF].counts:
        return []
    counts = {side: typical_counts(replicates, side) for side in SIDES}
    call_s = {side: min(min(r.sides[side].own_wall) for r in replicates) for side in SIDES}
    first = {side: timing.counts for side, timing in replicates[0].sides.items()}
    on_cpu = case.device == "cpu"
    found = {
        PAGE_FAULTS: _faults_matter(counts, first, call_s, threshold),
        TEMPORARIES: _temporaries_differ(first),
        COLLECTIONS: any(_collects(counts[side], call_s[side], threshold) for side in SIDES),
        COMPANY: _company_differs(counts) or (on_cpu and any(map(has_busy_company, replicates))),
        POOL: on_cpu and case.threads > 1,
        DRIFT: len(replicates) > 1 and any(always_drifts(replicates, side) for side in SIDES),
    }
    return [sign for sign, shows in found.items() if shows]


def may_be_watered_down(replicates: Sequence[Replicate], change: float, threshold: float) -> bool:
    """The same page faults on both sides cannot make a change, but they can make one smaller."""
    timings = replicates[0].sides
    if (size := max(_temporary_bytes(t.counts) for t in timings.values())) < LEAST_RETURNED_BYTES:
        return False
    ref_s, hidden_s = min(timings[REF].own_wall), PAGE_FAULT_S * size / _PAGE_BYTES
    watered = abs(log_ratio(ref_s + hidden_s, ref_s * math.exp(change) + hidden_s))
    return (
        abs(change) - watered > ALIKE_WITHIN
        or math.log1p(threshold) > WATERED_DOWN_MARGIN * watered
    )


def scatters(quick: QuickEvidence) -> bool:
    """Whether processes disagree by far more than their blocks do, and than the change is large.

    In brief turns the sides compete for the core's branch predictor, and either may win. A sort
    that takes 40 µs alone read anything from 44 to 215 µs on each side.
    """
    if len(quick.replicates) < SCATTER_FROM_REPLICATES:
        return False
    # Longer calls have nothing left of the last turn to lose, and totals scatter anyway.
    if max(quick.call_s.values()) > BLOCK_S or quick.stalls:
        return False
    samples = quick.samples()["wall"]
    low, middle, high = statistics.quantiles(sample.ratio.value for sample in samples)
    own_error = math.sqrt(statistics.median(sample.ratio.variance for sample in samples))
    return high - low > max(WIDE_SCATTER, WIDE_SCATTER_IN_ERRORS * own_error, abs(middle) / 2)


def fault_as_quick_turns_do(
    plain: Sequence[Replicate], quick: Sequence[Replicate], threshold: float
) -> bool:
    for side in SIDES:
        usual = typical_counts(quick, side).get("page_faults", 0)
        for timing in (replicate.sides[side] for replicate in plain):
            gap_s = PAGE_FAULT_S * abs(timing.counts.get("page_faults", 0) - usual)
            if gap_s > threshold / 2 * min(timing.own_wall):
                return False
    return True


def typical_counts(replicates: Sequence[Replicate], side: str) -> dict[str, float]:
    seen = [replicate.sides[side].counts for replicate in replicates]
    names = {name for counts in seen for name in counts}
    return {name: statistics.median_low(c.get(name, 0) for c in seen) for name in names}


def has_busy_company(replicate: Replicate) -> bool:
    return any(map(has_busy_threads, replicate.sides.values()))


def has_busy_threads(timing: Timing) -> bool:
    return timing.counts.get("other_threads_s", 0) > BACKGROUND_SHARE * min(timing.wall)


def keeps_growing(timing: Timing) -> bool:
    """Whether a plain loop spent much of its time on memory that it then kept.

    A short loop gets the pages that the last process has just freed. A long one runs out of those,
    and on a VM the next may cost several times as much.
    """
    new_pages = timing.counts.get("added_bytes", 0) / _PAGE_BYTES
    return PAGE_FAULT_S * new_pages > ALIKE_WITHIN * timing.loops * sum(timing.own_wall)


def drift(timing: Timing) -> float:
    """The log ratio of a typical late call to a typical early one."""
    if len(wall := timing.own_wall) < FEWEST_BLOCKS_FOR_DRIFT:
        return 0.0
    quarter = max(3, len(wall) // 4)
    return log_ratio(statistics.median(wall[:quarter]), statistics.median(wall[-quarter:]))


def always_drifts(replicates: Sequence[Replicate], side: str) -> bool:
    drifts = [drift(replicate.sides[side]) for replicate in replicates]
    return min(drifts) > CLEAR_DRIFT or max(drifts) < -CLEAR_DRIFT


def _faults_matter(
    counts: Mapping[str, Counts],
    first: Mapping[str, Counts],
    call_s: Mapping[str, float],
    threshold: float,
) -> bool:
    """A fork copies each of its parent's pages that it writes to. A program has no such cost."""
    cost_s = {side: PAGE_FAULT_S * counts[side].get("page_faults", 0) for side in SIDES}
    if abs(cost_s[NEW] - cost_s[REF]) > threshold / 2 * min(call_s.values()):
        return True
    return any(
        cost_s[side] > ALIKE_WITHIN * call_s[side]
        and first[side].get("fresh_bytes", 0) < ALWAYS_RETURNED_BYTES
        for side in SIDES
    )


def _temporaries_differ(first: Mapping[str, Counts]) -> bool:
    """A program may fault its temporaries in on every call. A quick worker keeps their pages."""
    sizes = {side: _temporary_bytes(first[side]) for side in SIDES}
    if (largest := max(sizes.values())) < LEAST_RETURNED_BYTES:
        return False
    unlike = abs(sizes[NEW] - sizes[REF]) > max(LEAST_RETURNED_BYTES, ALIKE_WITHIN * largest)
    limits = {first[side].get("mapped_from", 0) for side in SIDES}
    return unlike or (len(limits) > 1 and min(limits) <= largest)


def _temporary_bytes(counts: Counts) -> float:
    # Faults are counted exactly, but one fault can bring in a huge page.
    by_faults = _PAGE_BYTES * counts.get("fresh_page_faults", 0)
    by_peak = counts.get("fresh_bytes", 0)
    return by_peak if by_peak > by_faults + 2**20 else by_faults


def _collects(counts: Counts, call_s: float, threshold: float) -> bool:
    """A quick worker's collections leave out all that was imported."""
    most_s = COLLECTION_S * counts.get("collections", 0)
    return bool(counts.get("full_collections")) or most_s > threshold / 2 * call_s


def _company_differs(counts: Mapping[str, Counts]) -> bool:
    names = ("threads", "has_children", "has_timer")
    return any(counts[REF].get(name, 0) != counts[NEW].get(name, 0) for name in names)

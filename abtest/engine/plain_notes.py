"""What the plain replicates have to tell a reader: how the sides differ, and what to beware of."""

import math
import statistics
from collections.abc import Iterator, Sequence

from abtest.engine.constants import (
    BLOCKS_TO_TELL_DRIFT,
    COLLECTION_S,
    CROWDING_SHARE,
    LUCK_BETWEEN_PROCESSES,
    NEGLIGIBLE_SHARE,
    PAGE_FAULT_S,
    STALL_SHARE,
    UNEQUAL_DRIFT,
    UNLIKE_COUNTS_FROM,
    WORTH_NAMING,
)
from abtest.engine.evidence import Evidence, Judgement
from abtest.engine.plain_evidence import stalled_share, stretch_of, usual_call_s, varying_faults
from abtest.engine.signs import always_drifts, drift, typical_counts
from abtest.model.reasons import Code, Reason
from abtest.model.records import NEW, REF, SIDES, Replicate
from abtest.report.wording import fault_reason, worded
from abtest.stats.ratios import log_ratio
from abtest.stats.stopping import is_change

_COSTS_S: dict[Code, float] = {
    "page_faults": PAGE_FAULT_S,
    "collections": COLLECTION_S,
    "full_collections": 10 * COLLECTION_S,
}


def notes(evidence: Evidence, judgement: Judgement) -> Iterator[Reason]:
    plain, check = evidence.plain, judgement.check
    if plain.failures:
        faults = plain.failures[0].sides
        first_fault = next(iter(faults.values()))
        yield worded("long_run_failed", sides=list(faults), fault=fault_reason(first_fault))
    if not plain.counted:
        return
    differences = list(_differences(plain.counted))
    if check.is_shown and check.overrules:
        yield worded(
            "plain_loop_decides" if check.standing == "plain" else "plain_loop_shown",
            quick_delta=math.expm1(judgement.quick.estimates["wall"].value),
            differences=differences or [_moved(evidence)],
        )
    elif differences and is_change(judgement.decision):
        yield worded("sides_differ", differences=differences)
    if is_change(judgement.decision) and (ends := plain.apart_by(LUCK_BETWEEN_PROCESSES)):
        yield worded("size_varies", least_delta=math.expm1(ends[0]), most_delta=math.expm1(ends[1]))
    yield from _luck(plain.counted)
    yield from _drift(plain.longest)
    if evidence.case.threads == 1 and evidence.case.device == "cpu" and _crowded(plain.counted):
        yield worded("shared_core")


def _moved(evidence: Evidence) -> Reason:
    """With no count to explain it: which side's time the two ways disagree on."""
    gaps = {
        side: log_ratio(
            evidence.quick.mean_call_s(side), usual_call_s(evidence.plain.counted, side)
        )
        for side in SIDES
    }
    furthest = max(SIDES, key=lambda side: abs(gaps[side]))
    return worded("time_in_plain_loop", side=furthest, factor=math.exp(gaps[furthest]))


def _differences(replicates: Sequence[Replicate]) -> Iterator[Reason]:
    ref, new = (typical_counts(replicates, side) for side in SIDES)
    call_s = min(usual_call_s(replicates, side) for side in SIDES)

    def both(name: str) -> tuple[float, float]:
        return ref.get(name, 0), new.get(name, 0)

    def unlike(name: str) -> bool:
        return max(both(name)) > UNLIKE_COUNTS_FROM * min(both(name))

    def counted(name: Code) -> Reason:
        least = NEGLIGIBLE_SHARE * max(both(name))
        on_ref, on_new = (count if count > least else 0 for count in both(name))
        return worded(name, ref=on_ref, new=on_new)

    for name, cost_s in _COSTS_S.items():
        if unlike(name) and cost_s * (max(both(name)) - min(both(name))) > WORTH_NAMING * call_s:
            yield counted(name)
    if unlike("objects") and all(both("objects")):
        yield counted("objects")
    if ref.get("threads", 0) != new.get("threads", 0):
        yield counted("threads")
    if ref.get("has_children", 0) != new.get("has_children", 0):
        yield worded("child_process", side=NEW if new.get("has_children") else REF)
    if ref.get("has_timer", 0) != new.get("has_timer", 0):
        yield worded("timer", side=NEW if new.get("has_timer") else REF)
    ref_stalled, new_stalled = (
        statistics.median(stalled_share(r.sides[side]) for r in replicates) for side in SIDES
    )
    if abs(ref_stalled - new_stalled) > STALL_SHARE and not any(_drift(replicates)):
        yield worded("time_in_stalls", ref=ref_stalled, new=new_stalled)


def _luck(replicates: Sequence[Replicate]) -> Iterator[Reason]:
    for side in SIDES:
        if faults := varying_faults(replicates, side):
            yield worded("page_faults_vary", side=side, fewest=faults[0], most=faults[1])


def _drift(replicates: Sequence[Replicate]) -> Iterator[Reason]:
    """Only what every process showed, since the machine drifts too."""
    blocks = sum(len(replicate.sides[REF].wall) for replicate in replicates)
    if len(replicates) < 2 or blocks < BLOCKS_TO_TELL_DRIFT:
        return
    for side, other in (SIDES, SIDES[::-1]):
        drifts = [drift(r.sides[side]) for r in replicates]
        gaps = [drift(r.sides[side]) - drift(r.sides[other]) for r in replicates]
        usual = statistics.median(drifts)
        is_its_own = abs(usual) > UNEQUAL_DRIFT and all(
            gap * math.copysign(1, usual) > UNEQUAL_DRIFT / (1 if stretch_of(r).unbroken else 2)
            for gap, r in zip(gaps, replicates, strict=True)
        )
        if is_its_own or always_drifts(replicates, side):
            calls = statistics.median_low(r.sides[side].calls for r in replicates)
            yield worded("drifts", side=side, calls=calls, factor=math.exp(usual))


def _crowded(replicates: Sequence[Replicate]) -> bool:
    for side in SIDES:
        counts = typical_counts(replicates, side)
        busy = counts.get("other_threads_s", 0) > CROWDING_SHARE * usual_call_s(replicates, side)
        if busy or counts.get("has_children"):
            return True
    return False

"""What the plain replicates have to tell a reader: how the sides differ, and what to beware of."""

import math
import statistics
from collections.abc import Iterator, Sequence

from abtest.engine.evidence import Evidence, Judgement
from abtest.engine.plain_evidence import UNEQUAL_DRIFT, stalled_share, stretch_of
from abtest.engine.signs import COLLECTION_S, PAGE_FAULT_S, always_drifts, drift, typical_counts
from abtest.model.records import NEW, REF, SIDES, Replicate
from abtest.stats.ratios import log_ratio, mean
from abtest.stats.stopping import is_change

_WORTH_NAMING = 0.05  # As a share of a call.
_STALL_SHARE = 0.1
_CROWDING_SHARE = 0.1
_NEGLIGIBLE_SHARE = 1e-4
_BLOCKS_TO_TELL_DRIFT = 48
_COSTS = {
    "page_faults": ("page faults", PAGE_FAULT_S),
    "collections": ("garbage collections", COLLECTION_S),
    "full_collections": ("full collections", 10 * COLLECTION_S),
}

CROWDED = (
    "its threads or child processes shared one core with it: give --threads if they have cores "
    "of their own in real use"
)


def notes(evidence: Evidence, judgement: Judgement) -> Iterator[str]:
    plain, check = evidence.plain, judgement.check
    for failure in plain.failures[:1]:
        sides = "both sides" if len(failure.sides) == 2 else f"the {next(iter(failure.sides))} side"
        reason = next(iter(failure.sides.values())).reason
        yield f"a long run of calls failed on {sides} ({reason})"
    if not plain.counted:
        return
    named = "; ".join(differences(plain.counted))
    if check.is_shown and check.overrules:
        quick = f"{math.expm1(judgement.quick.estimates['wall'].value):+.0%}"
        who = "decides" if check.standing == "plain" else "is shown"
        yield f"a plain loop {who}, since quick turns read {quick} ({named or _moved(evidence)})"
    elif named and is_change(judgement.decision):
        yield named
    yield from _luck(plain.counted)
    yield from _drift(plain.longest)
    if evidence.case.threads == 1 and evidence.case.device == "cpu" and _crowded(plain.counted):
        yield CROWDED


def _moved(evidence: Evidence) -> str:
    """With no count to explain it: which side's time the two ways disagree on."""
    gaps = {
        side: log_ratio(evidence.mean_call_s(side), _call_s(evidence.plain.counted, side))
        for side in SIDES
    }
    side = max(SIDES, key=lambda each: abs(gaps[each]))
    return f"the {side} side's calls take {math.exp(gaps[side]):.2g}× as long in it"


def differences(replicates: Sequence[Replicate]) -> Iterator[str]:
    ref, new = (typical_counts(replicates, side) for side in SIDES)
    call_s = min(_call_s(replicates, side) for side in SIDES)

    def both(name: str) -> tuple[float, float]:
        return ref.get(name, 0), new.get(name, 0)

    def unlike(name: str) -> bool:
        return max(both(name)) > 1.25 * min(both(name))

    def shown(name: str) -> str:
        least = _NEGLIGIBLE_SHARE * max(both(name))
        return " → ".join(_number(count if count > least else 0) for count in both(name))

    for name, (label, cost_s) in _COSTS.items():
        if unlike(name) and cost_s * (max(both(name)) - min(both(name))) > _WORTH_NAMING * call_s:
            yield f"{label}: {shown(name)} a call"
    if unlike("objects") and all(both("objects")):
        yield f"objects that a collection visits: {shown('objects')}"
    if len(set(both("threads"))) > 1:
        yield f"threads: {shown('threads')}"
    if len(set(both("has_children"))) > 1:
        yield f"a child process runs on the {NEW if new.get('has_children') else REF} side"
    if len(set(both("has_timer"))) > 1:
        yield f"a timer signal runs on the {NEW if new.get('has_timer') else REF} side"
    stalled = [statistics.median(stalled_share(r.sides[s]) for r in replicates) for s in SIDES]
    if abs(stalled[0] - stalled[1]) > _STALL_SHARE and not list(_drift(replicates)):
        yield f"time in stalls: {stalled[0]:.0%} → {stalled[1]:.0%}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _call_s(replicates: Sequence[Replicate], side: str) -> float:
    return statistics.median(mean(replicate.sides[side].own_wall) for replicate in replicates)


def _luck(replicates: Sequence[Replicate]) -> Iterator[str]:
    for side in SIDES:
        faults = [replicate.sides[side].counts.get("page_faults", 0) for replicate in replicates]
        cost_s = PAGE_FAULT_S * (max(faults) - min(faults))
        if max(faults) > 2 * min(faults) and cost_s > _STALL_SHARE * _call_s(replicates, side):
            span = f"{_number(min(faults))} to {_number(max(faults))}"
            yield f"page faults vary from process to process on the {side} side: {span} a call"


def _drift(replicates: Sequence[Replicate]) -> Iterator[str]:
    """Only what every process showed, since the machine drifts too."""
    blocks = sum(len(replicate.sides[REF].wall) for replicate in replicates)
    if len(replicates) < 2 or blocks < _BLOCKS_TO_TELL_DRIFT:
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
            yield (
                f"time drifts within a process: over {calls:,} calls, those on the {side} side "
                f"came to take {math.exp(usual):.2g}× as long, so the result depends on how many "
                "are made"
            )


def _crowded(replicates: Sequence[Replicate]) -> bool:
    for side in SIDES:
        counts = typical_counts(replicates, side)
        busy = counts.get("other_threads_s", 0) > _CROWDING_SHARE * _call_s(replicates, side)
        if busy or counts.get("has_children"):
            return True
    return False

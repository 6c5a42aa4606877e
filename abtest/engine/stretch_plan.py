"""How long a run's plain replicates are, and which one a case gets next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from abtest.engine import signs
from abtest.engine.constants import (
    CHEAP_IMPORTS_S,
    FAULT_COUNT_S,
    FEW_CASES,
    FEWEST_CALLS_IN_STRETCH,
    LARGE_CHANGE,
    LATER_STRETCH_S,
    LONGEST_STRETCH_S,
    MOST_PLAIN_REPLICATES,
    SHORTEST_STRETCH_S,
    SINGLE_TURNS_FROM_S,
    SPARE_FOR_IMPORTS_S,
    SPARE_FOR_STRETCHES_S,
    STRETCH_AFTER_SCATTER_S,
    STRETCH_FOR_LARGE_CHANGE_S,
    STRETCHES_IN_BUDGET,
    UNBROKEN_FROM_CHANGE,
)
from abtest.engine.evidence import Evidence, Judgement
from abtest.engine.job import Method
from abtest.engine.plain_evidence import stretch_of
from abtest.engine.stretch import planned_seconds, warm_up_seconds
from abtest.model.case import Case
from abtest.model.records import Stretch
from abtest.stats.stopping import is_change


def with_stretches(
    method: Method,
    asked_s: float | None,
    cases: Sequence[Case],
    lanes: Sequence[str],
    budget_s: float,
    import_s: float,
) -> Method:
    """`lanes` gives each lane's device, and `asked_s` is the user's `--stretch`."""
    lane_counts, case_counts = Counter(lanes), Counter(case.device for case in cases)
    crowd = max(1.0, *(case_counts[device] / count for device, count in lane_counts.items()))
    seconds = 0.0
    if asked_s is not None and not method.search:
        seconds = asked_s
    elif len(cases) <= FEW_CASES and not method.search:
        spare_s = min(SPARE_FOR_STRETCHES_S, budget_s / STRETCHES_IN_BUDGET)
        seconds = round(min(LONGEST_STRETCH_S, spare_s / crowd), 2)
        seconds = seconds if seconds >= SHORTEST_STRETCH_S else 0.0
    affordable_s = SPARE_FOR_IMPORTS_S / crowd if seconds else 0.0
    return replace(
        method,
        stretch_s=seconds,
        stretch_large_changes=asked_s is None and not method.search,
        fresh=import_s <= max(CHEAP_IMPORTS_S, affordable_s),
        fresh_needs_sign=not seconds and import_s > SPARE_FOR_IMPORTS_S / crowd,
        cheap_imports=import_s <= CHEAP_IMPORTS_S,
    )


def next_stretch(
    evidence: Evidence, judgement: Judgement, method: Method, patience: float, threshold: float
) -> Stretch | None:
    """None if the case needs no further plain replicate, or has had all that it may."""
    plain = evidence.plain
    most = method.replicates or MOST_PLAIN_REPLICATES * patience
    if evidence.case.whole_process or plain.given_up or len(plain.replicates) >= most:
        return None
    first_s = _asked_seconds(method, _has_changed_by(judgement.quick, LARGE_CHANGE))
    fresh = method.fresh and (bool(judgement.signs) or not method.fresh_needs_sign)
    unshare = not fresh and not {signs.PAGE_FAULTS, signs.COLLECTIONS}.isdisjoint(judgement.signs)
    # Threads and timers go by the clock, which does not stop while their process does.
    goes_by_the_clock = not {signs.POOL, signs.COMPANY}.isdisjoint(judgement.signs)
    can_spare_pauses = (
        method.stretch_s > 0
        and evidence.case.device == "cpu"
        and _has_changed_by(judgement.quick, UNBROKEN_FROM_CHANGE)
    )
    stretch = Stretch(
        seconds=_seconds(evidence, first_s, judgement),
        fresh=fresh,
        unbroken=plain.pauses_matter or goes_by_the_clock or can_spare_pauses,
        unshare=unshare,
        frozen=not (fresh or first_s or signs.COLLECTIONS in judgement.signs),
        single_turns=_suits_single_turns(evidence),
    )
    is_owed = _sees_more_calls(evidence, first_s) and not plain.replicates
    if is_owed or not judgement.check.wants_more:
        return stretch if is_owed else None
    # In a run with no time to spare, what is left to learn is the luck of more processes.
    wants_processes = judgement.check.size_is_rough or (
        plain.scatter_between_processes and not _length_may_matter(judgement)
    )
    if wants_processes and not (method.stretch_s or plain.uneven):
        return replace(stretch, seconds=_seconds(evidence, 0.0, judgement))
    # Page faults are counted exactly, so it takes few calls to see that temporaries cost none.
    only_faults_in_doubt = judgement.signs == [signs.TEMPORARIES] and not plain.replicates
    if only_faults_in_doubt and evidence.faults_as_expected(threshold):
        return replace(stretch, seconds=FAULT_COUNT_S, counts_only=True)
    return stretch


def first_stretch_s(evidence: Evidence, method: Method, is_large_change: bool) -> float:
    """Of the one that a case is owed with no sign. 0 if there is none."""
    seconds = _asked_seconds(method, is_large_change)
    return seconds if _sees_more_calls(evidence, seconds) and not evidence.case.whole_process else 0


def _asked_seconds(method: Method, is_large_change: bool) -> float:
    if method.stretch_large_changes and is_large_change:
        return max(method.stretch_s, STRETCH_FOR_LARGE_CHANGE_S)
    return method.stretch_s


def _sees_more_calls(evidence: Evidence, seconds: float) -> bool:
    call_s = max(evidence.quick.call_s.values())
    return bool(seconds) and planned_seconds(seconds, call_s) >= FEWEST_CALLS_IN_STRETCH * call_s


def _suits_single_turns(evidence: Evidence) -> bool:
    """Every call then follows a pause, so it must wait for nothing, and pauses must be free."""
    is_long = min(evidence.quick.call_s.values()) >= SINGLE_TURNS_FROM_S
    return is_long and evidence.is_sliced and evidence.plain.pauses_were_checked


def _length_may_matter(judgement: Judgement) -> bool:
    """Plain loops read far from quick turns, so shorter ones may read as neither does."""
    plain, quick = judgement.check.estimate, judgement.quick.estimates["wall"]
    return plain is not None and abs(plain.value - quick.value) > LARGE_CHANGE


def _has_changed_by(quick: Judgement, log_ratio: float) -> bool:
    return is_change(quick.decisions["wall"]) and abs(quick.estimates["wall"].value) > log_ratio


def _seconds(evidence: Evidence, first_s: float, judgement: Judgement) -> float:
    plain, found = evidence.plain, judgement.signs
    if plain.failures:  # An input may have run out.
        return SHORTEST_STRETCH_S
    if plain.uneven:
        return stretch_of(plain.longest[0]).seconds
    if plain.differ_by_luck and signs.POOL not in found:  # A pool takes a while to spread out.
        return SHORTEST_STRETCH_S
    # A cost that a sign foretold, and that every process has shown alike, is a steady one.
    is_steady = bool(found) and not plain.apart_by(LARGE_CHANGE)
    may_be_shorter = bool(plain.counted) and (is_steady or not _length_may_matter(judgement))
    seconds = min(first_s, LATER_STRETCH_S) if may_be_shorter else first_s
    return max(STRETCH_AFTER_SCATTER_S if signs.SCATTER in found else SHORTEST_STRETCH_S, seconds)


def stretch_cost_s(evidence: Evidence, stretch_s: float) -> float:
    """The quick visit stands in for the setup."""
    seconds = planned_seconds(stretch_s, max(evidence.quick.call_s.values()))
    return 2 * (seconds + warm_up_seconds(stretch_s)) + evidence.replicates[-1].cost_s

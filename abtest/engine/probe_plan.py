"""Which of a case's metrics are watched in its next quick replicate, and which are probed."""

from collections.abc import Sequence

from abtest.engine.constants import (
    FEWEST_CALLS_IN_STRETCH,
    FRESH_FOR_FIRST_CALLS_FROM_S,
    LATER_LEAK_PROBE_S,
    LEAK_PROBE_IN_CROWD_S,
    LEAK_PROBE_S,
    MOST_PROBES,
    PATIENCE_FOR_SLOWDOWNS,
)
from abtest.engine.evidence import Evidence
from abtest.engine.job import Method, Probing
from abtest.model.case import Case
from abtest.model.metrics import FIRST_CALL, INSTRUCTIONS, LEAK, WATCHED, Metric
from abtest.model.records import Stretch
from abtest.model.results import Rules
from abtest.stats.constants import REPLICATES_FOR_CHANGE

# Enough for every parent to import torch under Valgrind, and for six probes of a slow call.
_VALGRIND_STARTS_S, _COUNTING_S_A_CASE = 900.0, 120.0


def next_watch(evidence: Evidence, rules: Rules, method: Method) -> frozenset[str]:
    """In a case's first replicate alone. A later one would find its compile caches warm."""
    if not method.watches or evidence.replicates:
        return frozenset()
    built_in = {metric.name for metric in rules.metrics_of(evidence.case) if not metric.code}
    return frozenset(built_in & {metric.name for metric in WATCHED})


def open_metrics(
    evidence: Evidence, rules: Rules, alpha: float, method: Method, patience: float
) -> list[Metric]:
    """Those that want another reading, and may still have one. `alpha` is the case's."""
    wanted = []
    for metric in rules.metrics_of(evidence.case):
        if not (metric.name == method.only_metric if method.only_metric else method.watches):
            continue
        reading = evidence.metric_reading(metric, rules, alpha)
        taken = len(evidence.metrics.counted(metric))
        looks_worse = bool(reading and reading.looks_worse)
        most = MOST_PROBES * max(patience, PATIENCE_FOR_SLOWDOWNS if looks_worse else 1)
        is_open = reading is not None and reading.verdict == "inconclusive"
        is_owed = not taken and _has_time_to_spare_for(metric, evidence, method)
        if (is_open or is_owed) and taken < (method.replicates or most):
            wanted.append(metric)
    return wanted


def _has_time_to_spare_for(metric: Metric, evidence: Evidence, method: Method) -> bool:
    """A watch sees a few milliseconds of calls, in which a slow or a rare leak may not show."""
    if metric.name != LEAK.name or metric.code or evidence.metrics.faults(metric):
        return False
    call_s = max(evidence.quick.call_s.values(), default=0.0)
    return 0 < FEWEST_CALLS_IN_STRETCH * call_s <= method.stretch_s


def next_probe(evidence: Evidence, metrics: Sequence[Metric], method: Method) -> Probing | None:
    """One pair of processes measures all that it can. Instructions need a pair to themselves."""
    due = [metric for metric in metrics if not metric.from_turns]
    counted = next(filter(_needs_valgrind, due), None)
    if not (due := [metric for metric in due if metric is not counted]):
        return _next_count(evidence, counted, method) if counted else None
    first_call = next((m for m in due if m.name == FIRST_CALL.name and not m.code), None)
    fresh = False
    if first_call:
        seen = (*evidence.metrics.watched(first_call), *evidence.metrics.counted(first_call))
        longest_s = max((max(pair.ref, pair.new) for pair in seen), default=0.0)
        fresh = method.fresh or longest_s > FRESH_FOR_FIRST_CALLS_FROM_S
    process = Stretch(
        seconds=0.0,
        fresh=fresh,
        unbroken=True,
        # A fork's first call would otherwise pay for each page that it is first to write to.
        unshare=bool(first_call) and not fresh,
        frozen=not first_call,
        cold_caches=bool(first_call),
    )
    return Probing(tuple(due), process, _leak_seconds(evidence, method))


def _needs_valgrind(metric: Metric) -> bool:
    return metric.name == INSTRUCTIONS.name and not metric.code


def counted_cases(cases: Sequence[Case], rules: Rules) -> list[Case]:
    """Those whose instructions Valgrind is to count."""
    return [case for case in cases if any(map(_needs_valgrind, rules.metrics_of(case)))]


def _next_count(evidence: Evidence, metric: Metric, method: Method) -> Probing:
    """Each case goes through the same parents in the same order, so that a run can be repeated.

    No case uses one twice: a second fork would repeat its luck, and pass for a second opinion.
    Slow imports are slower still under Valgrind, so the parents that a verdict needs are then kept
    for all cases. A new interpreter repeats better, since each fork moves its parent's heap.
    """
    taken = len(evidence.metrics.counted(metric))
    fresh = method.cheap_imports or taken >= REPLICATES_FOR_CHANGE
    process = Stretch(0.0, fresh, unbroken=True, frozen=True, under_valgrind=True)
    return Probing((metric,), process, 0.0, parent=taken)


def counting_allowance_s(cases: Sequence[Case], rules: Rules) -> float:
    """What a default budget gains, since it is made for cases that run at full speed."""
    counted = len(counted_cases(cases, rules))
    return _VALGRIND_STARTS_S + counted * _COUNTING_S_A_CASE if counted else 0.0


def _leak_seconds(evidence: Evidence, method: Method) -> float:
    """Once one long look has shown that growth goes on, the others need only measure its rate."""
    looks = [probe for probe in evidence.metrics.probes if probe.leak_calls]
    if looks and not any(probe.cache_filled for probe in looks):
        return LATER_LEAK_PROBE_S
    return LEAK_PROBE_S if method.stretch_s else LEAK_PROBE_IN_CROWD_S


def probe_cost_s(evidence: Evidence, probing: Probing) -> float:
    """That of the last one like it. Before the first, a quick visit stands in for the setup."""
    names = {metric.name for metric in probing.metrics}
    for probe in reversed(evidence.metrics.probes):
        if any(names & values.keys() for values in probe.sides.values()):
            return probe.cost_s
    return evidence.replicates[0].cost_s if evidence.replicates else LATER_LEAK_PROBE_S

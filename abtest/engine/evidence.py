"""Everything recorded about one case, and what follows from it."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from abtest.engine import signs, slicing
from abtest.engine.constants import (
    ALPHA_SHARES,
    BIAS_FOR_EACH_SHARE_LOST,
    BRIEF_CALL_S,
    CALLS_TO_EXCLUDE_STALLS,
    EXTRA_BIAS_OF_BRIEF_CALLS,
    FIRST_CALL_TYPICAL_WITHIN,
    FIRST_CALLS_ALIKE_WITHIN,
    LONG_CALL_S,
    METRICS_ALPHA_SHARE,
    PARENT_BIAS,
    PROCESSES_FOR_LUCK,
    REPLICATES_READ_FOR_SIGNS,
    SHORT_CALL_S,
    STALLS_WATCHED_BELOW_S,
)
from abtest.engine.metric_evidence import MetricEvidence
from abtest.engine.plain_evidence import PlainCheck, PlainEvidence
from abtest.engine.quick_evidence import QuickEvidence
from abtest.model.case import Case
from abtest.model.metrics import Metric, MetricReading
from abtest.model.reasons import Reason
from abtest.model.records import NEW, REF, SIDES, Failure, Outputs, Probe, Record, Replicate, Skip
from abtest.model.results import Rules
from abtest.report.wording import worded
from abtest.stats.estimate import Estimate, Sample, estimate, observed_parent_bias
from abtest.stats.ratios import log_ratio
from abtest.stats.stopping import Decision, decide, is_change

Biases = Mapping[tuple[str, str], float]
"""Parent bias seen in this run, by device and kind of time."""


@dataclass(frozen=True)
class Judgement:
    decision: Decision
    estimates: Mapping[str, Estimate]
    decisions: Mapping[str, Decision]
    by_quick: "Judgement | None" = None
    check: PlainCheck = field(default_factory=lambda: PlainCheck("quick"))
    signs: Sequence[str] = ()
    withheld: Reason | None = None
    """Why a change that was measured is not called one."""

    @property
    def quick(self) -> "Judgement":
        """What the quick replicates say by themselves."""
        return self.by_quick or self


def assumed_parent_bias(call_s: float) -> float:
    """The usual luck of a parent pair: 2% on brief calls, falling to 0.7%. A run may find more."""
    shortness = math.log(SHORT_CALL_S / min(SHORT_CALL_S, max(BRIEF_CALL_S, call_s)))
    extra = EXTRA_BIAS_OF_BRIEF_CALLS * shortness / math.log(SHORT_CALL_S / BRIEF_CALL_S)
    return PARENT_BIAS + extra


class Evidence:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.replicates: list[Replicate] = []
        """Every quick one."""
        self.quick = QuickEvidence()
        """Once slices have been given up, it holds only the replicates since."""
        self.plain = PlainEvidence()
        self.metrics = MetricEvidence(case)
        self.failures: list[Failure] = []
        self.outputs: list[Outputs] = []
        self.skip: Skip | None = None
        self.goes_first = False
        """The run has reason to expect a change here. It bears on the order alone."""
        self._signs: dict[tuple[int, float], list[str]] = {}
        self._has_scattered = False

    def add(self, record: Record) -> None:
        if isinstance(record, Skip):
            self.skip = record
        elif isinstance(record, Outputs):
            self.outputs.append(record)
        elif isinstance(record, Probe):
            self.metrics.add_probe(record)
        elif isinstance(record, Failure):
            is_the_stretchs = record.in_stretch and not record.confirmed
            (self.plain.failures if is_the_stretchs else self.failures).append(record)
        elif record.stretch:
            self.plain.add(record, self.case.device == "cpu", self._has_scattered)
        else:
            self._add_replicate(record)

    def _add_replicate(self, replicate: Replicate) -> None:
        if self.is_sliced and not slicing.is_sliced(replicate):
            self.quick = QuickEvidence()
        self.replicates.append(replicate)
        self.quick.add(replicate)
        self.metrics.add_replicate(replicate)
        # A run that was stored without counts had no plain loops, and keeps its verdicts.
        if self.case.device == "cpu" and replicate.sides[REF].counts:
            self._has_scattered |= signs.scatters(self.quick)

    @property
    def is_sliced(self) -> bool:
        """Whether its quick replicates are timed in slices. After one that is not, none is."""
        return bool(self.replicates) and slicing.is_sliced(self.replicates[-1])

    @property
    def first_call_is_typical(self) -> bool:
        """Whether a call is a new process, or is long and has shown that it needs no warm-up."""
        if not self.replicates or self.case.whole_process:
            return bool(self.replicates)
        excess = []
        for side in SIDES:
            timings = (replicate.sides[side] for replicate in self.replicates)
            seen = [(t.first_call_s, statistics.median(t.wall)) for t in timings if t.first_call_s]
            if not seen or seen[0][1] <= LONG_CALL_S:
                return False
            # One reading may have been disturbed, so the usual one counts.
            excess.append(statistics.median(log_ratio(call_s, first_s) for first_s, call_s in seen))
        # In slices, each visit checks its first calls against the next.
        are_alike = self.is_sliced or max(excess) - min(excess) < FIRST_CALLS_ALIKE_WITHIN
        return are_alike and max(excess) < math.log(FIRST_CALL_TYPICAL_WITHIN)

    @property
    def failure(self) -> Failure | None:
        return next((failure for failure in self.failures if failure.confirmed), None)

    @property
    def wrong(self) -> Reason | None:
        """How the outputs differed, if they ever did."""
        return next((look.detail for look in self.outputs if look.status == "differ"), None)

    @property
    def kind_of_time(self) -> tuple[str, str]:
        short = min(self.quick.call_s.values()) < SHORT_CALL_S
        kind = "short" if short else "long"
        return self.case.device, kind if self.case.threads == 1 else f"{kind} {self.case.threads}"

    def signs(self, quick: Judgement, threshold: float) -> list[str]:
        """Those that still call for plain replicates."""
        if self.case.whole_process:
            return []  # It takes no shortcuts.
        read = self.replicates[:REPLICATES_READ_FOR_SIGNS]
        if (key := (len(read), threshold)) not in self._signs:
            self._signs[key] = signs.find(self.case, read, threshold)
        found = self._signs[key]
        change = quick.estimates["wall"].value
        if is_change(quick.decisions["wall"]) and signs.may_be_watered_down(
            read, change, threshold
        ):
            found = list(dict.fromkeys([*found, signs.TEMPORARIES]))
        if len(self.plain.probes) >= PROCESSES_FOR_LUCK and self.faults_as_expected(threshold):
            found = [sign for sign in found if sign != signs.TEMPORARIES]
        return [*found, signs.SCATTER] if self._has_scattered else found

    def faults_as_expected(self, threshold: float) -> bool:
        """Whether each plain process so far has faulted as the quick ones do."""
        read = self.replicates[:REPLICATES_READ_FOR_SIGNS]
        plain = (*self.plain.probes, *self.plain.replicates)
        return signs.fault_as_quick_turns_do(plain, read, threshold)

    def note(self, name: str) -> dict[str, str]:
        """What each side's worker said under this name, for the sides that said anything."""
        replicates = (*self.replicates, *self.plain.replicates)
        return {s: t.notes[name] for r in replicates for s, t in r.sides.items() if name in t.notes}

    def metric_reading(self, metric: Metric, rules: Rules, alpha: float) -> MetricReading | None:
        """The verdict so far on one metric. `alpha` is this case's share of the run's."""
        return self.metrics.reading(metric, rules, alpha * METRICS_ALPHA_SHARE)

    def judge(self, rules: Rules, alpha: float, biases: Biases) -> Judgement:
        """The verdict so far. `alpha` is this case's share of the run's."""
        samples, stalls = self.quick.samples(), self.quick.stalls
        threshold = rules.threshold_of(self.case)
        if not samples:
            return Judgement("inconclusive", {}, {})
        if self.metrics.tested:
            alpha *= 1 - METRICS_ALPHA_SHARE
        alpha /= len(samples)
        # Totals and whole processes are as open to a process's luck as plain loops are.
        early = not (stalls or self.case.whole_process)
        is_second_try = stalls or len(self.quick.replicates) < len(self.replicates)
        estimates, decisions = {}, {}
        for clock in samples:
            bias = self._parent_bias(clock, biases)
            estimates[clock] = estimate(samples[clock], bias, trim=not stalls)
            share = ALPHA_SHARES["again" if is_second_try and clock == "wall" else clock]
            decisions[clock] = decide(estimates[clock], threshold, alpha * share, early)
        if stalls and not any(replicate.totals for replicate in self.quick.replicates):
            decisions["wall"] = "inconclusive"
        needed = calls_needed(self.case, rules.min_calls, self.quick.call_s)
        enough_calls = self.quick.calls >= needed
        quick = Judgement(_combined(decisions, enough_calls), estimates, decisions)

        found, bias = self.signs(quick, threshold), self._parent_bias("wall", biases)
        check = self.plain.check(
            estimates["wall"],
            decisions["wall"],
            bool(found),
            threshold,
            alpha * ALPHA_SHARES["plain"],
            bias,
        )
        if check.standing == "quick" and decisions["wall"] == "inconclusive":
            if check.decision != "inconclusive":
                check = replace(check, standing="plain")
            elif signs.SCATTER in found and self.plain.may_yet_settle:
                check = replace(check, standing="unconfirmed")
        if check.is_shown and check.estimate:
            estimates = estimates | {"wall": check.estimate}
        if check.standing != "quick":
            decisions = decisions | {"wall": "inconclusive" if check.is_open else check.decision}
        decision = _combined(decisions, enough_calls)
        if withheld := self._undone_work(decision) or self._crowded_core(decisions, estimates):
            decisions = {c: "inconclusive" if d == decision else d for c, d in decisions.items()}
            decision = "inconclusive"
        return Judgement(decision, estimates, decisions, quick, check, found, withheld)

    def _parent_bias(self, clock: str, biases: Biases) -> float:
        if clock == "device":
            return PARENT_BIAS
        assumed = assumed_parent_bias(min(self.quick.call_s.values()))
        return max(assumed, biases.get(self.kind_of_time, 0))

    def _undone_work(self, decision: Decision) -> Reason | None:
        """Why the side that seems quicker may only have left something undone."""
        if not is_change(decision):
            return None
        undone = self.note("unfinished") | self.note("failed_child")
        quicker = NEW if decision == "improved" else REF
        # If both sides leave work undone, a slowdown in the rest is real all the same.
        if quicker in undone and (quicker == NEW or NEW not in undone):
            return worded("quicker_but_unfinished", side=quicker)
        return None

    def _crowded_core(
        self, decisions: Mapping[str, Decision], estimates: Mapping[str, Estimate]
    ) -> Reason | None:
        """Why a small change by the wall clock may only be how the kernel shares a busy core."""
        if not is_change(decisions["wall"]) or is_change(decisions.get("device", "")):
            return None
        lost = statistics.median(
            max(timing.counts.get("kept_wait_share", 0) for timing in replicate.sides.values())
            for replicate in (*self.replicates, *self.plain.counted)
        )
        if abs(estimates["wall"].value) >= BIAS_FOR_EACH_SHARE_LOST * lost:
            return None
        return worded("busy_core", share=lost)


def _combined(decisions: Mapping[str, Decision], enough_calls: bool) -> Decision:
    """A slowdown by either clock counts, and so does a doubt."""
    worst_first: tuple[Decision, ...] = ("regressed", "inconclusive", "improved", "unchanged")
    worst = next(decision for decision in worst_first if decision in decisions.values())
    return worst if enough_calls or worst == "regressed" else "inconclusive"


def calls_needed(case: Case, min_calls: int | None, call_s: Mapping[str, float]) -> int:
    if min_calls is not None:
        return min_calls
    short = max(call_s.values(), default=0) < STALLS_WATCHED_BELOW_S
    return CALLS_TO_EXCLUDE_STALLS if short and not case.whole_process else 0


def alpha_per_case(rules: Rules, cases: Iterable[Case]) -> float:
    return rules.alpha / max(1, sum(not case.planted for case in cases))


def observed_biases(evidence: Iterable[Evidence]) -> Biases:
    """By the wall clock alone. A device clock's luck comes with each worker's CUDA context.

    All cases in a worker share that luck, so a few lucky workers would pass for biased parents.
    """
    by_kind: dict[tuple[str, str], list[list[Sample]]] = {}
    for case in evidence:
        if len(case.quick.replicates) > len(case.quick.parent_uses) and not case.quick.stalls:
            by_kind.setdefault(case.kind_of_time, []).append(case.quick.samples()["wall"])
    seen = {kind: observed_parent_bias(cases) for kind, cases in by_kind.items()}
    return {kind: bias for kind, bias in seen.items() if bias is not None}


def gather(cases: Iterable[Case], records: Iterable[Record]) -> dict[str, Evidence]:
    evidence = {case.id: Evidence(case) for case in cases}
    for record in records:
        evidence[record.case_id].add(record)
    return evidence


def first_free_parent(evidence: Mapping[str, Evidence]) -> int:
    timed = (r.parent for case in evidence.values() for r in case.replicates)
    probed = (probe.parent for case in evidence.values() for probe in case.metrics.probes)
    return 1 + max((*timed, *probed), default=-1)

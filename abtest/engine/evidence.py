"""Everything recorded about one case, and what follows from it."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from abtest.case import Case
from abtest.records import NEW, REF, SIDES, Failure, Outputs, Record, Replicate, Skip
from abtest.results import Rules
from abtest.stats.estimate import Estimate, Sample, estimate, observed_parent_bias, typical
from abtest.stats.ratios import log_ratio, mean, total_ratio, trimmed_ratio
from abtest.stats.stopping import Decision, decide

SHORT_CALL_S = 50e-6
_BRIEF_CALL_S = 10e-6

CALLS_TO_EXCLUDE_STALLS = 460
"""A stall on one call in a hundred shows in this many calls 99 times in 100."""
_STALLS_WATCHED_BELOW_S = 300e-6  # The promise is 250 µs; a noisy reading must not void it.
_STALL_GAP = 0.1
_NOISY = 0.04
_ALPHA_FOR_STALLS = 0.25

Biases = Mapping[tuple[str, str], float]
"""Parent bias seen in this run, by device and kind of time."""


@dataclass(frozen=True)
class Judgement:
    decision: Decision
    estimates: Mapping[str, Estimate]
    decisions: Mapping[str, Decision]


def assumed_parent_bias(call_s: float) -> float:
    """The usual luck of a parent pair: 2% on brief calls, falling to 0.7%. A run may find more."""
    shortness = math.log(SHORT_CALL_S / min(SHORT_CALL_S, max(_BRIEF_CALL_S, call_s)))
    return 0.007 + 0.013 * shortness / math.log(SHORT_CALL_S / _BRIEF_CALL_S)


class Evidence:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.replicates: list[Replicate] = []
        self.failures: list[Failure] = []
        self.outputs: list[Outputs] = []
        self.skip: Skip | None = None
        self.parent_uses: Counter[int] = Counter()
        self.call_s: dict[str, float] = {}
        """Each side's latest typical time for a call."""
        self.ref_call_s: dict[str, list[float]] = {}
        """For each clock, ref's typical time in each replicate."""
        self._trimmed: dict[str, list[Sample]] = {}
        self._seconds = dict.fromkeys(SIDES, 0.0)
        self.calls = 0

    def add(self, record: Record) -> None:
        if isinstance(record, Skip):
            self.skip = record
        elif isinstance(record, Outputs):
            self.outputs.append(record)
        elif isinstance(record, Failure):
            self.failures.append(record)
        else:
            self._add_replicate(record)

    def _add_replicate(self, replicate: Replicate) -> None:
        self.replicates.append(replicate)
        self.parent_uses[replicate.parent] += 1
        ref, new = replicate.sides[REF], replicate.sides[NEW]
        walls = ref.own_wall, new.own_wall
        for clock, blocks in (("wall", walls), ("device", (ref.device, new.device))):
            if blocks[0]:
                sample = Sample(trimmed_ratio(*blocks), replicate.parent)
                self._trimmed.setdefault(clock, []).append(sample)
        # One weight for both sides, or the machine's drift would pass for a gap between them.
        calls = min(ref.calls, new.calls)
        self.calls += calls
        for side, wall in zip(SIDES, walls, strict=True):
            self.call_s[side] = statistics.median(wall)
            self._seconds[side] += mean(wall) * calls
        self.ref_call_s.setdefault("wall", []).append(self.call_s[REF])
        if ref.device:
            self.ref_call_s.setdefault("device", []).append(statistics.median(ref.device))

    @property
    def failure(self) -> Failure | None:
        return next((failure for failure in self.failures if failure.confirmed), None)

    @property
    def wrong(self) -> str | None:
        """How the outputs differed, if they ever did."""
        return next((each.detail for each in self.outputs if each.status == "differ"), None)

    def mean_call_s(self, side: str) -> float:
        return self._seconds[side] / self.calls

    @property
    def stalls(self) -> bool:
        """Whether the totals tell another story than the typical call does."""
        if not self.replicates:
            return False
        total = log_ratio(self.mean_call_s(REF), self.mean_call_s(NEW))
        return abs(total - typical(self._trimmed["wall"])) > _STALL_GAP

    @property
    def noisy(self) -> bool:
        """Whether its blocks have scattered so much that more of them are worth their time."""
        return any(sample.ratio.variance > _NOISY**2 for sample in self._trimmed.get("wall", ()))

    @property
    def always_noisy(self) -> bool:
        """Whether its blocks scatter by more than its processes do, most of the time."""
        variances = [sample.ratio.variance for sample in self._trimmed.get("wall", ())]
        return statistics.median(variances or [0]) > _NOISY**2

    def samples(self) -> dict[str, list[Sample]]:
        """For each clock. After stalls show, only replicates taken since then count."""
        if not self.stalls:
            return self._trimmed
        totals = [
            Sample(total_ratio(*(r.sides[side].own_wall for side in SIDES)), r.parent)
            for r in self.replicates
            if r.totals
        ]
        return self._trimmed | {"wall": totals} if totals else self._trimmed

    def kind_of_time(self, clock: str) -> tuple[str, str]:
        short = min(self.call_s.values()) < SHORT_CALL_S
        kind = "device" if clock == "device" else "short" if short else "long"
        return self.case.device, kind if self.case.threads == 1 else f"{kind} {self.case.threads}"

    def judge(self, rules: Rules, alpha: float, biases: Biases) -> Judgement:
        """The verdict so far. `alpha` is this case's share of the run's."""
        samples, stalls = self.samples(), self.stalls
        threshold = rules.threshold_of(self.case)
        estimates, decisions = {}, {}
        for clock, own in samples.items():
            call_s = math.inf if clock == "device" else min(self.call_s.values())
            bias = max(assumed_parent_bias(call_s), biases.get(self.kind_of_time(clock), 0))
            estimates[clock] = estimate(own, bias, trim=not stalls)
            share = (
                1.0 if clock == "device" else _ALPHA_FOR_STALLS if stalls else 1 - _ALPHA_FOR_STALLS
            )
            decisions[clock] = decide(estimates[clock], threshold, alpha * share / len(samples))
        if stalls and not any(replicate.totals for replicate in self.replicates):
            decisions["wall"] = "inconclusive"
        decision = _combined(set(decisions.values()))
        if decision != "regressed" and self.calls < calls_needed(rules.min_calls, self.call_s):
            decision = "inconclusive"
        return Judgement(decision, estimates, decisions)


def _combined(decisions: set[Decision]) -> Decision:
    """A slowdown by either clock counts, and so does a doubt."""
    worst_first: tuple[Decision, ...] = ("regressed", "inconclusive", "improved", "unchanged")
    return next((decision for decision in worst_first if decision in decisions), "inconclusive")


def calls_needed(min_calls: int | None, call_s: Mapping[str, float]) -> int:
    if min_calls is not None:
        return min_calls
    short = max(call_s.values(), default=0) < _STALLS_WATCHED_BELOW_S
    return CALLS_TO_EXCLUDE_STALLS if short else 0


def alpha_per_case(rules: Rules, cases: Iterable[Case]) -> float:
    return rules.alpha / max(1, sum(not case.planted for case in cases))


def observed_biases(evidence: Iterable[Evidence]) -> Biases:
    by_kind: dict[tuple[str, str], list[list[Sample]]] = {}
    for case in evidence:
        if len(case.replicates) > len(case.parent_uses) and not case.stalls:
            for clock, samples in case.samples().items():
                by_kind.setdefault(case.kind_of_time(clock), []).append(samples)
    seen = {kind: observed_parent_bias(cases) for kind, cases in by_kind.items()}
    return {kind: bias for kind, bias in seen.items() if bias is not None}


def gather(cases: Iterable[Case], records: Iterable[Record]) -> dict[str, Evidence]:
    evidence = {case.id: Evidence(case) for case in cases}
    for record in records:
        evidence[record.case_id].add(record)
    return evidence


def first_free_parent(evidence: Mapping[str, Evidence]) -> int:
    return 1 + max((p for case in evidence.values() for p in case.parent_uses), default=-1)

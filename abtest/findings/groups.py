"""The cases of one workload, and more like them on request."""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from functools import cached_property

from abtest.findings.features import NUMEL, features_of
from abtest.findings.rules import Features
from abtest.model.case import Case
from abtest.model.results import CaseResult, Rules
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import looks_faster, looks_slower
from abtest.workloads.sampling import Genome
from abtest.workloads.space import Space

Probe = Callable[[Sequence[Case], int], list[CaseResult]]
"""Measures cases afresh, with at most so many replicates. Returns those that it had time for."""

ROUGH, CAREFUL, UNTIL_DECIDED = 4, 8, 32
SLOWER, FASTER = 1, -1
VERDICT_OF = {SLOWER: "regressed", FASTER: "improved"}
_POOL = 700
_AFFORDABLE_CALL_S = 0.02


def estimate_of(result: CaseResult) -> Estimate:
    assert result.reading
    return result.reading.estimate


def ref_s(result: CaseResult) -> float:
    assert result.reading
    return result.reading.ref_s


def shows(result: CaseResult, sign: int, rules: Rules) -> bool | None:
    """Whether it changed that way. None if it is too near the threshold to serve as an example."""
    if result.verdict != "inconclusive":
        return result.verdict == VERDICT_OF[sign]
    estimate, threshold = estimate_of(result), rules.threshold_of(result.case)
    looks_changed = looks_slower if sign == SLOWER else looks_faster
    if looks_changed(estimate, threshold):
        return True
    return False if sign * estimate.value < math.log1p(threshold) / 2 else None


class Group:
    def __init__(self, results: Sequence[CaseResult], space: Space | None, whole: bool) -> None:
        """`whole` says that the workload has no other cases."""
        self.own = list(results)
        self.fresh: list[CaseResult] = []
        self.space, self.whole = space, whole
        self.rng = random.Random(self.own[0].case.id)
        self._features: dict[str, Features] = {}
        self._used = {result.case.id for result in results}

    @property
    def results(self) -> list[CaseResult]:
        return [*self.own, *self.fresh]

    def features(self, case: Case) -> Features:
        if case.id not in self._features:
            self._features[case.id] = features_of(case)
        return self._features[case.id]

    @cached_property
    def drawn(self) -> dict[str, tuple[Case, Genome]]:
        """The run's own cases, and many more."""
        pairs = self.space.drawn(len(self.own) + _POOL) if self.space else ()
        return {case.id: (case, genome) for case, genome in pairs}

    def unused(self) -> list[Case]:
        """In random order. Cases much slower than the changed ones would eat the time."""
        changed = [ref_s(r) for r in self.own if r.verdict in VERDICT_OF.values()]
        limit_s = max(_AFFORDABLE_CALL_S, statistics.median(changed or [0]))
        dear = [self.features(r.case).get(NUMEL) for r in self.own if ref_s(r) > 2 * limit_s]
        cheap = [self.features(r.case).get(NUMEL) for r in self.own if ref_s(r) <= limit_s]
        limit = max(filter(None, cheap), default=math.inf) if any(dear) else math.inf
        cases = [
            case
            for case, _ in self.drawn.values()
            if case.id not in self._used and self.features(case).get(NUMEL, 0) <= limit
        ]
        return self.rng.sample(cases, len(cases))

    def measure(self, cases: Sequence[Case], replicates: int, probe: Probe) -> list[CaseResult]:
        self._used.update(case.id for case in cases)
        results = probe(cases, replicates) if cases else []
        self.fresh += results
        return results

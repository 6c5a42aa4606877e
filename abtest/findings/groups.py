"""The cases of one workload, and more like them on request."""

import copy
import math
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from abtest.findings.features import NUMEL, features_of
from abtest.findings.rules import Features
from abtest.model.case import Case
from abtest.model.metrics import TIME
from abtest.model.results import CaseResult
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import looks_faster, looks_slower
from abtest.workloads.sampling import Genome
from abtest.workloads.space import Space

Probe = Callable[[Sequence[Case], int], list[CaseResult]]
"""Measures cases afresh, with at most so many replicates. Returns those that it had time for.

One that follows a metric returns them as `CaseResult.by` gives them.
"""

ROUGH, CAREFUL, UNTIL_DECIDED = 4, 8, 32
SLOWER, FASTER = 1, -1
"""For a metric: worse and better."""
VERDICT_OF = {SLOWER: "regressed", FASTER: "improved"}
_POOL = 700
_AFFORDABLE_CALL_S = 0.02


def estimate_of(result: CaseResult) -> Estimate:
    assert result.reading
    return result.reading.estimate


def ref_s(result: CaseResult) -> float:
    assert result.reading
    return result.reading.ref_s


def values_of(result: CaseResult) -> tuple[float, float]:
    assert result.reading
    return result.reading.ref_s, result.reading.new_s


def is_changed(result: CaseResult) -> bool:
    """Either way."""
    return result.verdict in VERDICT_OF.values()


def changed_among(results: Sequence[CaseResult], sign: int) -> list[CaseResult]:
    return [result for result in results if result.verdict == VERDICT_OF[sign]]


def shows(result: CaseResult, sign: int) -> bool | None:
    """Whether it changed that way. None if it is too near the threshold to serve as an example."""
    if result.verdict != "inconclusive":
        return result.verdict == VERDICT_OF[sign]
    estimate, threshold = estimate_of(result), result.threshold
    looks_changed = looks_slower if sign == SLOWER else looks_faster
    if looks_changed(estimate, threshold):
        return True
    if sign * estimate.value < math.log1p(threshold) / 2:
        return False
    return None


class Group:
    def __init__(
        self, results: Sequence[CaseResult], space: Space | None, whole: bool, metric: str = TIME
    ) -> None:
        """`whole` says that the workload has no other cases."""
        self.metric = metric
        self.run_results = [result.by(metric) for result in results]
        self._call_s = {result.case.id: ref_s(result) for result in results if result.reading}
        self.fresh: list[CaseResult] = []
        """Of the cases that were drawn after the run, to learn more."""
        self.space, self.whole = space, whole
        self.first_case = self.run_results[0].case
        """All have its workload, mode, device and threads."""
        self.rng = random.Random(self.first_case.id)
        self._features: dict[str, Features] = {}
        self._used = {result.case.id for result in results}
        self._is_explained: Callable[[CaseResult], bool] = lambda result: False

    def apart_from(self, is_explained: Callable[[CaseResult], bool]) -> "Group":
        """The same group, in which a change that another finding explains counts as none."""
        rest = copy.copy(self)
        rest._is_explained = is_explained
        rest.run_results, rest.fresh = rest._unexplained(self.run_results), []
        return rest

    def _unexplained(self, results: Sequence[CaseResult]) -> list[CaseResult]:
        return [replace(r, verdict="unchanged") if self._is_explained(r) else r for r in results]

    @property
    def results(self) -> list[CaseResult]:
        return [*self.run_results, *self.fresh]

    def changed(self, sign: int) -> list[CaseResult]:
        """Among the run's results."""
        return changed_among(self.run_results, sign)

    def call_s(self, result: CaseResult) -> float:
        """On ref. Infinite for a case that was not timed."""
        if self.metric == TIME:
            return ref_s(result)
        return self._call_s.get(result.case.id, math.inf)

    def features(self, case: Case) -> Features:
        if case.id not in self._features:
            self._features[case.id] = features_of(case)
        return self._features[case.id]

    @cached_property
    def drawn(self) -> dict[str, tuple[Case, Genome]]:
        """The run's own cases, and many more."""
        pairs = self.space.drawn(len(self.run_results) + _POOL) if self.space else ()
        return {case.id: (case, genome) for case, genome in pairs}

    def unused(self) -> list[Case]:
        """In random order."""
        limit = self._affordable_numel()
        cases = [
            case
            for case, _ in self.drawn.values()
            if case.id not in self._used and self.features(case).get(NUMEL, 0) <= limit
        ]
        return self.rng.sample(cases, len(cases))

    def _affordable_numel(self) -> float:
        """Cases much slower than the changed ones would eat the time."""
        changed_s = [self.call_s(result) for result in self.run_results if is_changed(result)]
        limit_s = max(_AFFORDABLE_CALL_S, statistics.median(changed_s or [0]))
        sized = [
            (numel, self.call_s(result))
            for result in self.run_results
            if (numel := self.features(result.case).get(NUMEL))
        ]
        if not any(seconds > 2 * limit_s for _, seconds in sized):
            return math.inf
        return max((numel for numel, seconds in sized if seconds <= limit_s), default=math.inf)

    def measure(self, cases: Sequence[Case], replicates: int, probe: Probe) -> list[CaseResult]:
        self._used.update(case.id for case in cases)
        results = self._unexplained(probe(cases, replicates)) if cases else []
        self.fresh += results
        return results

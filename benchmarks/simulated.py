"""Measure cases against a known truth, with the real verdicts and no clock."""

import math
import random
from collections.abc import Callable, Sequence

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.model.case import Case
from abtest.model.records import NEW, REF, Replicate, Timing
from abtest.model.results import CaseResult, Rules
from abtest.options.groups import WorkloadOptions
from abtest.stats.constants import PARENTS
from abtest.workloads.selection import select, spaces_of
from abtest.workloads.space import Space

# About what the VM shows between two builds. A parent's luck is partly shared by all its cases.
_BLOCK, _PROCESS, _PARENT, _SHARED = 0.04, 0.015, 0.004, 0.004


def call_seconds(case: Case) -> float:
    return 2e-6 + 2e-9 * case.params["numel"]


def space_of(op: str | Sequence[str], seed: int, **flags: object) -> Space:
    options = WorkloadOptions.read({"op": op, "seed": seed, **flags})
    return spaces_of(select(options), ["cpu"])[0]


class SimulatedProbe:
    def __init__(self, ratio: Callable[[Case], float], seed: int, rules: Rules) -> None:
        self._ratio, self._seed, self._rules = ratio, seed, rules
        self._rng = random.Random(seed)
        self.cases = 0

    def __call__(self, cases: Sequence[Case], replicates: int) -> list[CaseResult]:
        evidence = gather(cases, ())
        self.cases += len(cases)
        for own in evidence.values():
            for number in range(replicates):
                own.add(self._replicate(own.case, number % PARENTS))
                alpha = self._rules.alpha / len(cases)
                if own.judge(self._rules, alpha, {}).decision != "inconclusive":
                    break
        return list(assess(evidence, self._rules).cases)

    def _replicate(self, case: Case, parent: int) -> Replicate:
        luck = _PARENT * random.Random(f"{self._seed} {parent} {case.id}").gauss()
        luck += _SHARED * random.Random(f"{self._seed} {parent}").gauss()
        luck += self._rng.gauss(0, _PROCESS)
        ref_s = call_seconds(case)
        new = [
            ref_s * self._ratio(case) * math.exp(luck + self._rng.gauss(0, _BLOCK))
            for _ in range(10)
        ]
        sides = {REF: Timing(100, [ref_s] * len(new)), NEW: Timing(100, new)}
        return Replicate(case.id, parent, "", sides, 0.0)

"""Variants of a case against each other, in one environment: what `backends` and `tune` share."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from abtest.bench.interface import Bench
from abtest.engine.assess import assess
from abtest.engine.evidence import Evidence
from abtest.engine.job import Method
from abtest.engine.measure import Budget
from abtest.lanes import cpus
from abtest.model.case import Case
from abtest.model.records import NEW, REF, SIDES
from abtest.model.results import CaseResult
from abtest.run.conclude import rules_of
from abtest.run.plan import RunPlan


@dataclass(frozen=True)
class Entrant:
    result: CaseResult
    wrong: str | None
    """How its outputs differed. Once is enough, since a race need not repeat."""
    missing: str | None
    """Why this environment cannot run it."""
    compile_s: float | None
    """In its first process, before anything was cached."""


def on_one_side(job: RunPlan, side: str) -> RunPlan:
    """With that side's environment and variables on both."""
    options = replace(job.options, test_variance=True, ref_var=job.sides.variables(side))
    environments = dict.fromkeys(SIDES, job.sides.environments[side])
    return replace(job, sides=replace(job.sides, environments=environments, options=options))


def hardware_of(job: RunPlan, case: Case) -> str:
    return job.hardware.gpus[0].model if case.device == "cuda" else cpus.own_cpu_name()


def compete(
    bench: Bench,
    evidence: Sequence[Evidence],
    deadline: float,
    replicates: int,
    search: bool = False,
) -> None:
    method = Method(replicates=replicates, contest=True, search=search)
    if evidence and (left_s := deadline - time.monotonic()) > 0:
        by_id = {each.case.id: each for each in evidence}
        budget = Budget(min(left_s, 1e6), chosen=True)
        bench.measure(by_id, rules_of(bench.job.options), budget, method=method)


def judged(bench: Bench, evidence: Sequence[Evidence]) -> list[Entrant]:
    results = assess({each.case.id: each for each in evidence}, rules_of(bench.job.options)).cases
    return [_entrant(own, result) for own, result in zip(evidence, results, strict=True)]


def _entrant(evidence: Evidence, result: CaseResult) -> Entrant:
    faults = evidence.failure.sides if evidence.failure else {}
    missing = None
    if result.verdict == "skipped":
        missing = result.reason
    elif REF not in faults and NEW in faults and faults[NEW].kind == "unsupported":
        missing = faults[NEW].reason
    if missing:
        missing = missing.removeprefix("NotImplementedError: ").removesuffix(" (in setup)")
    first = evidence.replicates[0].sides[NEW] if evidence.replicates else None
    return Entrant(result, evidence.wrong, missing, first.compile_s if first else None)

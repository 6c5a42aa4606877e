"""Variants of a case against each other, in one environment: what `backends` and `tune` share."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from abtest.bench.interface import Bench
from abtest.bench.measure import measure
from abtest.engine.assess import assess
from abtest.engine.evidence import Evidence
from abtest.engine.job import Method
from abtest.engine.measurement import Budget
from abtest.lanes import cpus
from abtest.model.case import Case
from abtest.model.reasons import Reason
from abtest.model.records import NEW, REF, SIDES
from abtest.model.results import CaseResult, Rules
from abtest.report.wording import fault_reason
from abtest.run.plan import RunPlan

_LONGEST_S = 1e6  # In place of no deadline, which no wait can be given.


@dataclass(frozen=True)
class Entrant:
    result: CaseResult
    wrong: Reason | None
    """How its outputs differed. Once is enough, since a race need not repeat."""
    missing: Reason | None
    """Why this environment cannot run it."""
    compile_s: float | None
    """In its first process, before anything was cached."""


def on_one_side(plan: RunPlan, side: str) -> RunPlan:
    """With that side's environment and variables on both."""
    sides = replace(
        plan.sides,
        environments=dict.fromkeys(SIDES, plan.sides.environments[side]),
        variables=dict.fromkeys(SIDES, plan.sides.variables[side]),
    )
    return replace(plan, sides=sides)


def hardware_of(bench: Bench, case: Case) -> str:
    return bench.setup.hardware.gpus[0].model if case.device == "cuda" else cpus.own_cpu_name()


def compete(
    bench: Bench,
    evidence: Sequence[Evidence],
    rules: Rules,
    deadline: float,
    replicates: int,
    search: bool = False,
) -> None:
    purpose = Method(replicates=replicates, contest=True, search=search)
    if evidence and (left_s := deadline - time.monotonic()) > 0:
        measure(bench, evidence, rules, Budget(min(left_s, _LONGEST_S), chosen=True), purpose)


def judged(evidence: Sequence[Evidence], rules: Rules) -> list[Entrant]:
    results = assess({known.case.id: known for known in evidence}, rules).cases
    return [_entrant(known, result) for known, result in zip(evidence, results, strict=True)]


def _entrant(evidence: Evidence, result: CaseResult) -> Entrant:
    faults = evidence.failure.sides if evidence.failure else {}
    missing = None
    if result.verdict == "skipped":
        missing = result.reason
    elif REF not in faults and NEW in faults and faults[NEW].kind == "unsupported":
        missing = fault_reason(faults[NEW])
    first = evidence.replicates[0].sides[NEW] if evidence.replicates else None
    return Entrant(result, evidence.wrong, missing, first.compile_s if first else None)

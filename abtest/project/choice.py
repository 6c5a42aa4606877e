"""Choose what to measure of a change for which the user has named no workload."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from abtest.environments.laid_over import listed
from abtest.environments.plan import Plan
from abtest.environments.project import Project
from abtest.model.case import Case
from abtest.project.benchmarks import files_of, find_suites
from abtest.project.needs import Needs, needs_of
from abtest.system.listener import Listener

# A larger suite takes over a quarter of an hour, most of it on code that did not change.
_WHOLE_UP_TO_CASES = 200
_KEPT_OF_EACH = 2


@dataclass(frozen=True)
class OwnBenchmarks:
    suites: Sequence[Path]
    needs: Needs


def use_own_benchmarks(plan: Plan, project: Project, listener: Listener) -> OwnBenchmarks | None:
    """Those of the new commit, whose needs are added to `plan`. None if it has none."""
    listener.status("Looking for the project's benchmarks")
    folder = files_of(project, listener)
    if not (suites := find_suites(project, folder)):
        return None
    names = [os.path.relpath(suite, folder) for suite in suites]
    plan.notes.append(f"benchmarks: {listed(names)}, from {project.commit[:12]} for both sides")
    return OwnBenchmarks(suites, add_needs(plan, project, suites, folder))


def add_needs(plan: Plan, project: Project, suites: Sequence[Path], top: Path) -> Needs:
    needs = needs_of(project, suites, top)
    if needs.requirements and plan.creates:
        plan.wish_for(needs.requirements)
        origins = f", by {listed(needs.origins)}" if needs.origins else ""
        plan.notes.append(f"they need: {listed(needs.requirements)}{origins}")
    return needs


def thinned(cases: Sequence[Case], reaching: Collection[str]) -> list[Case]:
    """In a large suite, a benchmark that is far from the change keeps few of its cases."""
    if len(cases) <= _WHOLE_UP_TO_CASES:
        return list(cases)
    sizes = Counter(case.workload for case in cases if case.id not in reaching)
    seen: Counter[str] = Counter()
    kept = []
    for case in cases:
        if case.id not in reaching:
            size, number = sizes[case.workload], seen[case.workload]
            seen[case.workload] += 1
            if number not in {step * size // _KEPT_OF_EACH for step in range(_KEPT_OF_EACH)}:
                continue
        kept.append(case)
    return kept

"""Everything that a run needs before its first process starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abtest.bench.hardware import Hardware
from abtest.bench.setup import Setup, Sides
from abtest.environments.environment import Environment
from abtest.environments.project import Project
from abtest.environments.requirements import looks_like_path
from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.model.results import Rules
from abtest.options.groups import (
    BuildOptions,
    MethodOptions,
    SideOptions,
    VerdictOptions,
    WorkloadOptions,
)
from abtest.options.run import RunOptions
from abtest.options.stored import as_stored
from abtest.workloads.space import Space

# What a run remembers, so that it resumes as it began.
_REMEMBERED = (
    *VerdictOptions.flags(),
    *MethodOptions.flags(),
    *WorkloadOptions.flags(),
    *("test_variance", "ref_var", "new_var"),
    *("num_gpus", "max_memory", "gpu_lockdown"),
    *("columns", "findings", "label"),
)


@dataclass(frozen=True)
class RunPlan:
    options: RunOptions
    sides: Sides
    hardware: Hardware
    cases: Sequence[Case]
    spaces: Sequence[Space] | None = None
    """Where more such cases can be drawn. None if the cases were picked one by one."""
    warnings: Sequence[str] = ()
    commits: Mapping[str, str] | None = None
    """What each side should be, if it is a PR's."""
    reaching: frozenset[str] = frozenset()
    """The ids of the cases that seem to reach the changed code."""
    projects: Mapping[str, Project] = field(default_factory=dict)
    """Each side's commit, where both are known."""
    only_metric: str | None = None
    """For one step of a search, which measures only what it follows."""
    default_budget_s: float | None = None
    """In place of the usual one, if no `--budget` is given."""

    @property
    def rules(self) -> Rules:
        return rules_of(self.options.verdicts)

    @property
    def setup(self) -> Setup:
        options = self.options
        weighs_memory = "memory" in options.control.columns
        return Setup(
            self.sides, self.hardware, self.cases, options.placement, options.method, weighs_memory
        )

    def remembered(self) -> dict[str, Any]:
        paths = [str(path) for path in self.sides.paths]
        kept = self.options.values(_REMEMBERED) | _from_anywhere(self.options.building)
        return as_stored(kept) | {"path": paths}


def _from_anywhere(building: BuildOptions) -> dict[str, Any]:
    """For a later run that makes other environments, perhaps from another folder."""
    places = {
        "repo": building.repo,
        "ref_index": building.ref_index,
        "new_index": building.new_index,
        # A table is the config file's, which is read again.
        "recipe": building.recipe if isinstance(building.recipe, str) else None,
    }
    extras = (_absolute(spec) if looks_like_path(spec) else spec for spec in building.with_)
    kept = {name: _absolute(place) for name, place in places.items() if place}
    return kept | {"with_": tuple(extras), "python": building.python}


def _absolute(place: str) -> str:
    return os.path.abspath(place) if os.path.exists(place) else place


def rules_of(verdicts: VerdictOptions) -> Rules:
    return Rules(**vars(verdicts))


def sides_of(
    environments: Mapping[str, Environment],
    asked: SideOptions,
    paths: Sequence[Path],
    working_folder: Path,
) -> Sides:
    """In a self-test, ref's variables are on both sides."""
    variables = {REF: asked.ref_var, NEW: asked.ref_var if asked.test_variance else asked.new_var}
    return Sides(environments, variables, paths, working_folder)

"""A night's comparisons, each an ordinary run, and the folders that they leave."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from abtest.bisection.following import judging_only
from abtest.commands.nightly.environments import NightEnvironments
from abtest.commands.nightly.places import runs_folder
from abtest.commands.nightly.state import Regression, State, Version
from abtest.environments.commands import Unreachable
from abtest.errors import EnvironmentNotMade
from abtest.model.case import Case
from abtest.model.metrics import TIME
from abtest.model.records import NEW, REF
from abtest.model.results import CaseResult, Result
from abtest.options.run import RunOptions
from abtest.run.comparison import finished, run_planned
from abtest.run.plan import RunPlan, rules_of
from abtest.run.planning import plan_run
from abtest.store.run_folder import MANIFEST, RunFolder
from abtest.system.listener import Listener, Step
from abtest.workloads.matching import matcher

_SEEDS_APART = 1_000_003


class Broken(Exception):
    """Tonight's version cannot be built or installed."""


class NightRuns:
    def __init__(
        self,
        options: RunOptions,
        explore: float,
        state: State,
        tonight: Version,
        listener: Listener,
    ) -> None:
        self._explore, self._tonight, self._listener = explore, tonight, listener
        self.options = options.without(["out"])
        self.folder = runs_folder(options.control.out, state) / f"night-{tonight.night:05}"
        self.core: list[Case] = []
        self.unavailable: dict[Version, str] = {}
        self.decisive: set[Version] = set()
        """The versions that were wanted for something that bears on the exit code."""
        self._environments = NightEnvironments(state, listener)
        self._done: list[tuple[Version, Version, Result]] = []
        self._count = 0

    def clear(self) -> None:
        """Of what a try that was cut short has left."""
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def latest(self) -> Path | None:
        """The folder of its latest run."""
        return self._done[-1][2].folder

    def whole(self, old: Version, name: str) -> Result | None:
        """The core and tonight's new cases. None if `old` cannot be had."""
        self.decisive.add(old)
        if not (plan := self._plan(old, self._tonight, name, self.options)):
            return None
        self.core = list({case.id: case for case in (*self.core, *plan.cases)}.values())
        explored = _explored(plan, self._explore, self._tonight.night)
        cases = list({case.id: case for case in (*plan.cases, *explored)}.values())
        return self._run(replace(plan, cases=cases), old, self._tonight)

    def again(
        self, old: Version, new: Version, cases: Sequence[Case], metric: str | None
    ) -> Sequence[CaseResult]:
        """With a `metric`, which may be time, nothing else is measured."""
        self._count += 1
        while (self.folder / f"again-{self._count}").exists():  # An earlier night's.
            self._count += 1
        if not metric or metric == TIME or rules_of(self.options.verdicts).fails_on(metric):
            self.decisive |= {old, new}
        options = self.options.changed(findings=False)
        try:
            plan = self._plan(old, new, f"again-{self._count}", options)
        except Broken as error:  # It was built a moment ago, so it is the pair that fails.
            plan, self.unavailable[old] = None, str(error)
        if not plan:
            return ()
        usable = [case for case in cases if case.device in plan.hardware.devices]
        # An untimed case shows that it fails only when its own numbers are read.
        if metric and (metric != TIME or all(case.timed for case in usable)):
            plan = replace(plan, options=judging_only(plan.options, metric), only_metric=metric)
        return self._run(replace(plan, cases=usable, spaces=None), old, new).cases if usable else ()

    def _plan(self, old: Version, new: Version, name: str, options: RunOptions) -> RunPlan | None:
        if self.unavailable.keys() & {old, new}:
            return None
        pair, environments = {REF: old, NEW: new}, self._environments
        try:
            for_pair = environments.options_for(pair, options).changed(out=self.folder / name)
            plan = plan_run(for_pair, self._step(old, new))
        except Unreachable:
            raise  # No version is to blame, so none may be marked as broken.
        except EnvironmentNotMade as error:
            blamed = environments.to_blame(error, pair, options)
            if blamed.spec == self._tonight.spec:
                raise Broken(str(error)) from error
            if not environments.fall_back(blamed):
                self.unavailable[blamed] = str(error)
            return self._plan(old, new, name, options)
        assert plan
        for side, version in pair.items():
            environments.claim(version.spec, plan.sides.environments[side].prefix)
        return plan

    def _step(self, old: Version, new: Version) -> Listener:
        return Step(self._listener, f"Comparing {old.name} with {new.name}")

    def _run(self, plan: RunPlan, old: Version, new: Version) -> Result:
        self._done.append((old, new, result := finished(run_planned(plan, self._step(old, new)))))
        return result

    def can_build(self, regression: Regression) -> bool:
        """Both of its ends, and so perhaps what lies between."""
        return not any(map(self._environments.stands_in, (regression.good, regression.bad)))

    def that_showed(self, regression: Regression) -> Path:
        """The folder of the run that confirmed it."""
        ends, first = (regression.good, regression.bad), regression.cases[0].id
        runs = [run for old, new, run in self._done if (old, new) == ends]
        folder = [
            run.folder
            for run in runs
            if any(c.case.id == first and regression.metric in c.regressed_in for c in run.cases)
        ][-1]
        assert folder
        return folder

    def claim_steps(self, folder: Path) -> None:
        """The environments of a bisection."""
        for manifest in folder.glob(f"steps/*/{MANIFEST}"):
            for about in RunFolder(manifest.parent).manifest().environments.values():
                self._environments.claim(about["name"], Path(about["prefix"]))


def _explored(plan: RunPlan, share: float, night: int) -> Iterator[Case]:
    """For each space that the core only samples, cases from this night's own seed."""
    keep = (
        matcher(plan.options.workloads.keyword)
        if plan.options.workloads.keyword
        else lambda case: True
    )
    for space in plan.spaces or () if share else ():
        if space.workload.params and not space.runs_in_full:
            count = math.ceil(len(space.cases()) * share / (1 - share))
            seed = space.draw.seed + _SEEDS_APART * night
            drawn = replace(space, draw=replace(space.draw, seed=seed)).drawn(count)
            yield from filter(keep, (case for case, _ in drawn))


def prune(state: State, out: Path | None, keep_nights: int) -> None:
    """The environments that no later night needs, and old run folders."""
    NightEnvironments(state, Listener()).prune()
    kept = {f"night-{regression.night:05}" for regression in state.with_status("open")}
    folders = sorted(runs_folder(out, state).glob("night-[0-9][0-9][0-9][0-9][0-9]"))
    for folder in folders[:-keep_nights]:
        if folder.name not in kept:
            shutil.rmtree(folder, ignore_errors=True)

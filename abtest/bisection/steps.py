"""The comparisons of a bisection. Each is a run, so a finished one is read, not repeated."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from abtest.bisection.ends import (
    is_complete,
    leads,
    metrics_in,
    open_leads,
    spread_of,
    unread_metrics,
)
from abtest.bisection.folder import BisectionFolder
from abtest.bisection.following import Results, has_run, judging_only, worth_following
from abtest.bisection.lineage import parents_of, side_branch
from abtest.bisection.results import Culprit
from abtest.bisection.search import Bisection, Unusable
from abtest.environments import managed
from abtest.environments.commands import Unreachable
from abtest.environments.git import Repository
from abtest.errors import AbtestError, BuildError, EnvironmentNotMade
from abtest.model.metrics import TIME
from abtest.model.records import NEW
from abtest.model.results import Result
from abtest.options.groups import DRAWING_OPTIONS
from abtest.options.run import RunOptions
from abtest.report.formats import clipped
from abtest.run.comparison import finished, run
from abtest.run.conclude import stored_result
from abtest.run.earlier import with_run_defaults
from abtest.run.plan import rules_of
from abtest.store import run_folder
from abtest.system.listener import Listener, Step
from abtest.workloads.side_code import check_same_code

_EXTRA_SITTINGS = 2
_ENDS = ("ends",)
_NOT_FOR_STEPS = ("out", "resume", "ref", "new", "pr", "test_variance")
_KEPT_FOR_SITTINGS = ("cpus", "gpus", "ray", "ref_var", "new_var")
_SITTING_S_A_CASE = 60.0

_LONGEST_NAME = 70


def short_name(version: str, repository: Repository | None) -> str:
    if repository:
        return version[:10]
    # `--from` names an environment that abtest made by its folder, which says nothing of it.
    record = managed.read_record(Path(version)) if Path(version).is_absolute() else None
    return clipped(record.source, _LONGEST_NAME) if record else version


class Steps:
    def __init__(
        self,
        envs: Sequence[str],
        options: RunOptions,
        folder: BisectionFolder,
        repository: Repository | None,
        listener: Listener,
    ) -> None:
        self._folder, self._repository, self._listener = folder, repository, listener
        self._specs = dict(zip(folder.versions, envs, strict=False))
        self._follows_earlier_cases = not options.given & {*DRAWING_OPTIONS, "case"}
        asked, options = options, with_run_defaults(options)
        self.searched = len(folder.versions)
        """How many versions, or packages, there are to choose from."""
        # Only the version may differ between the sides.
        variables = {**options.sides.ref_var, **options.sides.new_var}
        # An earlier run's index is for commits to be built with. `--envs` may exist already.
        building = options.building if repository else asked.building
        indexes = {"ref_index": building.ref_index, "new_index": building.new_index}
        if not folder.options.get("packages"):
            indexes = dict.fromkeys(indexes, building.new_index or building.ref_index)
        self._options = options.without(_NOT_FOR_STEPS).changed(
            ref_var=variables,
            new_var=variables,
            **indexes,
            findings=False,
            check=False,
        )
        self.rules = rules_of(self._options.verdicts)
        self.comparisons, self.ends_complete = 0, True
        self.unmeasured: dict[str, str] = {}
        self._unbuilt: dict[str, str] = {}
        """So that a build fails once, and not once for each metric."""
        self._skipped: dict[str, dict[str, str]] = {}
        """By metric, since a version that cannot give one may still give another."""

    def search(self, only: str | None) -> Iterator[Culprit]:
        """Each metric that got worse has a search of its own, which measures nothing else."""
        ends = self._compare_ends(only)
        self.ends_complete = is_complete(ends, self.rules)
        self.unmeasured = {} if only else unread_metrics(ends, self.rules)
        self._options = self._options.without(DRAWING_OPTIONS).changed(from_=ends.folder)
        self._begin(ends)
        for metric, followed in leads(ends, self.rules, only).items():
            yield from self._within(self._folder.versions, followed, metric)

    def _begin(self, ends: Result) -> None:
        """For a search whose versions are known only once its ends exist."""

    @contextlib.contextmanager
    def _spec_of(self, version: str) -> Iterator[str]:
        """It can be measured meanwhile."""
        yield self._specs.get(version) or f"git:{version}"

    def _shown(self, version: str) -> str:
        return short_name(version, self._repository)

    def _compare_ends(self, only: str | None) -> Result:
        versions, options = self._folder.versions, self._options
        if options.control.from_ and self._follows_earlier_cases:
            options = _following(options, options.control.from_)
        try:
            ends = self._measure(versions[0], versions[-1], options, only, _ENDS)
        except Unreachable:
            raise
        except EnvironmentNotMade as error:
            raise AbtestError(f"Both ends must build. {error}") from error
        check_same_code((each.case for each in ends.cases), "bisect")  # Those of an earlier run.
        if not any(map(has_run, ends.cases)):
            reason = next((case.reason for case in ends.cases if case.reason), "")
            raise AbtestError(
                f"No case runs on both ends, so there is nothing to compare: {reason}"
            )
        return ends

    def _within(self, line: Sequence[str], ends: Results, metric: str) -> Iterator[Culprit]:
        skipped = self._skipped.setdefault(metric, {})
        bisection = Bisection(partial(self._compare, metric), metric, skipped)
        try:
            for step in bisection.search(line, ends):
                inner = list(self._in_merged_branch(step))
                yield from inner or [step]
        finally:
            self._folder.skipped |= skipped

    def _in_merged_branch(self, step: Culprit) -> Iterator[Culprit]:
        """A merge is the culprit itself only if the branch that it merged is no worse."""
        repository = self._repository
        if not repository or step.kind != "culprit" or len(step.candidates) > 1:
            return
        ids = [result.case.id for result in step.cases]
        for tip in (p for p in parents_of(repository, step.commit) if p != step.parent):
            if len(line := side_branch(repository, step.parent, tip)) > 1:
                try:
                    ends = self._compare(step.metric, line[0], line[-1], ids)
                except Unusable:
                    continue
                inside = self._within(line, ends, step.metric)
                yield from (inner for inner in inside if inner.kind == "culprit")

    def _compare(
        self, metric: str, old: str, new: str, case_ids: Sequence[str], confirming: bool = False
    ) -> Results:
        if new in self._unbuilt:
            raise Unusable(self._unbuilt[new])
        options = judging_only(self._options, metric).changed(case=tuple(case_ids))
        if confirming and metric == TIME:
            options = options.changed(findings=True)  # For the functions to blame.
        purpose: tuple[object, ...] = (sorted(case_ids), confirming)
        if metric != TIME:  # Stored bisections name time's steps without it.
            purpose += (metric,)
        try:
            cases = self._measure(old, new, options, metric, purpose).cases
        except Unreachable:
            raise  # To pass over the commit could leave the culprit out.
        except EnvironmentNotMade as error:
            if isinstance(error, BuildError) and error.side == NEW:
                self._unbuilt[new] = str(error)
            raise Unusable(str(error)) from error
        for judged in (case.by(metric) for case in cases):
            if judged.verdict in ("failed", "skipped"):
                raise Unusable(f"{judged.case.workload}: {judged.reason}")
        return cases

    def _measure(
        self, old: str, new: str, options: RunOptions, only: str | None, purpose: Sequence[object]
    ) -> Result:
        self._folder.save()
        about = "" if only in (None, TIME) else f" for {only}"
        listener = Step(
            self._listener, f"Comparing {self._shown(old)} with {self._shown(new)}{about}"
        )
        path = self._folder.step(old, new, *purpose)
        with self._spec_of(old) as ref, self._spec_of(new) as other:
            asked = options.changed(ref=ref, new=other, out=path)
            result = self._settled(asked, path, only, purpose == _ENDS, listener)
        self.comparisons += 1
        return result

    def _settled(
        self, options: RunOptions, path: Path, only: str | None, is_ends: bool, listener: Listener
    ) -> Result:
        has_begun = (path / run_folder.MANIFEST).exists()
        if has_begun and not run_folder.RunFolder(path).ending().stopped:
            result = stored_result(path)
            sittings = 1 + _EXTRA_SITTINGS if _cut_short(path) else 0
        else:
            shutil.rmtree(path, ignore_errors=True)
            result = finished(run(options, listener, only))
            sittings = _EXTRA_SITTINGS
        for _ in range(sittings):
            unclear = open_leads(result, only)
            # Many cases at the two ends may stay open, once there are some to follow.
            if not unclear or (is_ends and result.exit_code == 1 and not _cut_short(path)):
                break
            budget = options.control.budget or _SITTING_S_A_CASE * len(unclear)
            kept = options.values(_KEPT_FOR_SITTINGS)
            again = RunOptions().changed(resume=path, budget=budget, **kept)
            result = finished(run(again, listener, only))
        return result


def _cut_short(path: Path) -> bool:
    return run_folder.RunFolder(path).ending().interrupted


def _following(options: RunOptions, earlier_run: Path) -> RunOptions:
    """With the cases that got worse there, and asking for the metrics in which they did."""
    earlier = stored_result(earlier_run).cases
    changed = {metric: worth_following(earlier, metric) for metric in metrics_in(earlier)}
    ids = [result.case.id for results in changed.values() for result in spread_of(results)]
    if not ids:
        raise AbtestError(f"Nothing regressed in {earlier_run}, so there is nothing to follow.")
    worse = (metric for metric, results in changed.items() if results and metric != TIME)
    asked = dict.fromkeys([*options.verdicts.metric, *worse])
    return options.without(DRAWING_OPTIONS).changed(
        case=tuple(dict.fromkeys(ids)), metric=tuple(asked)
    )

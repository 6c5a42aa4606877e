"""The comparisons of a bisection. Each is a run, so a finished one is read, not repeated."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from abtest.bisection.folder import BisectionFolder
from abtest.bisection.lineage import parents_of, side_branch
from abtest.bisection.results import Culprit
from abtest.bisection.search import Bisection, Unusable
from abtest.environments.git import Repository
from abtest.errors import AbtestError, EnvironmentNotMade
from abtest.model.ranking import suspects, worth_following
from abtest.model.results import CaseResult, Result
from abtest.options.groups import DRAWING_OPTIONS
from abtest.options.run import RunOptions
from abtest.run.comparison import finished, run
from abtest.run.conclude import stored_result
from abtest.run.earlier import with_run_defaults
from abtest.run.plan import rules_of
from abtest.store import run_folder
from abtest.system.listener import Listener, Step

_EXTRA_SITTINGS = 2
_FOLLOWED_A_WORKLOAD, _FOLLOWED = 3, 16
_NOT_FOR_STEPS = ("out", "resume", "ref", "new", "pr", "test_variance")
_KEPT_FOR_SITTINGS = ("cpus", "gpus", "ray", "ref_var", "new_var")
_SITTING_S_A_CASE = 60.0


def short_name(version: str, repository: Repository | None) -> str:
    return version[:10] if repository else version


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
        options = with_run_defaults(options)
        # Only the version may differ between the sides.
        variables = {**options.sides.ref_var, **options.sides.new_var}
        index = options.building.new_index or options.building.ref_index
        self._options = options.without(_NOT_FOR_STEPS).changed(
            ref_var=variables,
            new_var=variables,
            ref_index=index,
            new_index=index,
            findings=False,
            check=False,
        )
        self.comparisons, self.ends_complete = 0, True

    def search(self) -> Iterator[Culprit]:
        versions, options = self._folder.versions, self._options
        if options.control.from_ and self._follows_earlier_cases:
            earlier = stored_result(options.control.from_).cases
            if not (ids := _followed(worth_following(earlier))):
                raise AbtestError(
                    f"Nothing regressed in {options.control.from_}, so there is nothing to follow."
                )
            options = options.without(DRAWING_OPTIONS).changed(case=ids)
        try:
            ends = self._measure(versions[0], versions[-1], options, "ends")
        except EnvironmentNotMade as error:
            raise AbtestError(f"Both ends must build. {error}") from error
        if not any(case.reading for case in ends.cases):
            reason = next((case.reason for case in ends.cases if case.reason), "")
            raise AbtestError(
                f"No case runs on both ends, so there is nothing to compare: {reason}"
            )
        ids = _followed(worth_following(ends.counted) or suspects(ends.counted, ends.rules))
        all_timed = all(case.reading or case.verdict == "skipped" for case in ends.cases)
        self.ends_complete = all_timed and all(c.case.id in ids for c in ends.looking_slower)
        self._options = self._options.without(DRAWING_OPTIONS).changed(from_=ends.folder)
        yield from self._within(versions, [case for case in ends.cases if case.case.id in ids])

    def _within(self, line: Sequence[str], ends: Sequence[CaseResult]) -> Iterator[Culprit]:
        bisection = Bisection(self._compare, rules_of(self._options.verdicts), self._folder.skipped)
        for step in bisection.search(line, ends):
            inner = list(self._in_merged_branch(step))
            yield from inner or [step]

    def _in_merged_branch(self, step: Culprit) -> Iterator[Culprit]:
        """A merge is the culprit itself only if the branch that it merged is not slow."""
        repository = self._repository
        if not repository or step.kind != "culprit" or len(step.candidates) > 1:
            return
        for tip in (p for p in parents_of(repository, step.commit) if p != step.parent):
            if len(line := side_branch(repository, step.parent, tip)) > 1:
                try:
                    ends = self._compare(line[0], line[-1], [r.case.id for r in step.cases])
                except Unusable:
                    continue
                yield from (inner for inner in self._within(line, ends) if inner.kind == "culprit")

    def _compare(
        self, old: str, new: str, case_ids: Sequence[str], confirming: bool = False
    ) -> Sequence[CaseResult]:
        options = self._options.changed(case=tuple(case_ids))
        try:
            cases = self._measure(old, new, options, sorted(case_ids), confirming).cases
        except EnvironmentNotMade as error:
            raise Unusable(str(error)) from error
        if failed := next((c for c in cases if c.verdict in ("failed", "skipped")), None):
            raise Unusable(f"{failed.case.workload}: {failed.reason}")
        return cases

    def _measure(self, old: str, new: str, options: RunOptions, *purpose: object) -> Result:
        self._folder.save()
        path = self._folder.step(old, new, *purpose)
        names = (short_name(version, self._repository) for version in (old, new))
        listener = Step(self._listener, f"Comparing {' with '.join(names)}")
        has_begun = (path / run_folder.MANIFEST).exists()
        if has_begun and not run_folder.RunFolder(path).ending().stopped:
            result = stored_result(path)
            sittings = 1 + _EXTRA_SITTINGS if _cut_short(path) else 0
        else:
            shutil.rmtree(path, ignore_errors=True)
            ref, new = (self._specs.get(version) or f"git:{version}" for version in (old, new))
            result = finished(run(options.changed(ref=ref, new=new, out=path), listener))
            sittings = _EXTRA_SITTINGS
        for _ in range(sittings):
            unclear = [
                r for r in suspects(result.cases, result.rules) if r.verdict == "inconclusive"
            ]
            # Many cases at the two ends may stay open, once there are some to follow.
            if not unclear or (
                purpose == ("ends",) and result.exit_code == 1 and not _cut_short(path)
            ):
                break
            budget = options.control.budget or _SITTING_S_A_CASE * len(unclear)
            kept = options.values(_KEPT_FOR_SITTINGS)
            again = RunOptions().changed(resume=path, budget=budget, **kept)
            result = finished(run(again, listener))
        self.comparisons += 1
        return result


def _cut_short(path: Path) -> bool:
    return run_folder.RunFolder(path).ending().interrupted


def _followed(changed: Sequence[CaseResult]) -> tuple[str, ...]:
    """From each workload's slowest case to its least slow: they may have different culprits."""
    by_workload: dict[str, list[CaseResult]] = {}
    for result in changed:
        by_workload.setdefault(result.case.workload, []).append(result)
    picks = [(cases[0], cases[-1], cases[len(cases) // 2]) for cases in by_workload.values()]
    ids = (three[turn].case.id for turn in range(_FOLLOWED_A_WORKLOAD) for three in picks)
    return tuple(dict.fromkeys(ids))[: max(_FOLLOWED, len(picks))]

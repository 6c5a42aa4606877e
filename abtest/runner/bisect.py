"""`bisect`: each step is a run of its own, so a finished one is read instead of repeated."""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.culprits import Bisected, Culprit
from abtest.environments.git import Repository
from abtest.environments.lineage import line_between, parents_of, side_branch
from abtest.errors import AbtestError, EnvironmentNotMade
from abtest.files import write_whole
from abtest.home import home
from abtest.listener import Listener
from abtest.options import BISECT_GROUP, FLAGS, Options, as_stored, flag_of
from abtest.privacy import without_credentials
from abtest.report import exports
from abtest.results import CaseResult, Result
from abtest.runner.conclude import stored_result
from abtest.runner.earlier import names_workloads, with_run_defaults, with_secrets
from abtest.runner.job import MAY_CHANGE_ON_RESUME
from abtest.runner.run import run
from abtest.search.bisect import Bisection, Unusable, suspects
from abtest.store import run_folder
from abtest.store.bisection_folder import JSON, STATE, BisectionFolder
from abtest.workloads.selection import DRAWING_OPTIONS

_EXTRA_SITTINGS = 2
_FOLLOWED_A_WORKLOAD, _FOLLOWED = 3, 16
_NOT_FOR_STEPS = {
    *(name for name, spec in FLAGS.items() if spec.metadata["group"] == BISECT_GROUP),
    *("json", "csv", "out", "resume", "ref", "new", "pr", "test_variance"),
}


def bisect(given: Options, listener: Listener) -> Bisected | None:
    """None after a dry run."""
    exports.check_targets(given)
    options, folder = _resumed(given) if given.resume else _begun(given, listener)
    repository = None if options.envs else Repository(options.repo, listener)
    if options.dry_run:
        ends = " to ".join(_short(folder.versions[end], repository) for end in (0, -1))
        pairs = 2 * (len(folder.versions) - 2).bit_length() + 2
        listener.say(f"{len(folder.versions)} versions, from {ends}")
        listener.say(f"about {pairs} comparisons for one culprit")
        return None
    folder.save()
    steps, found, interrupted = _Steps(options, folder, repository, listener), [], False
    with run_folder.held(folder.path):
        try:
            for culprit in steps.search():
                found.append(culprit)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            folder.save()
    named = {name for step in found for name in (step.parent, *step.candidates)} | {*folder.skipped}
    result = Bisected(
        found,
        {name: repository.subject(name) for name in named} if repository else {},
        folder.skipped,
        len(folder.versions),
        steps.comparisons,
        folder.path,
        steps.ends_complete,
        interrupted,
    )
    write_whole(folder.path / JSON, result.as_text())
    return result


def _begun(options: Options, listener: Listener) -> tuple[Options, BisectionFolder]:
    if options.envs and (options.good or options.bad):
        raise AbtestError("Give either --good and --bad, or --envs.")
    if options.envs:
        versions = [without_credentials(name) for name in options.envs]
    elif options.good and options.bad:
        versions = line_between(Repository(options.repo, listener), options.good, options.bad)
    else:
        raise AbtestError("Say what to bisect: --good REV --bad REV, or --envs A B C.")
    if len(versions) < 2:
        raise AbtestError("There must be at least two versions, the good one first.")
    if options.out and (options.out / STATE).exists():
        raise AbtestError(f"{options.out} holds a bisection: continue it with --resume.")
    run_folder.check_usable(options.out)
    stored = as_stored(options, options.given - {"out", "json", "csv", "quiet"})
    if not options.envs:
        stored["repo"] = Repository(options.repo, listener).shown
    path = (options.out or home() / "bisections" / run_folder.new_name()).absolute()
    return options, BisectionFolder(path, stored | {"working_folder": os.getcwd()}, versions)


def _resumed(given: Options) -> tuple[Options, BisectionFolder]:
    assert given.resume
    folder = BisectionFolder.open(given.resume)
    # Addresses may be given again, since their credentials are not stored.
    may_change = MAY_CHANGE_ON_RESUME - {"threshold", "alpha"} | {"repo", "ref_index", "new_index"}
    if fixed := sorted(given.given - may_change):
        raise AbtestError(
            f"A bisection keeps its settings, so --resume takes no {flag_of(fixed[0])}."
        )
    stored = dict(folder.options)
    if os.path.realpath(began_in := stored.pop("working_folder")) != os.path.realpath("."):
        raise AbtestError(
            f"Resume it from where it began, since paths count from there: {began_in}"
        )
    changed = {name: getattr(given, name) for name in given.given}
    for name in {"ref_var", "new_var"} & stored.keys():
        changed[name] = with_secrets(name, stored[name], getattr(given, name))
    options = Options.read(stored)
    return replace(options, **changed, given=options.given | given.given), folder


def _short(version: str, repository: Repository | None) -> str:
    return version[:10] if repository else version


class _Quiet(Listener):
    """A step's plan and warnings would bury the search."""

    def __init__(self, listener: Listener, step: str) -> None:
        self._listener, self._step = listener, step

    def status(self, text: str) -> None:
        self._listener.status(f"{self._step}\n{' '.join(text.split())}")


class _Steps:
    def __init__(
        self,
        options: Options,
        folder: BisectionFolder,
        repository: Repository | None,
        listener: Listener,
    ) -> None:
        self._folder, self._repository, self._listener = folder, repository, listener
        self._specs = dict(zip(folder.versions, options.envs, strict=False))
        self._own_cases = bool(options.from_) and not (names_workloads(options) or options.case)
        options = with_run_defaults(options)
        # Only the version may differ between the sides.
        variables, index = (
            {**options.ref_var, **options.new_var},
            options.new_index or options.ref_index,
        )
        self._options = _with(
            _without(options, _NOT_FOR_STEPS),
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
        if options.from_ and self._own_cases:
            earlier = stored_result([options.from_], Options()).cases
            if not (ids := _followed([r for r in earlier if r.verdict == "regressed"])):
                raise AbtestError(
                    f"Nothing regressed in {options.from_}, so there is nothing to follow."
                )
            options = _with(_without(options, DRAWING_OPTIONS), case=ids)
        try:
            ends = self._measure(versions[0], versions[-1], options, "ends")
        except EnvironmentNotMade as error:
            raise AbtestError(f"Both ends must build. {error}") from error
        if not any(case.reading for case in ends.cases):
            reason = next((case.reason for case in ends.cases if case.reason), "")
            raise AbtestError(
                f"No case runs on both ends, so there is nothing to compare: {reason}"
            )
        self.ends_complete = all(c.reading or c.verdict == "skipped" for c in ends.cases)
        counted = [case for case in ends.cases if not case.allowed]
        ids = _followed([r for r in counted if r.verdict == "regressed"] or suspects(counted))
        self._options = _with(_without(self._options, DRAWING_OPTIONS), from_=ends.folder)
        yield from self._within(versions, [case for case in ends.cases if case.case.id in ids])

    def _within(self, line: Sequence[str], ends: Sequence[CaseResult]) -> Iterator[Culprit]:
        for step in Bisection(self._compare, self._folder.skipped).search(line, ends):
            inner = list(self._in_merged_branch(step))
            yield from inner or [step]

    def _in_merged_branch(self, step: Culprit) -> Iterator[Culprit]:
        """A merge is the culprit itself only if the branch that it merged is not slow."""
        repository = self._repository
        if not repository or step.kind != "culprit" or len(step.candidates) > 1:
            return
        for tip in parents_of(repository, step.commit)[1:]:
            if len(line := side_branch(repository, step.parent, tip)) > 1:
                try:
                    ends = self._compare(line[0], line[-1], [r.case.id for r in step.cases])
                except Unusable:
                    continue
                yield from (each for each in self._within(line, ends) if each.kind == "culprit")

    def _compare(
        self, old: str, new: str, case_ids: Sequence[str], confirming: bool = False
    ) -> Sequence[CaseResult]:
        options = _with(self._options, case=tuple(case_ids))
        try:
            cases = self._measure(old, new, options, sorted(case_ids), confirming).cases
        except EnvironmentNotMade as error:
            raise Unusable(str(error)) from error
        if failed := next((c for c in cases if c.verdict in ("failed", "skipped")), None):
            raise Unusable(f"{failed.case.workload}: {failed.reason}")
        return cases

    def _measure(self, old: str, new: str, options: Options, *purpose: object) -> Result:
        self._folder.save()
        path = self._folder.step(old, new, *purpose)
        step = f"Comparing {_short(old, self._repository)} with {_short(new, self._repository)}"
        listener = _Quiet(self._listener, step)
        if (path / run_folder.MANIFEST).exists():
            result = stored_result([path], Options())
            sittings = 1 + _EXTRA_SITTINGS if run_folder.RunFolder(path).ending().interrupted else 0
        else:
            shutil.rmtree(path, ignore_errors=True)
            ref, new = (self._specs.get(each) or f"git:{each}" for each in (old, new))
            result = _finished(_with(options, ref=ref, new=new, out=path), listener)
            sittings = _EXTRA_SITTINGS
        for _ in range(sittings):
            unclear = [r for r in suspects(result.cases) if r.verdict == "inconclusive"]
            # Many cases at the two ends may stay open, once there are some to follow.
            if not unclear or (
                purpose == ("ends",) and result.exit_code == 1 and not _cut_short(path)
            ):
                break
            kept = {name: getattr(options, name) for name in ("cpus", "gpus", "ref_var", "new_var")}
            budget = options.budget or 60.0 * len(unclear)
            result = _finished(_with(Options(), resume=path, budget=budget, **kept), listener)
        self.comparisons += 1
        return result


def _cut_short(path: Path) -> bool:
    return run_folder.RunFolder(path).ending().interrupted


def _finished(options: Options, listener: Listener) -> Result:
    result = run(options, listener)
    assert result
    if result.interrupted:
        raise KeyboardInterrupt
    if result.stopped:
        raise AbtestError(f"Stopped: {result.stopped}")
    return result


def _with(options: Options, **own: Any) -> Options:
    return replace(options, **own, given=options.given | own.keys())


def _without(options: Options, names: Collection[str]) -> Options:
    defaults = {name: getattr(Options(), name) for name in names}
    return replace(options, **defaults, given=options.given - set(names))


def _followed(changed: Sequence[CaseResult]) -> tuple[str, ...]:
    """From each workload's slowest case to its least slow: they may have different culprits."""
    by_workload: dict[str, list[CaseResult]] = {}
    for result in suspects(changed):
        by_workload.setdefault(result.case.workload, []).append(result)
    picks = [(own[0], own[-1], own[len(own) // 2]) for own in by_workload.values()]
    ids = (own[turn].case.id for turn in range(_FOLLOWED_A_WORKLOAD) for own in picks)
    return tuple(dict.fromkeys(ids))[: max(_FOLLOWED, len(picks))]

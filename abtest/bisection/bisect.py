"""`bisect`: begin or resume a bisection, and gather its answer."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from abtest.bisection.folder import JSON, BisectionFolder
from abtest.bisection.following import judging_only
from abtest.bisection.lineage import line_between
from abtest.bisection.options import VersionOptions
from abtest.bisection.packages import PackageSteps
from abtest.bisection.results import Bisected
from abtest.bisection.steps import Steps, short_name
from abtest.environments.git import Repository
from abtest.errors import AbtestError
from abtest.options.flags import flag_of
from abtest.options.run import RunOptions
from abtest.options.stored import as_stored, from_stored
from abtest.run.earlier import stored_options, with_run_defaults
from abtest.run.resume import MAY_CHANGE_ON_RESUME, same_variables
from abtest.store import run_folder
from abtest.system.files import write_whole
from abtest.system.home import home
from abtest.system.listener import Listener
from abtest.system.privacy import HIDDEN, without_credentials
from abtest.workloads.selection import select
from abtest.workloads.side_code import check_same_code


def bisect(
    versions: VersionOptions, options: RunOptions, listener: Listener, only: str | None = None
) -> Bisected | None:
    """None after a dry run. With `only`, the ends too are compared in that metric alone."""
    if only and not options.control.resume:  # A resumed one has stored that.
        options = judging_only(options, only)
    if options.control.resume:
        folder = BisectionFolder.open(options.control.resume)
        versions, options = _resumed(versions, options, folder)
    else:
        if versions.packages:
            versions, options = _two_environments(versions, options)
        elif options.given & {"ref", "new"}:
            raise AbtestError("--ref and --new go with --packages. Otherwise give --envs.")
        elif not versions.envs and (repo := with_run_defaults(options).building.repo):
            options = options.changed(repo=repo)
        folder = _begun(versions, options, listener)
    repository = None if versions.envs else Repository(options.building.repo, listener)
    if options.control.dry_run:
        for line in _preview(folder.versions, versions.packages, repository):
            listener.say(line)
        return None
    folder.save()
    kind = PackageSteps if versions.packages else Steps
    steps = kind(versions.envs, options, folder, repository, listener)
    found, interrupted = [], False
    with run_folder.held(folder.path):
        try:
            for culprit in steps.search(only):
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
        steps.searched,
        steps.comparisons,
        folder.path,
        steps.ends_complete,
        interrupted,
        steps.rules,
        steps.unmeasured,
        versions.packages,
    )
    write_whole(folder.path / JSON, result.as_text())
    return result


def _preview(versions: Sequence[str], packages: bool, repository: Repository | None) -> list[str]:
    if packages:
        searched = f"the packages that differ between {' and '.join(versions)}"
        return [searched, "about 8 comparisons for one culprit among 30"]
    ends = " to ".join(short_name(versions[end], repository) for end in (0, -1))
    pairs = 2 * (len(versions) - 2).bit_length() + 2
    return [f"{len(versions)} versions, from {ends}", f"about {pairs} comparisons for one culprit"]


def _two_environments(
    asked: VersionOptions, options: RunOptions
) -> tuple[VersionOptions, RunOptions]:
    """They are kept as `--envs` are."""
    if asked.envs or asked.good or asked.bad:
        raise AbtestError("--packages takes --ref and --new, and no --good, --bad or --envs.")
    sides = with_run_defaults(options).sides
    if not (sides.ref and sides.new):
        raise AbtestError("--packages needs --ref ENV and --new ENV, or --from RUN.")
    return replace(asked, envs=(sides.ref, sides.new)), options.without(("ref", "new"))


def _begun(asked: VersionOptions, options: RunOptions, listener: Listener) -> BisectionFolder:
    if asked.envs and (asked.good or asked.bad):
        raise AbtestError("Give either --good and --bad, or --envs.")
    if options.workloads.sources:
        check_same_code(select(options.workloads).all_workloads, "bisect")
    stored = as_stored(_chosen(asked) | options.values(options.given - {"out"}))
    if asked.envs:
        versions = [without_credentials(name) for name in asked.envs]
    elif asked.good and asked.bad:
        repository = Repository(options.building.repo, listener)
        versions = line_between(repository, asked.good, asked.bad)
        stored["repo"] = repository.shown
    else:
        raise AbtestError("Say what to bisect: --good REV --bad REV, --envs A B C, or --packages.")
    if len(versions) < 2:
        raise AbtestError("There must be at least two versions, the good one first.")
    out = options.control.out
    if out and any(out.glob(f"steps/*/{run_folder.MANIFEST}")):
        raise AbtestError(f"{out} holds a bisection: continue it with --resume.")
    run_folder.check_usable(out)
    path = (out or home() / "bisections" / run_folder.new_name()).absolute()
    return BisectionFolder(path, stored | {"working_folder": os.getcwd()}, versions)


def _chosen(versions: VersionOptions) -> dict[str, Any]:
    return {name: value for name, value in vars(versions).items() if value}


def _resumed(
    versions: VersionOptions, given: RunOptions, folder: BisectionFolder
) -> tuple[VersionOptions, RunOptions]:
    # These may be given again, since their secrets are not stored.
    addresses = {"repo", "ref_index", "new_index", "recipe"}
    may_change = MAY_CHANGE_ON_RESUME - {"threshold", "alpha", "metric"} | addresses
    if fixed := sorted({*given.given, *_chosen(versions)} - may_change):
        raise AbtestError(
            f"A bisection keeps its settings, so --resume takes no {flag_of(fixed[0])}."
        )
    stored = folder.options
    if os.path.realpath(began_in := stored["working_folder"]) != os.path.realpath("."):
        raise AbtestError(
            f"Resume it from where it began, since paths count from there: {began_in}"
        )
    changes = given.values(given.given)
    if HIDDEN in str(stored.get("recipe")) and "recipe" not in changes:
        raise AbtestError("The bisection did not store its recipe's variables: give --recipe FILE.")
    for name in {"ref_var", "new_var"} & {*stored, *given.given}:
        changes[name] = same_variables(name, stored.get(name, {}), getattr(given.sides, name))
    folder.skipped.clear()  # The network or the disk may have been to blame.
    versions = VersionOptions.of(from_stored(stored, VersionOptions.flags()))
    return versions, stored_options(stored).changed(**changes)

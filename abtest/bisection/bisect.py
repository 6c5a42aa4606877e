"""`bisect`: begin or resume a bisection, and gather its answer."""

import os
from dataclasses import replace

from abtest.bisection.folder import JSON, BisectionFolder
from abtest.bisection.lineage import line_between
from abtest.bisection.results import Bisected
from abtest.bisection.steps import Steps, short_name
from abtest.environments.git import Repository
from abtest.errors import AbtestError
from abtest.options import Options, as_stored, flag_of
from abtest.report import exports
from abtest.run.resume import MAY_CHANGE_ON_RESUME, same_variables
from abtest.store import run_folder
from abtest.system.files import write_whole
from abtest.system.home import home
from abtest.system.listener import Listener
from abtest.system.privacy import without_credentials


def bisect(given: Options, listener: Listener) -> Bisected | None:
    """None after a dry run."""
    exports.check_targets(given)
    options, folder = _resumed(given) if given.resume else _begun(given, listener)
    repository = None if options.envs else Repository(options.repo, listener)
    if options.dry_run:
        ends = " to ".join(short_name(folder.versions[end], repository) for end in (0, -1))
        pairs = 2 * (len(folder.versions) - 2).bit_length() + 2
        listener.say(f"{len(folder.versions)} versions, from {ends}")
        listener.say(f"about {pairs} comparisons for one culprit")
        return None
    folder.save()
    steps, found, interrupted = Steps(options, folder, repository, listener), [], False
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
    if options.out and any(options.out.glob(f"steps/*/{run_folder.MANIFEST}")):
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
    for name in {"ref_var", "new_var"} & {*stored, *given.given}:
        changed[name] = same_variables(name, stored.get(name, {}), getattr(given, name))
    options = Options.read(stored)
    folder.skipped.clear()  # The network or the disk may have been to blame.
    return replace(options, **changed, given=options.given | given.given), folder

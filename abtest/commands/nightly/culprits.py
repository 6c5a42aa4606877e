"""Bisect new regressions, and go on with a bisection that a kill has cut short."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from abtest.bisection.bisect import bisect
from abtest.bisection.folder import STATE
from abtest.bisection.options import VersionOptions
from abtest.bisection.results import Bisected
from abtest.commands.nightly import report as wording
from abtest.commands.nightly.environments import index_of
from abtest.commands.nightly.runs import NightRuns
from abtest.commands.nightly.state import Regression, Search, Version
from abtest.commands.nightly.tracking import scheme_of
from abtest.commands.nightly.troubles import worsening
from abtest.errors import AbtestError
from abtest.options.groups import DRAWING_OPTIONS, BuildOptions
from abtest.options.run import RunOptions
from abtest.store.run_folder import MANIFEST
from abtest.system.listener import Listener, Step

_MOST_A_NIGHT, _CASES_FOLLOWED = 3, 3
# Or a job that is always killed before its end, on a new machine, would never get past it.
_MOST_RESTARTS = 3
_GIVEN_AGAIN = ("ref_var", "new_var", "repo", "new_index", "recipe", "cpus", "gpus", "ray")


def searches_for(
    runs: NightRuns, opened: Sequence[Regression], seen: Sequence[Version]
) -> list[Search]:
    """`seen` is every night's version."""
    groups: dict[tuple[Version, Version, Path, str], list[int]] = {}
    for regression in filter(runs.can_build, opened):
        ends = regression.good, regression.bad
        has_a_line = _line(*ends, seen, runs.options.building)
        if regression.trouble == worsening(regression.metric) and has_a_line:
            key = (*ends, runs.that_showed(regression), regression.metric)
            groups.setdefault(key, []).append(regression.number)
    return [
        Search(numbers, str(run), str(runs.folder / f"bisect-{place}"))
        for place, ((_, _, run, _), numbers) in enumerate([*groups.items()][:_MOST_A_NIGHT], 1)
    ]


def is_at_hand(search: Search) -> bool:
    return Path(search.run, MANIFEST).exists()


def culprit_alerts(
    search: Search,
    group: Sequence[Regression],
    runs: NightRuns,
    seen: Sequence[Version],
    listener: Listener,
) -> list[tuple[Regression, str]]:
    """Fills in the culprits of each regression in the `group`."""
    try:
        found = _bisected(search, group, runs, seen, Step(listener, "Bisecting"))
    except AbtestError as error:
        return [(regression, wording.culprit_text(regression, str(error))) for regression in group]
    finally:
        runs.claim_steps(Path(search.folder))
    assert found
    if found.interrupted:
        raise KeyboardInterrupt
    for regression in group:
        regression.culprits = wording.culprits(regression, found)
    return [(regression, wording.culprit_text(regression)) for regression in group]


def _bisected(
    search: Search,
    group: Sequence[Regression],
    runs: NightRuns,
    seen: Sequence[Version],
    listener: Listener,
) -> Bisected | None:
    first, options = group[0], runs.options
    if is_at_hand(search) and Path(search.folder, STATE).exists():
        again = options.values(options.given.intersection(_GIVEN_AGAIN))
        resumed = RunOptions().changed(resume=Path(search.folder), **again)
        return bisect(VersionOptions(), resumed, listener, only=first.metric)
    followed = [case for regression in group for case in regression.cases[:_CASES_FOLLOWED]]
    if not is_at_hand(search):
        if search.restarts > _MOST_RESTARTS:
            raise AbtestError(f"It was cut short {search.restarts} times.")
        if not runs.again(first.good, first.bad, followed, first.metric):
            raise AbtestError("Its two versions can no longer be had.")
        search.run, search.folder = str(runs.latest), str(runs.folder / f"bisect-{first.number}")
    if not (versions := _line(first.good, first.bad, seen, options.building)):
        raise AbtestError("No build lies between its two versions.")
    shutil.rmtree(search.folder, ignore_errors=True)
    options = options.without((*DRAWING_OPTIONS, "ref_index")).changed(
        from_=Path(search.run), case=tuple(case.id for case in followed), out=Path(search.folder)
    )
    return bisect(versions, options, listener, only=first.metric)


def _line(
    good: Version, bad: Version, seen: Sequence[Version], building: BuildOptions
) -> VersionOptions | None:
    """Commits, or else the builds that earlier nights saw. None, if none lies between."""
    if all(scheme_of(end.spec) == "git" for end in (good, bad)):
        return VersionOptions(
            good=good.spec.removeprefix("git:"), bad=bad.spec.removeprefix("git:")
        )
    line = [good, *(version for version in seen if good.night < version.night < bad.night), bad]
    # A bisection takes every version from one index.
    specs = dict.fromkeys(v.spec for v in line if index_of(v, building) == building.new_index)
    return VersionOptions(envs=tuple(specs)) if len(specs) > 2 else None

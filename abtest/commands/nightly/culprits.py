"""Bisect a night's new regressions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from abtest.bisection.bisect import bisect
from abtest.bisection.options import VersionOptions
from abtest.commands.nightly import report as wording
from abtest.commands.nightly.environments import index_of
from abtest.commands.nightly.runs import NightRuns
from abtest.commands.nightly.state import Regression, Version
from abtest.commands.nightly.tracking import scheme_of
from abtest.commands.nightly.troubles import worsening
from abtest.errors import AbtestError
from abtest.options.groups import DRAWING_OPTIONS, BuildOptions
from abtest.system.listener import Listener, Step

_MOST_A_NIGHT, _CASES_FOLLOWED = 3, 3


def culprit_alerts(
    runs: NightRuns, opened: Sequence[Regression], seen: Sequence[Version], listener: Listener
) -> Iterator[tuple[Regression, str]]:
    """Fills in each one's culprits. `seen` is every night's version."""
    building = runs.options.building
    groups: dict[tuple[Version, Version, Path, str], list[Regression]] = {}
    for regression in filter(runs.can_build, opened):
        ends = regression.good, regression.bad
        if regression.trouble == worsening(regression.metric) and _line(*ends, seen, building):
            search = (*ends, runs.that_showed(regression), regression.metric)
            groups.setdefault(search, []).append(regression)
    for number, (search, group) in enumerate([*groups.items()][:_MOST_A_NIGHT], 1):
        good, bad, run, metric = search
        folder, versions = runs.folder / f"bisect-{number}", _line(good, bad, seen, building)
        assert versions
        followed = (case for regression in group for case in regression.cases[:_CASES_FOLLOWED])
        options = runs.options.without((*DRAWING_OPTIONS, "ref_index")).changed(
            from_=run, case=tuple(case.id for case in followed), out=folder
        )
        try:
            found = bisect(versions, options, Step(listener, "Bisecting"), only=metric)
        except AbtestError as error:
            for regression in group:
                yield regression, wording.culprit_text(regression, str(error))
            continue
        finally:
            runs.claim_steps(folder)
        assert found
        if found.interrupted:
            raise KeyboardInterrupt
        for regression in group:
            regression.culprits = wording.culprits(regression, found)
            yield regression, wording.culprit_text(regression)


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

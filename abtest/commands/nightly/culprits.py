"""Bisect a night's new regressions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from abtest.bisection.bisect import bisect
from abtest.commands.nightly import report as wording
from abtest.commands.nightly.environments import index_of
from abtest.commands.nightly.runs import NightRuns
from abtest.commands.nightly.state import Regression, Version
from abtest.commands.nightly.tracking import scheme_of
from abtest.errors import AbtestError
from abtest.options import Options
from abtest.system.listener import Listener, Step
from abtest.workloads.selection import DRAWING_OPTIONS

_MOST_A_NIGHT, _CASES_FOLLOWED = 3, 3


def culprit_alerts(
    runs: NightRuns, opened: Sequence[Regression], seen: Sequence[Version], listener: Listener
) -> Iterator[tuple[Regression, str]]:
    """Fills in each one's culprits. `seen` is every night's version."""
    groups: dict[tuple[Version, Version, Path], list[Regression]] = {}
    for each in filter(runs.can_build, opened):
        if each.trouble == "slower" and _line(each.good, each.bad, seen, runs.options):
            groups.setdefault((each.good, each.bad, runs.that_showed(each)), []).append(each)
    for number, ((good, bad, run), own) in enumerate([*groups.items()][:_MOST_A_NIGHT], 1):
        folder = runs.folder / f"bisect-{number}"
        options = runs.options.without((*DRAWING_OPTIONS, "ref_index")).changed(
            from_=run,
            case=tuple(case.id for each in own for case in each.cases[:_CASES_FOLLOWED]),
            out=folder,
            **_line(good, bad, seen, runs.options),
        )
        try:
            found = bisect(options, Step(listener, "Bisecting"))
        except AbtestError as error:
            yield from ((each, wording.culprit_text(each, str(error))) for each in own)
            continue
        finally:
            runs.claim_steps(folder)
        assert found
        if found.interrupted:
            raise KeyboardInterrupt
        for regression in own:
            regression.culprits = wording.culprits(regression, found)
            yield regression, wording.culprit_text(regression)


def _line(good: Version, bad: Version, seen: Sequence[Version], options: Options) -> dict[str, Any]:
    """Commits, or else the builds that earlier nights saw. Nothing, if none lies between."""
    if scheme_of(good.spec) == scheme_of(bad.spec) == "git":
        return {"good": good.spec.removeprefix("git:"), "bad": bad.spec.removeprefix("git:")}
    line = [good, *(each for each in seen if good.night < each.night < bad.night), bad]
    # A bisection takes every version from one index.
    specs = dict.fromkeys(v.spec for v in line if index_of(v, options) == options.new_index)
    return {"envs": tuple(specs)} if len(specs) > 2 else {}

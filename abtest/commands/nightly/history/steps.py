"""`history`: from the stored ratios to trends; and accepting what is open."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from abtest.commands.nightly.history.change_points import Series, change_points
from abtest.commands.nightly.history.trends import ChangePoint, History, Moment, Trend
from abtest.commands.nightly.options import HistoryOptions, StateOptions
from abtest.commands.nightly.places import state_folder
from abtest.commands.nightly.state import Regression, State, Version
from abtest.commands.nightly.storage import RATIOS, StoredCase, StoredNight
from abtest.errors import AbtestError, suggestion
from abtest.store.run_folder import held

_AT_A_SEAM = 3  # Errors that stay in the level: the step's, and those of the ratios on each side.


def history(options: HistoryOptions, workloads: Sequence[str] = ()) -> History:
    folder = state_folder(options)
    state, (cases, every_night) = folder.state(), folder.read()
    nights = _of_one_machine(every_night, options.machine)
    known = {case.workload for case in cases}
    for pattern in workloads:
        if not any(_matches(name, [pattern]) for name in known):
            raise AbtestError(f"No workload matches {pattern!r}.{suggestion(pattern, known)}")
    moments = [
        Moment(Version(n.version, n.number, n.title), n.time, n.baseline, n.machine) for n in nights
    ]
    return History(
        trends=[t for t in _trends(cases, nights, moments) if _matches(t.workload, workloads)],
        moments=moments,
        other_machines=Counter(n.machine for n in every_night) - Counter(n.machine for n in nights),
        regressions=[r for r in state.regressions if _matches(r.workload, workloads)],
        baseline=state.baseline,
        case_columns=lambda: _case_columns(cases, nights, workloads),
    )


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or name in patterns or any(fnmatchcase(name, p) for p in patterns)


def _of_one_machine(nights: Sequence[StoredNight], wanted: str | None) -> Sequence[StoredNight]:
    if not nights or (wanted or "").lower() == "all":
        return nights
    names = list(dict.fromkeys(night.machine for night in nights))
    wanted = wanted or nights[-1].machine
    found = [wanted] if wanted in names else [n for n in names if wanted.lower() in n.lower()]
    if len(found) != 1:
        raise AbtestError(
            f"--machine: {wanted!r} is in {len(found)} of these names: {'; '.join(names)}."
        )
    return [night for night in nights if night.machine == found[0]]


def _trends(
    cases: Sequence[StoredCase], nights: Sequence[StoredNight], moments: Sequence[Moment]
) -> Iterator[Trend]:
    keys = {key: n for n, key in enumerate(dict.fromkeys((c.workload, c.device) for c in cases))}
    group_of = np.array([keys[case.workload, case.device] for case in cases], int)
    moves, variances, seams, counts = sums = np.zeros((4, len(nights), len(keys)))
    last, baseline = np.zeros(len(cases)), nights[0].baseline if nights else ""
    for place, night in enumerate(nights):
        step, step_error, drift, drift_error = night.ratios
        # Differences of ratios to one baseline add up to the latest ratio, so noise does not pile
        # up. The step only bridges a new baseline, a new case or a missed night.
        move = drift - last[night.cases] if night.baseline == baseline else np.nan * drift
        bridged = np.isnan(move)
        move, error = np.where(bridged, step, move), np.where(bridged, step_error, drift_error)
        seen = ~np.isnan(move)
        groups = group_of[night.cases[seen]]
        for totals, by_case in zip(
            sums, (move, error**2, np.where(bridged, _AT_A_SEAM * error**2, 0), seen), strict=True
        ):
            totals[place] = np.bincount(groups, by_case[seen], len(keys))
        # A workload that missed the whole night takes up from where it was.
        last[(counts[place] > 0)[group_of] | (night.baseline != baseline)] = np.nan
        known, baseline = ~np.isnan(drift), night.baseline
        last[night.cases[known]] = drift[known]
    series, measured = {}, {}
    for key, group in sorted(keys.items()):
        if len(places := np.flatnonzero(counts[:, group])):
            count = counts[places, group]
            levels, errors = np.cumsum(moves[places, group] / count), variances[places, group]
            series[key] = Series(levels, np.sqrt(errors) / count, seams[places, group] / count**2)
            measured[key] = [moments[place] for place in places.tolist()], count.astype(int)
    for (key, workload_series), found in zip(
        series.items(), change_points([*series.values()]), strict=True
    ):
        its_moments, count = measured[key]
        points = [ChangePoint(its_moments[place], math.expm1(change)) for place, change in found]
        columns = (
            np.expm1(workload_series.values).tolist(),
            workload_series.errors.tolist(),
            count.tolist(),
        )
        yield Trend(*key, its_moments, *columns, points)


def _case_columns(
    cases: Sequence[StoredCase], nights: Sequence[StoredNight], workloads: Sequence[str]
) -> dict[str, Any]:
    if not nights:
        return {}
    numbers = np.concatenate([night.cases for night in nights])
    kept = np.array([_matches(case.workload, workloads) for case in cases])[numbers]
    night_of = np.repeat(np.arange(len(nights)), [len(night.cases) for night in nights])[kept]
    ratios = np.concatenate([night.ratios for night in nights], axis=1)[:, kept]
    columns: dict[str, Any] = {"night": np.array([night.number for night in nights])[night_of]}
    for names, rows, places in (
        (("time", "version", "baseline", "machine"), nights, night_of),
        (("id", "workload", "device", "parameters"), cases, numbers[kept]),
    ):
        columns |= {n: np.array([getattr(row, n) for row in rows], object)[places] for n in names}
    named = zip(RATIOS, ratios, strict=True)
    return columns | {name: row if "error" in name else np.expm1(row) for name, row in named}


@contextmanager
def _changing(options: StateOptions) -> Iterator[State]:
    folder = state_folder(options)
    folder.state()
    with held(folder.path):
        yield (state := folder.state())
        folder.save(state)


def accept(options: StateOptions, names: Sequence[str], note: str = "") -> list[Regression]:
    """`names` are numbers, workloads or "all". Only a further slowdown is then announced."""
    with _changing(options) as state:
        standing, chosen = state.with_status("open"), list[Regression]()
        for name in names:
            named = [r for r in standing if name.lstrip("#") in (str(r.number), r.workload, "all")]
            if not named:
                listed = ", ".join(f"{r.number} ({r.workload})" for r in standing) or "none"
                raise AbtestError(f"{name!r} is no open regression. Open: {listed}.")
            chosen += [regression for regression in named if regression not in chosen]
        assert state.previous
        for regression in chosen:
            regression.status, regression.bad, regression.note = "accepted", state.previous, note
    return chosen


def rebaseline(options: StateOptions) -> Version:
    """Make the latest measured version the baseline, which accepts all that is open."""
    with _changing(options) as state:
        if not state.previous:
            raise AbtestError("No night has been measured yet.")
        state.rebaseline(state.previous)
        return state.previous

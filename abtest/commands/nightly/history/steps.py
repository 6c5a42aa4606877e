"""`history`: from the stored ratios to trends; and accepting what is open."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from abtest.commands.nightly.history.change_points import Values, change_points
from abtest.commands.nightly.history.levels import Compared, levels_by_workload
from abtest.commands.nightly.history.metric_trends import metric_trends
from abtest.commands.nightly.history.trends import ChangePoint, History, Moment, Trend
from abtest.commands.nightly.options import HistoryOptions, StateOptions
from abtest.commands.nightly.places import state_folder
from abtest.commands.nightly.state import Regression, State, Version
from abtest.commands.nightly.storage import AMOUNTS, RATIOS, StoredCase, StoredMetric, StoredNight
from abtest.errors import AbtestError, suggestion
from abtest.store.run_folder import held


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
    metrics = folder.metrics()
    return History(
        trends=[t for t in _trends(cases, nights, moments) if _matches(t.workload, workloads)],
        moments=moments,
        other_machines=Counter(n.machine for n in every_night) - Counter(n.machine for n in nights),
        regressions=[r for r in state.regressions if _matches(r.workload, workloads)],
        baseline=state.baseline,
        case_columns=lambda: _case_columns(cases, nights, metrics, workloads),
        metric_trends=[
            t for t in metric_trends(cases, metrics, moments) if _matches(t.workload, workloads)
        ],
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
    compared = [Compared(night.baseline, night.cases, night.ratios) for night in nights]
    by_workload = levels_by_workload(cases, compared)
    all_points = change_points([levels.series for levels in by_workload.values()])
    for (key, levels), found in zip(by_workload.items(), all_points, strict=True):
        its_moments, series = [moments[place] for place in levels.nights], levels.series
        points = [ChangePoint(its_moments[place], math.expm1(change)) for place, change in found]
        deltas = np.expm1(series.values).tolist()
        yield Trend(*key, its_moments, deltas, series.errors.tolist(), levels.cases, points)


def _case_columns(
    cases: Sequence[StoredCase],
    nights: Sequence[StoredNight],
    metrics: Sequence[StoredMetric],
    workloads: Sequence[str],
) -> dict[str, Any]:
    if not nights:
        return {}
    numbers = np.concatenate([night.cases for night in nights])
    kept = np.array([_matches(case.workload, workloads) for case in cases])[numbers]
    night_of = np.repeat(np.arange(len(nights)), [len(night.cases) for night in nights])[kept]
    ratios = np.concatenate([night.ratios for night in nights], axis=1, dtype=float)[:, kept]
    columns: dict[str, Any] = {"night": np.array([night.number for night in nights])[night_of]}
    for names, rows, places in (
        (("time", "version", "baseline", "machine"), nights, night_of),
        (("id", "workload", "device", "parameters"), cases, numbers[kept]),
    ):
        columns |= {n: np.array([getattr(row, n) for row in rows], object)[places] for n in names}
    named = zip(RATIOS, ratios, strict=True)
    columns |= {name: row if "error" in name else np.expm1(row) for name, row in named}
    for metric, amounts in _amounts_by_row(nights, metrics).items():
        columns |= {f"{metric}_{n}": row[kept] for n, row in zip(AMOUNTS, amounts, strict=True)}
    return columns


def _amounts_by_row(
    nights: Sequence[StoredNight], metrics: Sequence[StoredMetric]
) -> dict[str, Values]:
    """For each metric, its `AMOUNTS` for every case of every night."""
    rows, count = {}, 0
    for night in nights:
        rows[night.number] = {case: count + n for n, case in enumerate(night.cases.tolist())}
        count += len(night.cases)
    amounts: dict[str, Values] = defaultdict(lambda: np.full((len(AMOUNTS), count), np.nan))
    for stored in metrics:
        if row_of := rows.get(stored.night):
            places = [row_of[case] for case in stored.cases.tolist()]
            amounts[stored.metric.name][:, places] = stored.amounts
    return amounts


@contextmanager
def _changing(options: StateOptions) -> Iterator[State]:
    folder = state_folder(options)
    folder.state()
    with held(folder.path):
        yield (state := folder.state())
        folder.save(state)


def accept(options: StateOptions, names: Sequence[str], note: str = "") -> list[Regression]:
    """`names` are numbers, workloads or "all". Only a further change is then announced."""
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

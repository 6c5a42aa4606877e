"""From each night's paired comparisons to a level for each workload."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from abtest.commands.nightly.history.change_points import Series, Values
from abtest.commands.nightly.storage import Stored, StoredCase

_AT_A_SEAM = 3  # Errors that stay in the level: the step's, and those of the ratios on each side.


class Compared(NamedTuple):
    """One night's comparisons in one metric."""

    baseline: str
    cases: npt.NDArray[np.uint32]
    ratios: Stored
    """Rows as `RATIOS` names them."""
    differences: Stored | None = None
    """The step and the drift in a metric's unit. They add up as log ratios do."""


class Levels(NamedTuple):
    nights: list[int]
    """The places of those on which the workload was measured."""
    cases: list[int]
    """How many on each."""
    series: Series
    in_unit: Values
    """The same levels, made of the differences."""


def levels_by_workload(
    cases: Sequence[StoredCase], nights: Sequence[Compared]
) -> dict[tuple[str, str], Levels]:
    """By workload and device, in that order."""
    keys = {key: n for n, key in enumerate(dict.fromkeys((c.workload, c.device) for c in cases))}
    group_of = np.array([keys[case.workload, case.device] for case in cases], int)
    moves, gains, variances, seams, counts = np.zeros((5, len(nights), len(keys)))
    last, last_in_unit = np.zeros((2, len(cases)))
    baseline = nights[0].baseline if nights else ""
    for place, night in enumerate(nights):
        step, step_error, drift, drift_error = night.ratios.astype(float)
        own = night.cases.astype(int)
        # Differences of ratios to one baseline add up to the latest ratio, so noise does not pile
        # up. The step only bridges a new baseline, a new case or a missed night.
        move = drift - last[own] if night.baseline == baseline else np.nan * drift
        bridged = np.isnan(move)
        move = np.where(bridged, step, move)
        variance = np.square(np.where(bridged, step_error, drift_error))
        seen = ~np.isnan(move)
        groups = group_of[own[seen]]
        sums = [(moves, move), (variances, variance), (counts, seen)]
        sums.append((seams, np.where(bridged, _AT_A_SEAM * variance, 0)))
        known = ~np.isnan(drift)
        if night.differences is not None:
            step_in_unit, drift_in_unit = night.differences
            sums.append((gains, np.where(bridged, step_in_unit, drift_in_unit - last_in_unit[own])))
            last_in_unit[own[known]] = drift_in_unit[known]
        for totals, by_case in sums:
            totals[place] = np.bincount(groups, by_case[seen], len(keys))
        # A workload that missed the whole night takes up from where it was.
        last[(counts[place] > 0)[group_of] | (night.baseline != baseline)] = np.nan
        last[own[known]], baseline = drift[known], night.baseline
    found = {}
    for key, group in sorted(keys.items()):
        if len(places := np.flatnonzero(counts[:, group])):
            count = counts[places, group]
            levels, errors = np.cumsum(moves[places, group] / count), variances[places, group]
            series = Series(levels, np.sqrt(errors) / count, seams[places, group] / count**2)
            in_unit = np.cumsum(gains[places, group] / count)
            found[key] = Levels(places.tolist(), count.astype(int).tolist(), series, in_unit)
    return found

"""From each night's paired comparisons to a level for each workload."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from abtest.commands.nightly.history.change_points import Series, Values
from abtest.commands.nightly.storage import StoredCase

_AT_A_SEAM = 3  # Errors that stay in the level: the step's, and those of the ratios on each side.


class Compared(NamedTuple):
    """One night's comparisons in one metric."""

    baseline: str
    cases: npt.NDArray[np.uint32]
    changes: Values
    """Rows as `RATIOS` names them. Log ratios add up, and so do differences."""


class Levels(NamedTuple):
    nights: list[int]
    """The places of those on which the workload was measured."""
    cases: list[int]
    """How many on each."""
    series: Series


def levels_by_workload(
    cases: Sequence[StoredCase], nights: Sequence[Compared]
) -> dict[tuple[str, str], Levels]:
    """By workload and device, in that order."""
    keys = {key: n for n, key in enumerate(dict.fromkeys((c.workload, c.device) for c in cases))}
    group_of = np.array([keys[case.workload, case.device] for case in cases], int)
    moves, variances, seams, counts = sums = np.zeros((4, len(nights), len(keys)))
    last, baseline = np.zeros(len(cases)), nights[0].baseline if nights else ""
    for place, night in enumerate(nights):
        step, step_error, drift, drift_error = night.changes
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
    found = {}
    for key, group in sorted(keys.items()):
        if len(places := np.flatnonzero(counts[:, group])):
            count = counts[places, group]
            levels, errors = np.cumsum(moves[places, group] / count), variances[places, group]
            series = Series(levels, np.sqrt(errors) / count, seams[places, group] / count**2)
            found[key] = Levels(places.tolist(), count.astype(int).tolist(), series)
    return found

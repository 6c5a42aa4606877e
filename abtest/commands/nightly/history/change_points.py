"""Where series move to another level."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import numpy.typing as npt

_MEDIAN_STEP_TO_SD = 1.4826 / math.sqrt(2)
_PENALTY = 4  # Twice the Bayesian criterion's, since timing noise has heavy tails.
_SMALLEST_CHANGE = 0.01
_NEAR_A_SEAM, _SEAM_ERRORS = 5, 3
_SERIES_AT_ONCE = 64  # They then fit the CPU's cache.

Values = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Series:
    values: Values
    errors: Values
    seams: Values
    """Where it was pieced together, the variance of the lasting jump that makes."""


def change_points(
    all_series: Sequence[Series], smallest: float = _SMALLEST_CHANGE
) -> Iterator[list[tuple[int, float]]]:
    """For each series: each level's first place, and its distance from the level before."""
    for start in range(0, len(all_series), _SERIES_AT_ONCE):
        batch = all_series[start : start + _SERIES_AT_ONCE]
        penalties = [_PENALTY * math.log(max(10, len(series.values))) for series in batch]
        partitions = best_partitions(
            [series.values / _noise(series) for series in batch], penalties
        )
        for series, bounds in zip(batch, partitions, strict=True):
            yield _changes(series, bounds, smallest)


def _noise(series: Series) -> float:
    """The stated errors stand in while there are too few steps to show it."""
    steps = np.abs(np.diff(series.values))
    seen = _MEDIAN_STEP_TO_SD * np.median(steps) if len(steps) >= 5 else 0.0
    return float(max(seen, np.median(series.errors), 1e-4))


def _changes(series: Series, bounds: Sequence[int], smallest: float) -> list[tuple[int, float]]:
    def least(place: int) -> float:
        near = series.seams[max(0, place - _NEAR_A_SEAM) : place + _NEAR_A_SEAM]
        return max(smallest, _SEAM_ERRORS * math.sqrt(near.sum()))

    levels = [series.values[start:end].mean() for start, end in pairwise(bounds)]
    changes = zip(bounds[1:-1], np.diff(levels).tolist(), strict=True)
    return [(place, change) for place, change in changes if abs(change) >= least(place)]


def best_partitions(batch: Sequence[Values], penalties: Sequence[float]) -> list[list[int]]:
    """The bounds that give the least squared error, plus the penalty for each level.

    The same as PELT in ruptures, which takes two seconds to import.
    """
    longest, rows = max(map(len, batch)), np.arange(len(batch))
    sums, best = np.zeros((2, len(batch), longest + 1))
    for row, values in enumerate(batch):
        sums[row, 1 : len(values) + 1] = np.cumsum(values - values.mean())
    last_start = np.zeros(sums.shape, int)
    for end in range(1, longest + 1):
        # The sum of the squares is the same for any partition, and so is left out.
        explained = (sums[:, end, None] - sums[:, :end]) ** 2 / np.arange(end, 0, -1)
        costs = best[:, :end] - explained
        last_start[:, end] = costs.argmin(axis=1)
        best[:, end] = costs[rows, last_start[:, end]] + penalties
    found = [[len(values)] for values in batch]
    for row, bounds in enumerate(found):
        while bounds[0]:
            bounds.insert(0, int(last_start[row, bounds[0]]))
    return found

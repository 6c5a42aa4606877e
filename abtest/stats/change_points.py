"""Where a series moves to another level."""

import math
from itertools import pairwise

import numpy as np
import numpy.typing as npt

_MEDIAN_STEP_TO_SD = 1.4826 / math.sqrt(2)
_PENALTY = 4  # Twice the Bayesian criterion's, since timing noise has heavy tails.
_SMALLEST_CHANGE = 0.01
_NEAR_A_SEAM, _SEAM_ERRORS = 5, 3

Series = npt.NDArray[np.float64]


def change_points(values: Series, errors: Series, seams: Series) -> list[tuple[int, float]]:
    """Each level's first place, and its distance from the level before. By PELT.

    Where the series was pieced together, `seams` has the variance of the lasting jump that makes.
    """
    if len(values) < 2 or np.ptp(values) < _SMALLEST_CHANGE:
        return []
    from ruptures import KernelCPD

    # The stated errors stand in while there are too few steps to show the noise.
    steps = np.abs(np.diff(values))
    seen = _MEDIAN_STEP_TO_SD * np.median(steps) if len(steps) >= 5 else 0.0
    noise = max(seen, np.median(errors), 1e-4)
    search = KernelCPD("linear", min_size=1).fit(values / noise)
    bounds = [0, *map(int, search.predict(pen=_PENALTY * math.log(max(10, len(values)))))]
    levels = [values[start:end].mean() for start, end in pairwise(bounds)]
    changes = zip(bounds[1:-1], np.diff(levels).tolist(), strict=True)

    def least(place: int) -> float:
        near = seams[max(0, place - _NEAR_A_SEAM) : place + _NEAR_A_SEAM]
        return max(_SMALLEST_CHANGE, _SEAM_ERRORS * math.sqrt(near.sum()))

    return [(place, change) for place, change in changes if abs(change) >= least(place)]

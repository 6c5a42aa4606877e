"""From a log ratio to the fractions that reports show."""

import math

from abtest.results import Change
from abtest.stats.estimate import Estimate

_LARGEST_LOG_RATIO = 100.0


def change_of(estimate: Estimate) -> Change:
    low, high = (math.expm1(min(end, _LARGEST_LOG_RATIO)) for end in estimate.interval)
    return Change(math.expm1(estimate.value), (low, high), estimate.p_value)

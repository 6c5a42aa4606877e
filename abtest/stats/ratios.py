"""From the blocks of one process pair to one log ratio."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_SHORTEST_S = 1e-12  # A clock can read zero.


class Ratio(NamedTuple):
    value: float
    """log(new / ref)"""
    variance: float
    """Its squared standard error, from the blocks alone."""


def log_ratio(ref: float, new: float) -> float:
    if ref > _SHORTEST_S and new > _SHORTEST_S:  # The usual case, and a large run has millions.
        return math.log(new / ref)
    return math.log(max(new, _SHORTEST_S) / max(ref, _SHORTEST_S))


def trimmed_ratio(ref: Sequence[float], new: Sequence[float]) -> Ratio:
    """The 25%-trimmed mean of the pairs' log ratios, with Tukey and McLaughlin's error."""
    ratios = sorted(map(log_ratio, ref, new))
    cut = len(ratios) // 4
    kept = ratios[cut : len(ratios) - cut]
    if len(kept) < 2:
        return Ratio(kept[0], 0.0)
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    return Ratio(mean(kept), squared_deviations(winsorised) / (len(kept) * (len(kept) - 1)))


def total_ratio(ref: Sequence[float], new: Sequence[float]) -> Ratio:
    """The log ratio of the totals, which rare stalls do move."""
    ref_mean, new_mean = max(mean(ref), _SHORTEST_S), max(mean(new), _SHORTEST_S)
    residuals = [n / new_mean - r / ref_mean for r, n in zip(ref, new, strict=True)]
    variance = squared_deviations(residuals) / max(1, len(ref) * (len(ref) - 1))
    return Ratio(log_ratio(ref_mean, new_mean), variance)


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def squared_deviations(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.dist(values, [centre] * len(values)) ** 2

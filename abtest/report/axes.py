"""Axes: where a value falls between 0 and 1, and which values get a label."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abtest.report import formats

_EVEN_WITHIN = 0.15
_MARGIN = 0.06
# The rounder first: each is kept if it is clear of those before it.
_ROUND_DELTAS = (
    *(0, 1, -0.5, 9, -0.9, 99, -0.99, 999, 9999, 0.1, -0.1, 0.2, -0.2, 0.05, -0.05, 0.5, 3, -0.75),
    *(29, 0.3, -0.3, 2, 0.02, -0.02, 0.01, -0.01, 0.005, -0.005),
)


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Axis:
    scale: Callable[[float], float]
    low: float
    high: float
    """The ends, on that scale."""
    ticks: Sequence[Tick] = ()

    def place(self, value: float) -> float:
        """A value beyond an end is put on it."""
        return min(1.0, max(0.0, (self.scale(value) - self.low) / (self.high - self.low)))


def _axis(
    scale: Callable[[float], float],
    values: Iterable[float],
    candidates: Iterable[float],
    label: Callable[[float], str],
    spacing: float,
) -> Axis:
    scaled = list(map(scale, values))
    margin = _MARGIN * (max(scaled) - min(scaled)) or 1.0
    low, high = min(scaled) - margin, max(scaled) + margin
    ticks: list[Tick] = []
    for value in candidates:
        place = (scale(value) - low) / (high - low)
        if 0 <= place <= 1 and all(abs(place - tick.place) >= spacing for tick in ticks):
            ticks.append(Tick(place, label(value)))
    return Axis(scale, low, high, sorted(ticks))


def _log_ratio(delta: float) -> float:
    """Halving mirrors doubling."""
    return math.log(max(1 + delta, 1e-9))


def _stretched(delta: float) -> float:
    """A 5% change can still be told from none beside a thirtyfold one."""
    return math.asinh(_log_ratio(delta) / _EVEN_WITHIN)


def _delta_label(delta: float) -> str:
    return formats.percent(delta).replace(".0%", "%").replace("-", "−") if delta else "0"


def delta_axis(deltas: Iterable[float], threshold: float, stretched: bool = False) -> Axis:
    """It always has room for the threshold, a fraction, on both sides of zero."""
    shown = [*deltas, 1.5 * threshold, -min(1.5 * threshold, 0.9)]
    scale = _stretched if stretched else _log_ratio
    return _axis(scale, shown, _ROUND_DELTAS, _delta_label, 0.13)


def log_axis(values: Sequence[float], label: Callable[[float], str]) -> Axis:
    """For values above zero."""
    powers = range(math.floor(math.log10(min(values))) - 1, math.ceil(math.log10(max(values))) + 1)
    round_values = [digit * 10.0**power for digit in (1, 3, 2, 5) for power in powers]
    if max(values) < 3 * min(values):
        round_values += [min(values), max(values)]
    elif max(values) > 100 * min(values):
        round_values = round_values[: len(powers)]
    return _axis(math.log, values, round_values, label, 0.16)


def count_label(count: float) -> str:
    for suffix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.3g}"


def seconds_label(seconds: float) -> str:
    return re.sub(r"\.0+(?!\d)", "", formats.seconds(seconds))

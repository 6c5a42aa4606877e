"""Lagrangian bounds, and what they rule out.

Give each row a price, at most its fallback. A column's saving is how far it undercuts the prices,
summed over the rows. No n columns cost less than all the prices minus the n largest savings.
"""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abtest.commands.select.subsets.costs import TOLERANCE, Columns, Costs, Floats

# The share of the last direction that a step keeps, which damps zigzags.
_MOMENTUM = 0.7


class Effort(NamedTuple):
    steps: int
    patience: int
    """Steps without a better bound, after which their length is halved."""
    first_length: float
    last_length: float


THOROUGH = Effort(steps=1000, patience=20, first_length=1.0, last_length=1e-3)
BRIEF = Effort(steps=20, patience=4, first_length=1.5, last_length=0.1)
"""For a branch, which starts from its parent's prices."""


@dataclass(frozen=True)
class Relaxation:
    prices: Floats
    savings: Floats
    columns: Columns
    """Those with the largest savings, in that order."""
    bound: float

    @classmethod
    def at(cls, costs: Costs, size: int, prices: Floats) -> "Relaxation":
        savings = costs.savings(prices)
        best = np.argsort(-savings)[:size]
        return cls(prices, savings, tuple(best.tolist()), float(prices.sum() - savings[best].sum()))

    def contenders(self, target: float) -> list[int]:
        """The columns that can be part of a set that costs less than `target`."""
        bounds = self.bound + np.maximum(self.savings[self.columns[-1]] - self.savings, 0)
        return [int(column) for column in np.flatnonzero(bounds < target)]

    def bound_without_first(self) -> float:
        """Where the column that saves most is forbidden, the best of the others takes its place."""
        descending = np.sort(self.savings)[::-1]
        return float(self.bound + descending[0] - descending[len(self.columns)])

    def ceilings(self, target: float) -> Floats:
        """A set in which any row pays this much costs `target` or more."""
        return self.prices + (target - self.bound)


def relax(
    costs: Costs,
    size: int,
    prices: Floats,
    target: float,
    effort: Effort,
    deadline: float = math.inf,
) -> Relaxation:
    """Subgradient ascent from `prices`, until the bound reaches `target` or stops rising."""
    lowest = costs.matrix.min(axis=1)
    best = now = Relaxation.at(costs, size, np.clip(prices, lowest, costs.fallback))
    # Rows differ in size by orders of magnitude, so each moves on its own scale.
    scale = costs.matrix.mean(axis=1) - lowest + TOLERANCE * target
    direction, length, stalled = np.zeros(len(scale)), effort.first_length, 0
    for _ in range(effort.steps):
        settled = best.bound >= target * (1 - TOLERANCE) or length < effort.last_length
        if settled or time.monotonic() > deadline:
            break
        # A row's price should rise if no column undercuts it, and fall if several do.
        undercuts = costs.matrix.T[list(now.columns)] < now.prices
        slope = 1 - undercuts.sum(axis=0)
        direction = slope + _MOMENTUM * direction
        direction[(now.prices >= costs.fallback) & (direction > 0)] = 0
        step = scale * direction
        if (norm := (step * direction).sum()) <= 0:
            break
        moved = now.prices + length * (target - now.bound) / norm * step
        now = Relaxation.at(costs, size, np.clip(moved, lowest, costs.fallback))
        if now.bound > best.bound:
            best, stalled = now, 0
        else:
            stalled += 1
        if stalled == effort.patience:
            length, stalled = length / 2, 0
    return best

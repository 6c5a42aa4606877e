"""The matrix that every method here works on."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Columns = tuple[int, ...]

TOLERANCE = 1e-10
"""Totals closer than this share of their size are equal: sums round differently."""


class Answer(NamedTuple):
    """What a method found, if anything, and the least that it proved any set to cost."""

    columns: Columns | None
    bound: float


@dataclass(frozen=True)
class Costs:
    matrix: Floats
    """Nowhere above its row's fallback."""
    fallback: Floats
    """What each row costs with no column."""

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def paid(self, columns: Sequence[int]) -> Floats:
        """What each row costs with the cheapest of these columns."""
        return self.matrix[:, list(columns)].min(axis=1) if columns else self.fallback

    def total(self, columns: Sequence[int]) -> float:
        return float(self.paid(columns).sum())

    def savings(self, prices: Floats) -> Floats:
        """How far each column undercuts the prices, summed over the rows."""
        return np.asarray(prices.sum() - np.minimum(self.matrix.T, prices).sum(axis=1))

    def capped(self, ceiling: Floats | float) -> "Costs":
        fallback = np.minimum(self.fallback, ceiling)
        return Costs(np.minimum(self.matrix, fallback[:, None]), fallback)

    def only(self, columns: Sequence[int]) -> "Costs":
        """Each column is contiguous, which is how the searches read them."""
        return Costs(self.matrix.T[list(columns)].T, self.fallback)

    def undominated(self, deadline: float) -> list[int]:
        """The columns that help some row, less those that another matches on every row."""
        helps = self.matrix < self.fallback[:, None]
        kept = np.asarray(helps.any(axis=0))
        # From the end, so that the first of equal columns stays.
        for column in np.flatnonzero(kept)[::-1]:
            if time.monotonic() > deadline:
                break
            rows = self.matrix[helps[:, column]]
            is_as_good = np.all(rows <= rows[:, [column]], axis=0)
            is_as_good[column] = False
            if (is_as_good & kept).any():
                kept[column] = False
        return [int(column) for column in np.flatnonzero(kept)]

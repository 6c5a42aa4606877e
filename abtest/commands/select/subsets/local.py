"""Good sets, quickly and without proof. The costs must be finite."""

import time

import numpy as np

from abtest.commands.select.subsets.costs import TOLERANCE, Columns, Costs


def filled(costs: Costs, columns: Columns, size: int) -> Columns:
    """Add the column that saves most, until there are `size` or none saves anything."""
    while len(columns) < size:
        savings = np.maximum(costs.paid(columns)[:, None] - costs.matrix, 0).sum(axis=0)
        if not savings.any():
            break
        columns = (*columns, int(savings.argmax()))
    return columns


def swapped(costs: Costs, columns: Columns, deadline: float) -> Columns:
    """Make the best exchange of one column for another, until none helps."""
    chosen, rows = list(columns), np.arange(len(costs.matrix))
    while chosen and time.monotonic() < deadline:
        offers = np.column_stack([costs.matrix[:, chosen], costs.fallback])
        owner = offers.argmin(axis=1)
        cheapest = offers[rows, owner]
        offers[rows, owner] = np.inf
        next_cheapest = offers.min(axis=1)
        with_added = np.minimum(costs.matrix, cheapest[:, None])
        # Only the rows that a column serves pay more when it goes.
        losses = np.minimum(costs.matrix, next_cheapest[:, None])
        losses -= with_added
        serves = (owner == np.arange(len(chosen))[:, None]).astype(float)
        totals = serves @ losses + with_added.sum(axis=0)
        place, column = divmod(int(totals.argmin()), costs.width)
        if totals[place, column] >= cheapest.sum() * (1 - TOLERANCE):
            break
        chosen[place] = column
    return tuple(chosen)


def shaken(costs: Costs, columns: Columns, rng: np.random.Generator, deadline: float) -> Columns:
    """Another local optimum, from replacing a random number of the columns at random."""
    shuffled = rng.permutation(columns)
    # At least two go, since `swapped` has tried every single exchange.
    kept = shuffled[: rng.integers(max(len(columns) - 1, 1))]
    others = rng.permutation(np.setdiff1d(np.arange(costs.width), kept))
    start = [*kept, *others][: len(columns)]
    return swapped(costs, tuple(map(int, start)), deadline)

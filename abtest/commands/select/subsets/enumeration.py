"""Exact search for the last few columns, where trying sets is cheaper than bounding them."""

import numpy as np

from abtest.commands.select.subsets.costs import Columns, Costs, Floats


def enumerate_sets(costs: Costs, size: int, target: float) -> Columns:
    """The best set of at most `size` columns. Empty if none costs less than `target`."""
    best: Columns = ()
    by_column = np.ascontiguousarray(costs.matrix.T)

    def extend(chosen: Columns, paid: Floats, candidates: list[int]) -> None:
        nonlocal best, target
        total, left = float(paid.sum()), size - len(chosen)
        offers = by_column[candidates]
        np.minimum(offers, paid, out=offers)
        savings = total - offers.sum(axis=1)
        order = np.argsort(-savings)
        savings, ordered = savings[order], np.take(candidates, order).tolist()
        if total - savings[0] < target:
            best, target = (*chosen, ordered[0]), total - savings[0]
        if left <= 1:
            return
        for place in range(len(ordered) - 1):
            # Columns together never save more than they do one by one.
            if total - savings[place : place + left].sum() >= target:
                break
            # What a further column must save, even beside the best of the others.
            needed = total - target - savings[place : place + left - 1].sum()
            saving_enough = int(np.count_nonzero(savings > needed))
            rest = ordered[place + 1 : max(saving_enough, place + 2)]
            extend((*chosen, ordered[place]), offers[order[place]], rest)

    extend((), costs.fallback, list(range(costs.width)))
    return best

"""Branch and bound on Lagrangian bounds, for programs on which HiGHS is slow."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from abtest.commands.select.subsets.costs import TOLERANCE, Columns, Costs, Floats
from abtest.commands.select.subsets.enumeration import enumerate_sets
from abtest.commands.select.subsets.relaxation import BRIEF, Relaxation, relax

# Trying every set is quicker than bounding where it has few columns, or there are few ways to
# choose all but its last one.
_MOST_ENUMERATED = 3
_MOST_PREFIXES = 100
# Of the matrix's cells. Enumeration has no deadline, so it must be short.
_MOST_READS = 3e8


class _Branch(NamedTuple):
    """The sets that hold all of `chosen`, and take the rest from `candidates`."""

    chosen: Columns
    candidates: list[int]
    prices: Floats
    bound: float


class Tree:
    """The sets that are not ruled out yet. Its search can be paused and taken up again."""

    def __init__(self, costs: Costs, size: int, root: Relaxation) -> None:
        self._costs, self._size = costs, size
        self._open = [_Branch((), list(range(costs.width)), root.prices, root.bound)]

    @property
    def bound(self) -> float:
        return min((branch.bound for branch in self._open), default=math.inf)

    def better_sets(self, target: float, deadline: float) -> Iterator[Columns]:
        """Each costs less than `target` and than the one before."""
        while self._open and time.monotonic() < deadline:
            branch = self._open[-1]
            found, children = self._split(branch, target * (1 - TOLERANCE))
            if (total := self._costs.total(found)) < target:
                target = total
                yield found
            # Only now, so that Ctrl-C cannot lose a branch and leave too high a bound.
            self._open[-1:] = children

    def _split(self, branch: _Branch, target: float) -> tuple[Columns, list[_Branch]]:
        """A set in this branch, and the parts of the branch that may hold a better one."""
        chosen, candidates = branch.chosen, branch.candidates
        left = self._size - len(chosen)
        if branch.bound >= target:
            return chosen, []
        if len(candidates) <= left:
            return (*chosen, *candidates), []
        costs = self._costs.only(candidates).capped(self._costs.paid(chosen))
        if _is_enumerable(costs, left):
            best = enumerate_sets(costs, left, target)
            return (*chosen, *(candidates[column] for column in best)), []
        relaxed = relax(costs, left, branch.prices, target, BRIEF)
        found = (*chosen, *(candidates[column] for column in relaxed.columns))
        if relaxed.bound >= target:
            return found, []
        pivot = relaxed.columns[0]
        rest = [candidates[column] for column in relaxed.contenders(target) if column != pivot]
        bound = max(branch.bound, relaxed.bound)
        bound_without = max(bound, relaxed.bound_without_first())
        without_pivot = _Branch(chosen, rest, relaxed.prices, bound_without)
        with_pivot = _Branch((*chosen, candidates[pivot]), rest, relaxed.prices, bound)
        return found, [without_pivot, with_pivot]  # The last is searched first.


def _is_enumerable(costs: Costs, size: int) -> bool:
    if size == 1:
        return True
    prefixes = math.comb(costs.width, size - 1)
    is_few = size <= _MOST_ENUMERATED or prefixes <= _MOST_PREFIXES
    return is_few and prefixes * costs.matrix.size <= _MOST_READS

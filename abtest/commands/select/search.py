"""For each N, the N templates with the least total time."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from abtest.commands.select.results import Solution, TemplateLog, totals_by_size
from abtest.commands.select.subsets import local, programs
from abtest.commands.select.subsets.branching import Tree
from abtest.commands.select.subsets.costs import TOLERANCE, Answer, Columns, Costs, Floats
from abtest.commands.select.subsets.relaxation import THOROUGH, Relaxation, relax

RunProgram = Callable[[Callable[[float], Answer], float], Answer]
"""Calls a program with its time limit. HiGHS can overrun that, prints, and ignores Ctrl-C."""

Step = Callable[[int], None]
"""Works on one N, for a better set or a higher bound."""

_SHAKES = 100
_SHORTEST_TURN_S = 0.1
# Past this size, HiGHS takes seconds for what branching on Lagrangian bounds proves at once.
_MOST_RUNGS = 1000


class CurveSearch:
    """Holds an answer for every N from the start, so that it can be stopped at any moment.

    It works on what each shape loses against its fastest choice, which is all that N changes.
    """

    def __init__(self, log: TemplateLog, sizes: range, seconds: float, run: RunProgram) -> None:
        self._deadline = time.monotonic() + seconds
        self._sizes, self._run = sizes, run

        self._times = _time_matrix(log)
        self._counts = np.array([shape.count for shape in log.shapes], float)
        least = self._times.min(axis=1)
        self._floor = math.fsum(self._counts * least)
        lost = (self._times - least[:, None]) * self._counts[:, None]
        losses = Costs(lost[:, 1:], lost[:, 0]).capped(np.inf)

        # A column of the costs stands for the template that has its place in this list.
        self._templates = losses.undominated(self._deadline)
        self._costs = losses.only(self._templates)
        self._largest = min(sizes[-1], self._costs.width)
        self._wanted = range(min(sizes[0], self._largest), self._largest + 1)

        # For each N: the best set so far, what it costs, and the least that any set can cost.
        self._best: list[Columns] = [()] * (self._largest + 1)
        self._totals = [self._costs.total(())] * (self._largest + 1)
        self._bounds = [self._totals[0]] + [0.0] * self._largest
        self._relaxed: dict[int, Relaxation] = {}
        self._trees: dict[int, Tree] = {}
        self._grow(self._greedy_cover())

    def improve(self) -> None:
        """Go on until every N is proven, or time runs out."""
        if math.isinf(self._totals[self._wanted[0]]):
            self._cover()
        for step in self._steps():
            if self._seconds_left() <= 0 or not any(map(self._is_open, self._wanted)):
                return
            for size in self._wanted:
                if self._is_open(size) and self._seconds_left() > 0:
                    step(size)

    def _steps(self) -> Iterator[Step]:
        """Cheap steps for every N come before costly ones for any."""
        yield from (self._swap, self._relax, self._solve_program, self._branch_briefly, self._shake)
        yield from itertools.repeat(self._branch_at_length)

    def solutions(self) -> list[Solution]:
        by_size: dict[int, Solution] = {}
        used: Sequence[int] = ()
        total = math.inf
        for size in self._wanted:
            used_at_size, total_at_size = self._usage(self._best[size])
            # Compared again because the totals round otherwise than the losses.
            if total_at_size < total:
                used, total = used_at_size, total_at_size
            bound = self._floor + self._bounds[size]
            if math.isinf(total):
                by_size[size] = Solution(size, (), None, bound)
            else:
                bound = min(bound, total) if self._is_open(size) else total
                by_size[size] = Solution(size, used, total, bound)
        return [replace(by_size[min(n, self._largest)], n=n) for n in self._sizes]

    def _usage(self, columns: Columns) -> tuple[list[int], float]:
        """The templates among these that some shape uses, and the total time."""
        templates = sorted(self._templates[column] for column in columns)
        offers = self._times[:, [0, *(template + 1 for template in templates)]]
        fastest = set(offers.argmin(axis=1).tolist())
        used = [template for place, template in enumerate(templates, 1) if place in fastest]
        return used, math.fsum(self._counts * offers.min(axis=1))

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _share_of_time(self, size: int) -> float:
        """As much as each larger N, and the next step, will have."""
        return self._seconds_left() / (self._largest - size + 2)

    def _is_open(self, size: int) -> bool:
        total = self._totals[size]
        return math.isfinite(total) and self._bounds[size] < total * (1 - 2 * TOLERANCE)

    def _offer(self, columns: Columns) -> None:
        """A set serves every larger N too, so the curve cannot rise."""
        total = self._costs.total(columns)
        for size in range(self._largest, len(columns) - 1, -1):
            if total < self._totals[size]:
                self._best[size], self._totals[size] = columns, total

    def _raise_bound(self, size: int, bound: float) -> None:
        """What holds for one N holds for every smaller one."""
        for smaller in range(min(size, self._largest) + 1):
            self._bounds[smaller] = max(self._bounds[smaller], bound)

    def _finite(self, size: int) -> Costs:
        """A row that alone costs more than the best known set may as well be unavailable."""
        return self._costs.capped(2 * self._totals[size])

    def _greedy_cover(self) -> Columns:
        columns: Columns = ()
        while (unserved := np.isinf(self._costs.paid(columns))).any():
            serves = np.isfinite(self._costs.matrix[unserved]).sum(axis=0)
            columns = (*columns, int(serves.argmax()))
        return columns

    def _grow(self, cover: Columns) -> None:
        columns = local.filled(self._costs, cover, self._largest)
        for size in range(len(cover), len(columns) + 1):
            self._offer(columns[:size])

    def _cover(self) -> None:
        """Shapes that the library cannot run set a least N."""
        found = self._run(partial(programs.smallest_cover, self._costs), self._seconds_left() / 2)
        self._raise_bound(int(found.bound) - 1, math.inf)
        if found.columns is not None:
            self._grow(found.columns)

    def _swap(self, size: int) -> None:
        costs = self._finite(size)
        for start in {self._best[size], self._best[size - 1]}:
            self._offer(local.swapped(costs, local.filled(costs, start, size), self._deadline))

    def _relax(self, size: int) -> None:
        costs, target = self._finite(size), self._totals[size]
        prices = costs.paid(self._best[size])
        relaxed = relax(costs, size, prices, target, THOROUGH, self._deadline)
        self._relaxed[size] = relaxed
        self._raise_bound(size, relaxed.bound)
        self._offer(local.swapped(costs, relaxed.columns, self._deadline))

    def _solve_program(self, size: int) -> None:
        """Give HiGHS what is left once all that cannot beat the best known set is taken out."""
        target, relaxed = self._totals[size], self._relaxed[size]
        contenders = relaxed.contenders(target)
        costs = self._costs.only(contenders).capped(relaxed.ceilings(target))
        if programs.rung_count(costs) > _MOST_RUNGS:
            return
        program = partial(programs.cheapest_set, costs, size, target)
        found = self._run(program, self._share_of_time(size))
        if found.columns is not None:
            self._offer(tuple(contenders[column] for column in found.columns))
        self._raise_bound(size, min(found.bound, target))

    def _shake(self, size: int) -> None:
        """A better set rules out more, and is the answer if time runs out."""
        rng, costs = np.random.default_rng(size), self._finite(size)
        deadline = time.monotonic() + self._share_of_time(size)
        for _ in range(_SHAKES):
            if time.monotonic() < deadline:
                self._offer(local.shaken(costs, self._best[size], rng, deadline))

    def _branch_briefly(self, size: int) -> None:
        self._branch(size, self._share_of_time(size) / 5)

    def _branch_at_length(self, size: int) -> None:
        """A smaller N is easier as a rule, so it gets more of the time."""
        self._branch(size, max(self._seconds_left() * 3 / 4, _SHORTEST_TURN_S))

    def _branch(self, size: int, seconds: float) -> None:
        if size not in self._trees:
            self._trees[size] = Tree(self._finite(size), size, self._relaxed[size])
        tree, deadline = self._trees[size], min(time.monotonic() + seconds, self._deadline)
        for columns in tree.better_sets(self._totals[size], deadline):
            self._offer(columns)
        self._raise_bound(size, min(tree.bound, self._totals[size]))


def _time_matrix(log: TemplateLog) -> Floats:
    """A row for each shape. The library comes first, so that it wins a tie."""
    times = np.full((len(log.shapes), len(log.templates) + 1), np.inf)
    for row, shape in zip(times, log.shapes, strict=True):
        row[0] = shape.library_time
        row[1:][list(shape.times)] = list(shape.times.values())
    return times


def knee(solutions: Sequence[Solution]) -> int | None:
    """The N farthest below the line from the curve's start to where it stops falling."""
    totals = totals_by_size(solutions)
    if not totals:
        return None
    falls_at = [n for before, n in itertools.pairwise(totals) if totals[n] < totals[before]]
    first = min(totals)
    last = max(falls_at, default=first)
    top, bottom = totals[first], totals[last]
    depths = {
        n: (top - totals[n]) / (top - bottom) - (n - first) / (last - first) for n in falls_at[:-1]
    }
    if max(depths.values(), default=0) > TOLERANCE:
        return max(depths, key=depths.__getitem__)
    ends_flat = last < max(totals)
    return last if ends_flat else None

"""The integer programs, solved by HiGHS."""

import math
from typing import Any

import numpy as np
from scipy import optimize, sparse

from abtest.commands.select.subsets.costs import Answer, Columns, Costs

# HiGHS stops at an absolute gap of 1e-6, which scipy cannot change. On this scale it is rounding.
_SCALED_TARGET = 1e6
_OPTIMAL, _OUT_OF_TIME = 0, 1


def rung_count(costs: Costs) -> int:
    """The size of the program that `cheapest_set` solves."""
    return int(np.count_nonzero(costs.matrix < costs.fallback[:, None]))


def cheapest_set(costs: Costs, size: int, target: float, seconds: float) -> Answer:
    """The best `size` columns, for finite costs whose least total is near `target`.

    Each row climbs a ladder of the columns that beat its fallback, cheapest first. A rung's
    variable is 1 while no column up to it is chosen, and costs the rise to the next rung.
    That takes three coefficients a rung.
    """
    order = np.argsort(costs.matrix, axis=1, kind="stable")
    ladders = np.column_stack([np.take_along_axis(costs.matrix, order, axis=1), costs.fallback])
    rows, heights = np.nonzero(ladders[:, :-1] < costs.fallback[:, None])
    count = len(rows)
    if not count:
        return Answer((), costs.total(()))
    rungs, upper_rungs = np.arange(count), np.flatnonzero(heights > 0)

    def ones(at_rows: Any, at_columns: Any, width: int) -> Any:
        return sparse.csr_matrix((np.ones(len(at_rows)), (at_rows, at_columns)), (count, width))

    # A rung's variable plus its column's is at least the variable below, or 1 at the foot.
    steps = ones(rungs, rungs, count) - ones(upper_rungs, upper_rungs - 1, count)
    climbing = sparse.hstack([ones(rungs, order[rows, heights], costs.width), steps])
    is_column = np.concatenate([np.ones(costs.width), np.zeros(count)])
    scale = _SCALED_TARGET / target
    rises = np.diff(ladders, axis=1)[rows, heights] * scale
    constraints = [
        optimize.LinearConstraint(climbing, lb=(heights == 0).astype(float)),
        optimize.LinearConstraint(is_column, ub=size),
    ]
    found = _solve(np.concatenate([np.zeros(costs.width), rises]), is_column, constraints, seconds)
    return Answer(found.columns, found.bound / scale + float(ladders[:, 0].sum()))


def smallest_cover(costs: Costs, seconds: float) -> Answer:
    """The fewest columns that give every row a finite cost. The bound is on their number."""
    serves = sparse.csr_matrix(np.isfinite(costs.matrix[np.isinf(costs.fallback)]).astype(float))
    ones = np.ones(costs.width)
    constraints = [optimize.LinearConstraint(serves, lb=1)]
    found = _solve(objective=ones, is_column=ones, constraints=constraints, seconds=seconds)
    return Answer(found.columns, math.ceil(found.bound - 1e-6))


def _solve(objective: Any, is_column: Any, constraints: list[Any], seconds: float) -> Answer:
    result = optimize.milp(
        objective,
        integrality=is_column,
        bounds=optimize.Bounds(0, 1),
        constraints=constraints,
        options={"time_limit": seconds, "mip_rel_gap": 0},
    )
    if result.status not in (_OPTIMAL, _OUT_OF_TIME) or result.x is None:
        return Answer(None, 0.0)
    columns: Columns = tuple(np.flatnonzero(result.x * is_column > 0.5).tolist())
    return Answer(columns, max(float(result.mip_dual_bound or 0), 0.0))

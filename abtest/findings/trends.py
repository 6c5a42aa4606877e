"""Changes that no single case shows well: a small shift in all, or a fixed cost on every call."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from abtest.findings.groups import changed_among, estimate_of, ref_s
from abtest.model.results import CaseResult
from abtest.stats.estimate import Estimate, overall

FEWEST_CASES = 6
_SMALLEST_SHIFT = 0.01
_MOST = 0.8
_FITS_WITHIN = 0.35  # Of the predicted change: a fixed cost is fixed only roughly.
_SPAN = 4
_FEWEST_LAUNCHES = 4


def common_shift(results: Sequence[CaseResult], alpha: float) -> Estimate | None:
    if len(results) < FEWEST_CASES:
        return None
    estimates = [estimate_of(result) for result in results]
    mean = overall(estimates, [estimate.error**-2 for estimate in estimates])
    leaning = sum(estimate.value * mean.value > 0 for estimate in estimates)
    common = leaning >= _MOST * len(results) and abs(mean.value) >= _SMALLEST_SHIFT
    return mean if common and mean.p_value < alpha else None


def fixed_cost(results: Sequence[CaseResult], sign: int) -> Estimate | None:
    """The seconds that every call gained, if that explains the cases from short to long."""
    changed = changed_among(results, sign)
    if len(changed) < 2 or len(results) < FEWEST_CASES:
        return None
    cost_s = statistics.median(_in_seconds(result).value for result in changed)
    telling = [result for result in results if abs(cost_s) > 2 * _in_seconds(result).error]
    times = [ref_s(result) for result in telling]
    # Over a narrow span, it could as well be a slowdown of the short cases by one factor.
    if len(telling) < 3 or max(times) < _SPAN * min(times):
        return None
    if not (explains(cost_s, telling) and explains(cost_s, results)):
        return None
    if not (fits(cost_s, min(telling, key=ref_s)) and fits(cost_s, max(changed, key=ref_s))):
        return None
    costs = [_in_seconds(result) for result in telling]
    return _with_scatter(overall(costs, [cost.error**-2 for cost in costs]), costs)


def launch_cost(results: Sequence[CaseResult], sign: int) -> Estimate | None:
    """The seconds that each launch on a GPU gained, by the cases whose kernels are as they were.

    Such calls all take about as long, and longer kernels hide the cost, so no span shows it.
    """
    launches = [result for result in changed_among(results, sign) if result.cause == "launch"]
    if len(launches) < _FEWEST_LAUNCHES:
        return None
    cost_s = statistics.median(_in_seconds(result).value for result in launches)
    if not explains(cost_s, launches):
        return None
    costs = [_in_seconds(result) for result in launches if fits(cost_s, result)]
    return _with_scatter(overall(costs, [cost.error**-2 for cost in costs]), costs)


def explains(cost_s: float, results: Sequence[CaseResult]) -> bool:
    return sum(fits(cost_s, result) for result in results) >= _MOST * len(results)


def fits(cost_s: float, result: CaseResult) -> bool:
    if result.cause == "kernel":
        return False
    seen = _in_seconds(result)
    return abs(seen.value - cost_s) <= 3 * seen.error + _FITS_WITHIN * abs(cost_s)


def _in_seconds(result: CaseResult) -> Estimate:
    estimate = estimate_of(result)
    new_s = ref_s(result) * math.exp(estimate.value)
    return replace(
        estimate,
        value=new_s - ref_s(result),
        replicate_variance=estimate.replicate_variance * new_s**2 + 1e-30,
        parent_variance=estimate.parent_variance * new_s**2,
    )


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    return _with_scatter(overall(estimates), estimates)


def _with_scatter(mean: Estimate, parts: Sequence[Estimate]) -> Estimate:
    """Cases differ for real, so their mean is less sure than their own errors suggest."""
    if len(parts) < 2:
        return mean
    variance = statistics.variance(part.value for part in parts) / len(parts)
    if variance <= mean.replicate_variance:
        return mean
    return replace(mean, replicate_variance=variance, freedom=min(mean.freedom, len(parts) + 1))

"""When a case is decided. The rule may be applied after every replicate."""

import math
from dataclasses import replace
from typing import Literal

from abtest.stats.constants import (
    FINE_THRESHOLD,
    FORKS_BEFORE_FRESH_PARENT,
    HUGE_CHANGE,
    LAST_LOOK,
    LOOKS_OVERLAP_FROM,
    P_WORTH_PURSUING,
    PARENTS,
    PARENTS_FOR_HUGE_CHANGE,
    PARENTS_FOR_NOISY_CHANGE,
    REPLICATES_FOR_CHANGE,
    REPLICATES_FOR_HUGE_CHANGE,
    REPLICATES_FOR_UNCHANGED,
)
from abtest.stats.estimate import Estimate, expected_spread
from abtest.stats.student import t_quantile

Decision = Literal["regressed", "improved", "unchanged", "inconclusive"]

_FORECAST_STEP = 1.25


def is_change(decision: str) -> bool:
    return decision in ("regressed", "improved")


def alpha_at_look(alpha: float, replicates: int, is_fine: bool = False) -> float:
    """The p below which one look proves a change. All looks together err at most at `alpha`."""
    if not REPLICATES_FOR_HUGE_CHANGE <= replicates <= LAST_LOOK:
        return 0.0
    if replicates < REPLICATES_FOR_CHANGE:
        unspent = alpha * REPLICATES_FOR_CHANGE / (LAST_LOOK + 1)
        return unspent / (REPLICATES_FOR_CHANGE - REPLICATES_FOR_HUGE_CHANGE)
    # With the early ones these shares sum to 1, as they must if no two looks err together.
    share = REPLICATES_FOR_CHANGE / (replicates * (replicates + 1))
    return alpha * share * (max(1, replicates / LOOKS_OVERLAP_FROM) if is_fine else 1)


def _bounds(threshold: float) -> tuple[float, float]:
    return math.log1p(-threshold) if threshold < 1 else -math.inf, math.log1p(threshold)


def decide_once(estimate: Estimate, threshold: float, alpha: float) -> Decision:
    """The verdict of a single look that may spend `alpha`. `threshold` is a fraction."""
    lower, upper = _bounds(threshold)
    if lower <= estimate.value <= upper:
        low, high = estimate.interval
        return "unchanged" if lower < low and high < upper else "inconclusive"
    if estimate.p_value >= alpha:
        return "inconclusive"
    return "regressed" if estimate.value > 0 else "improved"


def decide(estimate: Estimate, threshold: float, alpha: float, early: bool = False) -> Decision:
    """The verdict so far, where `alpha` is this case's share of the run's.

    With `early`, a huge change needs fewer replicates and parents. That is not for readings which
    a process's luck can double, as it can a plain loop's.
    """
    level = alpha_at_look(alpha, estimate.replicates, is_fine=threshold < FINE_THRESHOLD)
    decision = decide_once(estimate, threshold, level)
    if decision == "unchanged":
        return decision if estimate.replicates >= REPLICATES_FOR_UNCHANGED else "inconclusive"
    if early and _is_huge(estimate, threshold):
        return decision
    if estimate.replicates < REPLICATES_FOR_CHANGE or len(estimate.parent_means) < PARENTS:
        return "inconclusive"
    return decision if _parents_agree(estimate, threshold) else "inconclusive"


def looks_slower(estimate: Estimate, threshold: float) -> bool:
    """Whether it is past the threshold with an interval that excludes zero, proven or not."""
    return estimate.value > math.log1p(threshold) and estimate.interval[0] > 0


def looks_faster(estimate: Estimate, threshold: float) -> bool:
    """Whether it would look slower with the sides swapped."""
    return looks_slower(replace(estimate, value=-estimate.value), threshold)


def _is_huge(estimate: Estimate, threshold: float) -> bool:
    """Whether it is huge, and past the threshold, under each of several parents."""
    lower, upper = _bounds(threshold)
    means = estimate.parent_means
    if len(means) < PARENTS_FOR_HUGE_CHANGE:
        return False
    return min(means) > max(HUGE_CHANGE, upper) or max(means) < min(-HUGE_CHANGE, lower)


def _parents_agree(estimate: Estimate, threshold: float) -> bool:
    """Whether the change shows under each parent, and so is not the luck of a few."""
    if threshold < FINE_THRESHOLD:
        return True
    lower, upper = _bounds(threshold / 2)
    against = sum(m <= upper if estimate.value > 0 else m >= lower for m in estimate.parent_means)
    # Without this allowance one disturbed replicate would keep a case open for ever.
    return against <= (len(estimate.parent_means) - PARENTS + 1) // 2


def may_be_parents_luck(estimate: Estimate, threshold: float) -> bool:
    """Whether more forks would only prove what its few parents happen to share."""
    parents = len(estimate.parent_means)
    has_used_them = estimate.replicates >= FORKS_BEFORE_FRESH_PARENT * parents
    looks_changed = looks_slower(estimate, threshold) or looks_faster(estimate, threshold)
    return has_used_them and looks_changed and parents < PARENTS_FOR_NOISY_CHANGE


def needs_fresh_parent(estimate: Estimate, threshold: float, alpha: float) -> bool:
    """Whether more parents would settle what more forks of the same ones cannot."""
    parents = len(estimate.parent_means)
    if estimate.replicates < FORKS_BEFORE_FRESH_PARENT * parents:
        return False

    lower, upper = _bounds(threshold)
    if not lower <= estimate.value <= upper and not _parents_agree(estimate, threshold):
        return estimate.p_value < P_WORTH_PURSUING

    def settled_with(replicates: float, more_parents: float) -> bool:
        hoped = replace(
            estimate,
            replicate_variance=estimate.replicate_variance / replicates,
            parent_variance=estimate.parent_variance / more_parents,
            freedom=estimate.freedom * max(replicates, more_parents),
            parent_means=[
                *estimate.parent_means,
                *[estimate.value] * round(parents * (more_parents - 1)),
            ],
        )
        return decide(hoped, threshold, alpha) != "inconclusive"

    # Starting a parent costs as much as dozens of replicates, so it must be likely to help.
    parents_weigh_little = estimate.parent_variance < 3 * estimate.replicate_variance
    forks_would_do = parents_weigh_little and settled_with(replicates=2, more_parents=1)
    return settled_with(replicates=2, more_parents=3) and not forks_would_do


def replicates_to_settle(estimate: Estimate, threshold: float, alpha: float, most: int) -> int:
    """How many it would take in all, up to `most`, if the value and the spread stayed the same."""
    count = estimate.replicates
    while (count := max(count + 1, round(count * _FORECAST_STEP))) < most:
        parents = max(min(count, PARENTS), count // FORKS_BEFORE_FRESH_PARENT)
        hoped = Estimate(
            value=estimate.value,
            replicate_variance=estimate.replicate_variance * estimate.replicates / count,
            parent_variance=estimate.parent_variance * len(estimate.parent_means) / parents,
            freedom=count + 1,
            replicates=count,
            parent_means=[estimate.value] * parents,
        )
        if decide(hoped, threshold, alpha, early=True) != "inconclusive":
            return count
    return most


def replicates_wanted(estimate: Estimate, threshold: float, alpha: float, most: int) -> int:
    """Likewise, but a noisy start must not make a possible slowdown look hopeless."""
    slower = replace(estimate, value=estimate.value + estimate.error)
    return min(replicates_to_settle(each, threshold, alpha, most) for each in (estimate, slower))


def resolvable_change(
    spread: float, parent_bias: float, replicates: int, parents: int, alpha: float
) -> float:
    """The smallest slowdown, as a fraction, that this many replicates confirm 9 times in 10."""
    error = math.sqrt(expected_spread(spread, replicates) / replicates + parent_bias**2 / parents)
    critical = -t_quantile(replicates + 1, alpha_at_look(alpha, replicates) / 2)
    return math.expm1((critical + t_quantile(replicates + 1, 0.9)) * error)

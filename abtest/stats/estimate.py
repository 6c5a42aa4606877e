"""From replicates to an estimate with its uncertainty."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abtest.stats.constants import (
    CASES_TO_ESTIMATE_BIAS,
    PAIR_NOISE,
    PRIOR_REPLICATES,
    TRIMMED_FROM_REPLICATES,
    UNPAIRED_NOISE,
)
from abtest.stats.ratios import Ratio, mean, squared_deviations
from abtest.stats.student import t_quantile, two_sided_p


class Sample(NamedTuple):
    ratio: Ratio
    parent: int


@dataclass(frozen=True)
class Estimate:
    """A log ratio. Its variance has one part that replicates shrink, and one that parents do."""

    value: float
    replicate_variance: float
    parent_variance: float
    freedom: float
    replicates: int
    parent_means: Sequence[float] = ()

    @property
    def error(self) -> float:
        return math.sqrt(self.replicate_variance + self.parent_variance)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval."""
        half = t_quantile(self.freedom, 0.975) * self.error
        return self.value - half, self.value + half

    @property
    def p_value(self) -> float:
        return two_sided_p(self.value / self.error, self.freedom)


def _spread(ratios: Sequence[Ratio], noise: float, kept: int) -> float:
    """The variance of one replicate, pulled towards what the blocks and `noise` suggest."""
    prior = mean([ratio.variance for ratio in ratios]) + noise**2
    seen = squared_deviations([ratio.value for ratio in ratios])
    return (seen + PRIOR_REPLICATES * prior) / (kept - 1 + PRIOR_REPLICATES)


def expected_spread(true_spread: float, replicates: int) -> float:
    """What `_spread` gives on average, where replicates really have this standard deviation."""
    seen, prior = (replicates - 1) * true_spread**2, PRIOR_REPLICATES * PAIR_NOISE**2
    return (seen + prior) / (replicates - 1 + PRIOR_REPLICATES)


def _by_parent(samples: Sequence[Sample]) -> list[list[float]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.parent].append(sample.ratio.value)
    return list(groups.values())


def _winsorised(samples: Sequence[Sample], cut: int) -> list[Sample]:
    """With the `cut` highest and lowest moved in to the next, and the `cut` noisiest likewise."""
    values = sorted(sample.ratio.value for sample in samples)
    low, high = values[cut], values[-1 - cut]
    noisiest = sorted(sample.ratio.variance for sample in samples)[-1 - cut]
    return [
        Sample(Ratio(min(high, max(low, ratio.value)), min(noisiest, ratio.variance)), parent)
        for ratio, parent in samples
    ]


def _cut(count: int) -> int:
    """Now and then a whole process is far off. Few replicates cannot spare any to trimming."""
    return count // 5 if count >= TRIMMED_FROM_REPLICATES else 0


def typical(samples: Sequence[Sample]) -> float:
    values, cut = sorted(sample.ratio.value for sample in samples), _cut(len(samples))
    return mean(values[cut : len(values) - cut])


def _variance_by_parents(means: Sequence[float], shares: Sequence[float]) -> float:
    """Of the mean. A parent weighs as its replicates do, so one stray fork cannot swamp it."""
    centre = sum(share * value for value, share in zip(means, shares, strict=True))
    pairs = zip(means, shares, strict=True)
    return sum((share * (value - centre)) ** 2 / (1 - share) for value, share in pairs)


def estimate(
    samples: Sequence[Sample], parent_bias: float, trim: bool = True, noise: float = PAIR_NOISE
) -> Estimate:
    """Merge replicates. Forks share their parent's luck, whose usual size is `parent_bias`."""
    count = len(samples)
    cut = _cut(count) if trim else 0
    value = typical(samples) if cut else mean([sample.ratio.value for sample in samples])
    samples = _winsorised(samples, cut) if cut else samples
    kept = count - 2 * cut
    groups = _by_parent(samples)
    means = [mean(group) for group in groups]
    replicate_variance = _spread([sample.ratio for sample in samples], noise, kept) / kept
    shares = [len(group) / count for group in groups]
    as_if_parents = 1 / sum(share**2 for share in shares)
    parent_variance = parent_bias**2 / as_if_parents
    freedom = float(kept - 1 + PRIOR_REPLICATES)
    some_parents_repeat = len(groups) < count
    if len(groups) > 1 and some_parents_repeat:
        # Parents may disagree more on this case than on most. Only they can say by how much.
        expected = replicate_variance + parent_variance
        seen = _variance_by_parents(means, shares) * (count / kept) ** 2
        excess = seen - expected
        if excess > 0:
            parent_variance += excess
            satterthwaite = expected**2 / freedom + excess**2 / max(1, as_if_parents - 1)
            freedom = min(freedom, (expected + excess) ** 2 / satterthwaite)
    return Estimate(value, replicate_variance, parent_variance, freedom, count, means)


def observed_parent_bias(cases: Iterable[Sequence[Sample]]) -> float | None:
    """The typical spread between parents, from the cases that used some parents twice."""
    variances = []
    for samples in cases:
        groups = _by_parent(samples)
        count, parents = len(samples), len(groups)
        if parents < 3 or count < parents + 2:
            continue
        within = sum(squared_deviations(group) for group in groups)
        between = squared_deviations([sample.ratio.value for sample in samples]) - within
        group_size = (count - sum(len(group) ** 2 for group in groups) / count) / (parents - 1)
        variances.append((between / (parents - 1) - within / (count - parents)) / group_size)
    if len(variances) < CASES_TO_ESTIMATE_BIAS:
        return None
    return math.sqrt(max(0.0, statistics.median(variances)))


def unpaired_estimate(ref: Sequence[Ratio], new: Sequence[Ratio]) -> Estimate:
    """Welch's comparison of log times from processes that did not take turns."""
    parts = [
        (_spread(side, UNPAIRED_NOISE, len(side)) / len(side), len(side) + 1) for side in (ref, new)
    ]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / side_freedom for part, side_freedom in parts)
    value = mean([ratio.value for ratio in new]) - mean([ratio.value for ratio in ref])
    return Estimate(value, variance, 0.0, freedom, min(len(ref), len(new)))


def overall(estimates: Sequence[Estimate], weights: Sequence[float] = ()) -> Estimate:
    """The mean over cases. They share parents, so that part of the error does not average out."""
    weights = weights or [1.0] * len(estimates)
    total = sum(weights)
    shares = [(weight / total, case) for weight, case in zip(weights, estimates, strict=True)]
    parts = [(share**2 * case.replicate_variance, case.freedom) for share, case in shares]
    variance = sum(part for part, _ in parts)
    return Estimate(
        value=sum(share * case.value for share, case in shares),
        replicate_variance=variance,
        parent_variance=sum(share * math.sqrt(case.parent_variance) for share, case in shares) ** 2,
        freedom=variance**2 / sum(part**2 / freedom for part, freedom in parts),
        replicates=sum(case.replicates for case in estimates),
    )

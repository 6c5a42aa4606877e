"""How much a metric changed over several cases, in its own unit.

Its estimates are on the scale that it is judged on, which is no ratio near zero.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from abtest.findings.groups import values_of
from abtest.findings.trends import pooled
from abtest.model.findings import Amount, Finding, Spread
from abtest.model.metrics import MetricReading
from abtest.model.results import CaseResult, Change
from abtest.stats.estimate import Estimate


def in_its_unit(finding: Finding, changed: Sequence[CaseResult], example: CaseResult) -> Finding:
    """The results are as `CaseResult.by` gives them for the finding's metric."""
    readings = [result.metrics[finding.metric] for result in changed]
    refs, news = zip(*map(values_of, changed), strict=True)
    metric = readings[0].metric
    amount = Amount(
        unit=metric.unit,
        better=metric.better,
        ref=[min(refs), max(refs)],
        new=[min(news), max(news)],
        example=values_of(example),
    )
    finding = replace(finding, amount=amount, example_s=())
    if all(map(_has_a_ratio, readings)):
        ratio = Change.of(pooled(list(map(_log_ratio, readings))))
        spread = Spread.of([new / ref - 1 for ref, new in zip(refs, news, strict=True)])
        return replace(finding, delta=ratio.delta, ci=ratio.ci, spread=spread)
    difference = pooled(list(map(_difference, readings)))
    return replace(finding, delta=math.copysign(math.inf, difference.value), ci=difference.interval)


def _has_a_ratio(reading: MetricReading) -> bool:
    assert reading.ref is not None and reading.new is not None
    return min(reading.ref, reading.new) > reading.metric.floor


def _difference(reading: MetricReading) -> Estimate:
    assert reading.estimate and reading.difference_ci and reading.difference is not None
    low, high = reading.difference_ci
    low_on_scale, high_on_scale = reading.estimate.interval
    stretch = (high - low) / (high_on_scale - low_on_scale)
    return _rescaled(reading.estimate, reading.difference, stretch)


def _log_ratio(reading: MetricReading) -> Estimate:
    assert reading.ref and reading.new
    return _rescaled(_difference(reading), math.log(reading.new / reading.ref), 1 / reading.new)


def _rescaled(estimate: Estimate, value: float, stretch: float) -> Estimate:
    return replace(
        estimate,
        value=value,
        replicate_variance=estimate.replicate_variance * stretch**2,
        parent_variance=estimate.parent_variance * stretch**2,
    )

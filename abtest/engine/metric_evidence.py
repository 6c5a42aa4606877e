"""What is recorded about a case's metrics, and what follows from it.

A watch is a cheap reading in a quick replicate. It decides only whether a metric is probed. A
probe has processes of its own, and a change rests on probes alone, so chance cannot count twice.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from abtest.engine.constants import (
    FAULTS_TO_FAIL_A_METRIC,
    FIRST_CALL_FLOOR_IN_CALLS,
    METRIC_BIAS_IN_THRESHOLDS,
    METRIC_NOISE_IN_THRESHOLDS,
    PROBES_TO_OVERRULE_A_WATCH,
    STANDS_OUT_FROM_THRESHOLDS,
)
from abtest.model.case import Case
from abtest.model.metrics import FIRST_CALL, LEAK, PEAK_MEMORY, Metric, MetricReading, MetricVerdict
from abtest.model.reasons import Reason
from abtest.model.records import NEW, REF, SIDES, Failure, Probe, Replicate
from abtest.model.results import Rules
from abtest.report.wording import failure_reason, worded
from abtest.stats.estimate import Estimate, Sample, estimate
from abtest.stats.ratios import Ratio
from abtest.stats.scale import Scale
from abtest.stats.stopping import decide


class Pair(NamedTuple):
    ref: float
    new: float
    parent: int


class MetricEvidence:
    def __init__(self, case: Case) -> None:
        self._case = case
        self.probes: list[Probe] = []
        self._in_turns: dict[str, list[Pair]] = {}
        self._probed: dict[str, list[Pair]] = {}
        self._call_s = 0.0
        """The slower side's steady call, as first seen."""

    def add_replicate(self, replicate: Replicate) -> None:
        values = {side: timing.metrics for side, timing in replicate.sides.items()}
        if values[REF] and not self._call_s:
            self._call_s = max(statistics.median(t.wall) for t in replicate.sides.values())
        _add_pairs(self._in_turns, values, replicate.parent)

    def add_probe(self, probe: Probe) -> None:
        self.probes.append(probe)
        self._call_s = self._call_s or probe.call_s
        # A fresh interpreter is its own parent.
        _add_pairs(self._probed, probe.sides, -len(self.probes) if probe.fresh else probe.parent)

    @property
    def tested(self) -> int:
        """How many metrics could come out as changed, and so share their part of alpha."""
        from_turns = (m for m in self._case.metrics if m.from_turns and m.name in self._in_turns)
        return len(self._probed) + len(list(from_turns))

    def watched(self, metric: Metric) -> Sequence[Pair]:
        return () if metric.from_turns else self._in_turns.get(metric.name, ())

    def counted(self, metric: Metric) -> Sequence[Pair]:
        """The readings on which a change may rest."""
        return (self._in_turns if metric.from_turns else self._probed).get(metric.name, ())

    def faults(self, metric: Metric) -> list[Failure]:
        return [
            Failure(self._case.id, probe.faults[metric.name])
            for probe in self.probes
            if metric.name in probe.faults
        ]

    def _stands_out_in_watch(self, metric: Metric) -> bool:
        gaps = self._gaps(metric, self.watched(metric))
        return any(abs(gap) > _least_gap(metric) for gap in gaps)

    def reading(self, metric: Metric, rules: Rules, alpha: float) -> MetricReading | None:
        """None if it is neither asked for nor seen. All of the case's metrics share `alpha`."""
        counted, is_asked = self.counted(metric), rules.asks_for(metric)
        faults = self.faults(metric)
        if len(faults) >= FAULTS_TO_FAIL_A_METRIC and len(faults) > len(counted):
            return MetricReading(metric, "failed", reason=failure_reason(faults[-1]))
        if not (pairs := counted or self.watched(metric)):
            unreached = MetricReading(metric, "inconclusive", reason=worded("not_reached"))
            return unreached if is_asked else None
        threshold, change = metric.threshold / 100, self._estimate(metric, pairs)
        verdict: MetricVerdict = "inconclusive"
        if counted:
            verdict = decide(change, threshold, alpha / max(1, self.tested))
        if verdict == "inconclusive" and not is_asked and not self._stands_out(metric, change):
            verdict = "unchanged"
        return self._with_values(metric, verdict, pairs, change)

    def _stands_out(self, metric: Metric, change: Estimate) -> bool:
        counted = self.counted(metric)
        # A leak's probe follows far more calls than its watch did.
        enough = 1 if metric.name == LEAK.name else PROBES_TO_OVERRULE_A_WATCH
        if len(counted) < enough and self._stands_out_in_watch(metric):
            return True
        return bool(counted) and abs(change.value) > _least_gap(metric)

    def _floor(self, metric: Metric) -> float:
        """A first call's excess is a difference of two times, and has the noise of both."""
        if metric.name == FIRST_CALL.name and not metric.code:
            return max(metric.floor, FIRST_CALL_FLOOR_IN_CALLS * self._call_s)
        return metric.floor

    def _scale(self, metric: Metric, pairs: Sequence[Pair]) -> Scale:
        values = (value for pair in pairs for value in (pair.ref, pair.new))
        return Scale.of(metric.threshold / 100, self._floor(metric), values)

    def _gaps(self, metric: Metric, pairs: Sequence[Pair]) -> list[float]:
        scale = self._scale(metric, pairs)
        return [metric.worse_sign * scale.gap(pair.ref, pair.new) for pair in pairs]

    def _estimate(self, metric: Metric, pairs: Sequence[Pair]) -> Estimate:
        gaps, threshold = self._gaps(metric, pairs), math.log1p(metric.threshold / 100)
        samples = [
            Sample(Ratio(gap, 0.0), pair.parent) for gap, pair in zip(gaps, pairs, strict=True)
        ]
        bias, noise = METRIC_BIAS_IN_THRESHOLDS * threshold, METRIC_NOISE_IN_THRESHOLDS * threshold
        return estimate(samples, bias, noise=noise)

    def _with_values(
        self, metric: Metric, verdict: MetricVerdict, pairs: Sequence[Pair], change: Estimate
    ) -> MetricReading:
        scale, floor = self._scale(metric, pairs), self._floor(metric)
        refs, news = [pair.ref for pair in pairs], [pair.new for pair in pairs]
        ref, new = statistics.median_low(refs), statistics.median_low(news)

        def value_at(gap: float) -> float:
            # From the paired gap, as for time. The rounding gives back an exact count as it was.
            return float(f"{scale.moved(ref, metric.worse_sign * gap):.12g}") if gap else ref

        is_leak = metric.name == LEAK.name
        is_exact = len(set(refs)) == len(set(news)) == 1
        # Beside a large value, a little noise on a side that is near zero is a large ratio.
        if not is_exact and min(abs(ref), abs(new)) >= floor:
            new = value_at(change.value)
        low, _, high = sorted(value - ref for value in (new, *map(value_at, change.interval)))
        if metric.name in (PEAK_MEMORY.name, FIRST_CALL.name):
            low = max(low, min(new - ref, -ref))  # These cannot fall below zero.
        return MetricReading(
            metric=replace(metric, floor=floor),
            verdict=verdict,
            ref=ref,
            new=new,
            difference_ci=(low, high),
            estimate=change,
            samples={REF: refs, NEW: news},
            measured_by=self._source(metric),
            calls=max((p.leak_calls for p in self.probes), default=0) if is_leak else 0,
            reason=self._why_open(metric, change) if verdict == "inconclusive" else None,
        )

    def _source(self, metric: Metric) -> Literal["watch", "probes", "turns"]:
        if metric.from_turns:
            return "turns"
        return "probes" if self.counted(metric) else "watch"

    def _why_open(self, metric: Metric, change: Estimate) -> Reason:
        if not self.counted(metric):
            return worded("not_probed")
        low, high = change.interval
        threshold = math.log1p(metric.threshold / 100)
        if low > threshold or high < -threshold:
            return worded("too_few_replicates")
        return worded("metric_near_threshold" if high - low < 2 * threshold else "too_noisy")


def _least_gap(metric: Metric) -> float:
    return STANDS_OUT_FROM_THRESHOLDS * math.log1p(metric.threshold / 100)


def _add_pairs(
    pairs: dict[str, list[Pair]], values: Mapping[str, Mapping[str, float]], parent: int
) -> None:
    ref, new = (values.get(side, {}) for side in SIDES)
    for name in ref.keys() & new.keys():
        pairs.setdefault(name, []).append(Pair(ref[name], new[name], parent))

"""What a comparison of one side with itself says of the machine."""

import math
import statistics
from collections.abc import Mapping, Sequence

from abtest.engine.constants import CLEARLY_PAST, MOST_REPLICATES
from abtest.engine.evidence import Biases, Evidence, assumed_parent_bias
from abtest.model.results import CaseResult, Detection, Rules, Trust
from abtest.stats.constants import PARENTS, REPLICATES_FOR_CHANGE
from abtest.stats.stopping import resolvable_change

_MEDIAN_TO_SD = 1.4826


def trust_by_device(
    results: Sequence[CaseResult],
    evidence: Mapping[str, Evidence],
    rules: Rules,
    biases: Biases,
    alpha: float,
) -> dict[str, Trust]:
    """`results` holds the planted copies too. `alpha` is one case's share."""
    trust = {}
    for device in dict.fromkeys(result.case.device for result in results):
        on_device = [result for result in results if result.case.device == device]
        identical = [evidence[result.case.id] for result in on_device if not result.case.planted]
        bias = max((b for (where, _), b in biases.items() if where == device), default=None)
        trust[device] = _trust(on_device, rules.threshold, _noise(identical), bias, alpha)
    return trust


def _trust(
    results: Sequence[CaseResult],
    threshold_percent: float,
    noise: float | None,
    bias: float | None,
    alpha: float,
) -> Trust:
    runnable = [result for result in results if result.is_measured]
    identical = [result for result in runnable if not result.case.planted]
    detections = _detections(
        [result for result in runnable if result.case.planted and result.case.timed]
    )
    resolves = _smallest_found(detections)

    def forecast(replicates: int, parents: int) -> float | None:
        if noise is None:
            return None
        assumed = max(bias or 0.0, assumed_parent_bias(math.inf))
        from_noise = resolvable_change(noise, assumed, replicates, parents, alpha)
        if all(detection.reliable for detection in detections):
            return from_noise
        return None if resolves is None else max(from_noise, resolves)

    return Trust(
        cases=len(identical),
        false_alarms=sum(result.has_changed for result in identical),
        inconclusive=sum(result.verdict == "inconclusive" for result in identical),
        replicate_noise=noise,
        parent_bias=bias,
        resolves_quickly=forecast(REPLICATES_FOR_CHANGE, PARENTS),
        resolves_at_best=forecast(MOST_REPLICATES, MOST_REPLICATES // 3),
        detections=detections,
        resolves=resolves,
        missed_percents=_missed(detections, threshold_percent),
        looked_slower=sum(result.looks_slower for result in identical),
    )


def _noise(identical: Sequence[Evidence]) -> float | None:
    """With identical sides the true ratio is 1, so every replicate is pure error."""
    measured = (case for case in identical if case.replicates)
    errors = [
        abs(sample.ratio.value) for case in measured for sample in case.quick.samples()["wall"]
    ]
    return _MEDIAN_TO_SD * statistics.median(errors) if errors else None


def _detections(copies: Sequence[CaseResult]) -> list[Detection]:
    """The smallest first. A copy that the budget never reached was not found."""
    verdicts: dict[float, list[str]] = {}
    for copy in copies:
        # A workload with a threshold of its own is meant to let small slowdowns through.
        if not copy.case.threshold or copy.case.planted >= CLEARLY_PAST * copy.threshold:
            verdicts.setdefault(round(100 * copy.case.planted, 6), []).append(copy.verdict)
    return [
        Detection(percent, len(of_copies), of_copies.count("regressed"))
        for percent, of_copies in sorted(verdicts.items())
    ]


def _smallest_found(detections: Sequence[Detection]) -> float | None:
    smallest = None
    for detection in reversed(detections):
        if not detection.reliable:
            break
        smallest = detection.percent / 100
    return smallest


def _missed(detections: Sequence[Detection], threshold_percent: float) -> list[float]:
    """A miss near the threshold is forgiven only if a larger slowdown was found."""
    past = [size for size in detections if size.percent > threshold_percent]
    if any(size.reliable for size in past):
        past = [size for size in past if size.percent >= CLEARLY_PAST * threshold_percent]
    return [size.percent for size in past if not size.reliable]

"""From evidence to results."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from abtest.engine import plain_notes
from abtest.engine.constants import (
    LEAST_GROWTH_BYTES,
    MEMORY_GROWTH,
    SAME_TIME_WITHIN,
    SLOW_FIRST_CALL_S,
)
from abtest.engine.evidence import (
    Evidence,
    Judgement,
    alpha_per_case,
    calls_needed,
    observed_biases,
)
from abtest.engine.outputs import confirm
from abtest.engine.self_test import trust_by_device
from abtest.engine.weighted import model_totals
from abtest.model.metrics import TIME
from abtest.model.reasons import Code, Reason, has_code
from abtest.model.records import NEW, REF, SIDES, Fault, Replicate
from abtest.model.results import (
    CaseResult,
    Change,
    Reading,
    Result,
    Rules,
    clock_behind,
)
from abtest.report.wording import failure_reason, worded
from abtest.stats.constants import REPLICATES_FOR_CHANGE
from abtest.stats.estimate import Estimate, Sample, overall
from abtest.stats.ratios import log_ratio, mean
from abtest.stats.stopping import is_change


def assess(evidence: Mapping[str, Evidence], rules: Rules, test_variance: bool = False) -> Result:
    alpha = alpha_per_case(rules, (case.case for case in evidence.values()))
    biases = observed_biases(evidence.values())
    results = []
    for case in evidence.values():
        judgement = case.judge(rules, alpha, biases)
        results.append(_with_metrics(_case_result(case, judgement, rules), case, rules, alpha))
    return Result(
        cases=[result for result in results if not result.case.planted],
        rules=rules,
        geomeans=geomeans(results),
        trust=trust_by_device(results, evidence, rules, biases, alpha) if test_variance else {},
        models=model_totals(results),
    )


def geomeans(results: Iterable[CaseResult]) -> dict[str, Change]:
    estimates: dict[str, list[Estimate]] = {}
    for result in results:
        if result.clocks and not result.case.planted:
            estimates.setdefault(result.case.device, []).append(result.clocks["wall"].estimate)
    return {device: Change.of(overall(estimates[device])) for device in estimates}


def _case_result(evidence: Evidence, judgement: Judgement, rules: Rules) -> CaseResult:
    checked = confirm.settled(evidence.case, evidence.outputs)
    result = CaseResult(
        case=evidence.case,
        verdict=judgement.decision,
        replicates=len(evidence.quick.replicates),
        calls=evidence.quick.calls,
        allowed=rules.allows(evidence.case),
        outputs=checked.status,
        outputs_detail=checked.detail or None,
        outputs_in_doubt=confirm.is_in_doubt(checked),
        largest_error=checked.error,
        threshold=rules.threshold_of(evidence.case),
    )
    if evidence.skip:
        return replace(result, verdict="skipped", reason=evidence.skip.reason)
    # A failure that the run ended too soon to try again is all that is known of the case.
    unrefuted = evidence.failures[-1] if evidence.failures and not evidence.replicates else None
    if failure := evidence.failure or unrefuted:
        failure = replace(failure, sides={s: _as_seen(f) for s, f in failure.sides.items()})
        sides = tuple(side for side in SIDES if side in failure.sides)
        return replace(result, verdict="failed", failed_sides=sides, reason=failure_reason(failure))
    if evidence.metrics.probes and not evidence.replicates:
        return replace(result, verdict="skipped", reason=worded("not_timed"))
    if not evidence.replicates:
        return replace(result, reason=worded("not_reached"))
    return _with_times(result, evidence, judgement, rules)


def _with_metrics(result: CaseResult, evidence: Evidence, rules: Rules, alpha: float) -> CaseResult:
    readings = {}
    has_run = evidence.replicates or evidence.metrics.probes
    for metric in rules.metrics_of(evidence.case) if has_run and result.verdict != "failed" else ():
        if reading := evidence.metric_reading(metric, rules, alpha):
            is_wanted = rules.asks_for(metric) or metric.from_turns
            readings[metric.name] = replace(reading, is_wanted=is_wanted)
    return replace(
        result, metrics=readings, fail_on=tuple(filter(rules.fails_on, (TIME, *readings)))
    )


def _as_seen(fault: Fault) -> Fault:
    """The exception by which a worker reports a failed process says nothing to its user."""
    return Fault(fault.kind, fault.message) if fault.error == "ProcessFailed" else fault


def _with_times(
    result: CaseResult, evidence: Evidence, judgement: Judgement, rules: Rules
) -> CaseResult:
    clocks = {clock: _reading(evidence, judgement, clock) for clock in judgement.estimates}
    clock = clock_behind(judgement.decision, clocks, result.threshold)
    first_call_s = {} if evidence.case.whole_process else _first_calls(evidence)
    caveats = (
        *plain_notes.notes(evidence, judgement),
        *_caveats(evidence, judgement, first_call_s),
    )
    # The least, because a library keeps its workspace from whichever case used it first.
    peaks = {s: min(r.sides[s].peak_device_bytes for r in evidence.replicates) for s in SIDES}
    peaks = peaks if "device" in clocks or evidence.quick.device_is_blind else {}
    call_peaks = _call_peaks(evidence)
    in_a_row = max(map(_calls, (*evidence.replicates, *evidence.plain.replicates)))
    replicates, reason, cause = result.replicates, None, None
    if judgement.check.is_shown:
        replicates = judgement.estimates["wall"].replicates
    if judgement.decision == "inconclusive":
        reason = _why_open(evidence, judgement, clocks[clock].change, rules)
    if not has_code(caveats, "synchronises"):
        cause = _cause(judgement, clocks, result.threshold)
    return replace(
        result,
        clocks=clocks,
        clock=clock,
        cause=cause,
        replicates=replicates,
        calls=evidence.quick.calls + sum(map(_calls, evidence.plain.replicates)),
        calls_in_a_row=0 if evidence.case.whole_process else in_a_row,
        measured_by="plain" if judgement.check.is_shown else "quick",
        reason=reason,
        first_call_s=first_call_s,
        peak_device_bytes=peaks,
        peak_bytes=call_peaks,
        memory_grew=_grew(call_peaks or peaks),
        caveats=caveats,
    )


def _calls(replicate: Replicate) -> int:
    return min(timing.calls for timing in replicate.sides.values())


def _call_peaks(evidence: Evidence) -> dict[str, int]:
    seen = {side: [r.sides[side].call_peak_bytes for r in evidence.replicates] for side in SIDES}
    known = {side: [n for n in sizes if n is not None] for side, sizes in seen.items()}
    return {side: min(sizes) for side, sizes in known.items() if sizes}


def _grew(peaks: Mapping[str, int]) -> bool:
    return bool(peaks) and peaks[NEW] > MEMORY_GROWTH * peaks[REF] + LEAST_GROWTH_BYTES


def _reading(evidence: Evidence, judgement: Judgement, clock: str) -> Reading:
    estimate = judgement.estimates[clock]
    change = Change.of(estimate)
    plain = evidence.plain.counted if clock == "wall" else []
    plain_times = [mean(r.sides[REF].own_wall) for r in plain]
    if clock == "wall" and evidence.quick.stalls:
        ref_s = evidence.quick.mean_call_s(REF)
    else:
        # From one machine, since only ratios are merged across them.
        clocked = [r for r in evidence.quick.replicates if clock == "wall" or r.sides[REF].device]
        times = zip(evidence.quick.ref_call_s[clock], clocked, strict=True)
        ref_s = statistics.median(seconds for seconds, r in times if r.node == clocked[0].node)
    samples = _samples(evidence, clock)
    if plain:
        pairs = zip(plain_times, plain, strict=True)
        plain_s = statistics.median(seconds for seconds, r in pairs if r.node == plain[0].node)
        if judgement.check.is_shown or abs(log_ratio(ref_s, plain_s)) > SAME_TIME_WITHIN:
            ref_s, samples = plain_s, _paired(plain_times, evidence.plain.samples())
    # From the paired ratio: the sides' own medians drift with the machine, and would contradict it.
    new_s = ref_s * (1 + change.delta)
    return Reading(judgement.decisions[clock], change, ref_s, new_s, estimate, samples)


def _samples(evidence: Evidence, clock: str) -> dict[str, list[float]]:
    """Of the replicates behind the estimate, with new's time from the paired ratio again."""
    ref = list(evidence.quick.ref_call_s[clock])
    if clock == "wall" and evidence.quick.stalls:
        ref = [mean(r.sides[REF].own_wall) for r in evidence.quick.replicates if r.totals] or ref
    return _paired(ref, evidence.quick.samples()[clock])


def _paired(ref: list[float], samples: Sequence[Sample]) -> dict[str, list[float]]:
    pairs = zip(ref, samples, strict=True)
    return {REF: ref, NEW: [seconds * math.exp(sample.ratio.value) for seconds, sample in pairs]}


def _cause(judgement: Judgement, clocks: Mapping[str, Reading], threshold: float) -> str | None:
    if "device" not in clocks or not is_change(judgement.decision):
        return None
    sign = 1 if judgement.decision == "regressed" else -1
    wall, device = clocks["wall"], clocks["device"]
    if sign * device.change.delta <= threshold:
        return "launch"
    wall_gain, device_gain = (sign * (reading.new_s - reading.ref_s) for reading in (wall, device))
    beyond_kernel = wall_gain - device_gain > max(device_gain, threshold * wall.ref_s)
    if not beyond_kernel:
        return "kernel"
    # The launch alone may have settled the case, long before the device clock was precise.
    kernel_moved = min(sign * end for end in device.change.ci) > 0
    return "kernel and launch" if kernel_moved else "launch"


def _first_calls(evidence: Evidence) -> dict[str, float]:
    seen = {side: [r.sides[side].first_call_s for r in evidence.replicates] for side in SIDES}
    known = {side: [s for s in seconds if s is not None] for side, seconds in seen.items()}
    return {side: statistics.median_low(seconds) for side, seconds in known.items() if seconds}


def _worker_notes(evidence: Evidence) -> Iterator[Reason]:
    codes: dict[str, Code] = {
        "finished": "finished_work",
        "unfinished": "unfinished_work",
        "failed_child": "failed_child",
        "other_python": "other_python",
        "hidden_package": "hidden_package",
    }
    for note, code in codes.items():
        said = evidence.note(note)
        if len(said) == 2 and said[REF] == said[NEW]:
            # To await the same thing on both sides is what anyone would expect.
            if code != "finished_work":
                yield worded(code, sides=list(SIDES), what=said[REF])
        else:
            yield from (worded(code, sides=[side], what=what) for side, what in said.items())


def _compiler_trouble(evidence: Evidence) -> Iterator[Reason]:
    """In every process, since an earlier case there can cause a recompile too."""
    codes: dict[str, Code] = {"recompiles": "more_recompiles", "graph_breaks": "more_graph_breaks"}
    for name, code in codes.items():
        pairs = [[r.sides[side].counts.get(name, 0) for side in SIDES] for r in evidence.replicates]
        if all(new > ref for ref, new in pairs):
            yield worded(code, ref=pairs[0][0], new=pairs[0][1])


def _caveats(
    evidence: Evidence, judgement: Judgement, first_call_s: Mapping[str, float]
) -> tuple[Reason, ...]:
    replicates = (*evidence.replicates, *evidence.plain.counted)
    caveats = [caveat for replicate in replicates for caveat in replicate.caveats]
    caveats += _worker_notes(evidence)
    caveats += _compiler_trouble(evidence)
    if not has_code(caveats, "took_turns"):
        for failure in evidence.failures:
            caveats.append(worded("failed_once", failure=failure_reason(failure)))
    if evidence.quick.stalls and not judgement.check.overrules:
        caveats.append(worded("stalls"))
    if _is_crowded_process(evidence):
        caveats.append(worded("shared_core"))
    extra = {side: max(0.0, s - evidence.quick.call_s[side]) for side, s in first_call_s.items()}
    if extra and extra[NEW] > 2 * extra[REF] + max(SLOW_FIRST_CALL_S, evidence.quick.call_s[NEW]):
        caveats.append(worded("slow_first_call"))
    return tuple(dict.fromkeys(caveats))


def _is_crowded_process(evidence: Evidence) -> bool:
    case = evidence.case
    return (case.whole_process and case.threads == 1 and case.device == "cpu") and all(
        any(timing.counts.get("keeps_its_waits") for timing in replicate.sides.values())
        for replicate in evidence.replicates
    )


def _why_open(evidence: Evidence, judgement: Judgement, change: Change, rules: Rules) -> Reason:
    if judgement.withheld:
        return judgement.withheld
    if judgement.check.standing == "unconfirmed":
        return worded("awaits_plain_loop", signs=list(judgement.signs))
    if judgement.check.standing == "disputed":
        return worded("disputed")
    threshold = rules.threshold_of(evidence.case)
    few = len(evidence.quick.replicates) < REPLICATES_FOR_CHANGE
    past = change.ci[0] > threshold or change.ci[1] < -threshold
    needed = calls_needed(evidence.case, rules.min_calls, evidence.quick.call_s)
    if few or past or evidence.quick.calls < needed:
        return worded("too_few_replicates")
    if change.ci[1] - change.ci[0] < 2 * threshold:
        return worded("near_threshold")
    return worded("too_noisy")


def timed_seconds(evidence: Iterable[Evidence]) -> float:
    """How long CPU lanes spent inside timed blocks."""
    on_cpu = [case for case in evidence if case.case.device == "cpu"]
    replicates = (r for case in on_cpu for r in (*case.replicates, *case.plain.replicates))
    return sum(sum(t.wall) * t.loops for r in replicates for t in r.sides.values())

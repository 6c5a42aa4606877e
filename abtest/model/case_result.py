"""What a run concludes about one case."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from abtest.model.case import Case
from abtest.model.json_values import as_coded, as_text
from abtest.model.metrics import TIME, MetricReading
from abtest.model.profiles import Blamed
from abtest.model.reasons import Reason
from abtest.model.records import NEW, REF, SIDES, OutputStatus
from abtest.model.rules import Rules
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import looks_slower

_LARGEST_LOG_RATIO = 100.0

Verdict = Literal["improved", "regressed", "unchanged", "inconclusive", "failed", "skipped"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True)
class Change:
    """new/ref − 1 with its 95% interval."""

    delta: float
    ci: tuple[float, float]
    p_value: float

    @classmethod
    def of(cls, log_ratio: Estimate) -> "Change":
        low, high = (math.expm1(min(end, _LARGEST_LOG_RATIO)) for end in log_ratio.interval)
        return cls(math.expm1(log_ratio.value), (low, high), log_ratio.p_value)


@dataclass(frozen=True)
class Reading:
    """A case as one clock saw it. Times are seconds a call."""

    verdict: Verdict
    change: Change
    ref_s: float
    new_s: float
    estimate: Estimate
    """The same change as a log ratio, for pooling with others."""
    samples: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Each side's time in each replicate. In a paired run, the two lists line up."""

    def rate(self, amount: float | None, unit: float) -> dict[str, float]:
        """Each side's `unit`s a second, if one call does this `amount` of work."""
        if not (amount and self.ref_s and self.new_s):
            return {}
        return {REF: amount / unit / self.ref_s, NEW: amount / unit / self.new_s}


def clock_behind(verdict: Verdict, clocks: Mapping[str, Reading], threshold: float) -> str:
    """The clock that a case's row shows. An open case shows one by which it looks slower."""
    if verdict == "inconclusive":
        for clock, reading in clocks.items():
            if looks_slower(reading.estimate, threshold):
                return clock
    return next((clock for clock in clocks if clocks[clock].verdict == verdict), "wall")


@dataclass(frozen=True)
class CaseResult:
    case: Case
    verdict: Verdict
    clocks: Mapping[str, Reading] = field(default_factory=dict)
    """"wall", and on a GPU "device" too."""
    clock: str = "wall"
    """The clock behind the verdict. Every time and rate in the case's row is by this one."""
    cause: str | None = None
    """For a change on a GPU: "kernel", "launch" or "kernel and launch"."""
    replicates: int = 0
    calls: int = 0
    reason: Reason | None = None
    """Why it failed, was skipped or is still open."""
    failed_sides: tuple[str, ...] = ()
    allowed: bool = False
    first_call_s: Mapping[str, float] = field(default_factory=dict)
    peak_device_bytes: Mapping[str, int] = field(default_factory=dict)
    caveats: tuple[Reason, ...] = ()
    outputs: OutputStatus = "unchecked"
    outputs_detail: Reason | None = None
    """Where they differ, or why they are unchecked."""
    outputs_in_doubt: bool = False
    largest_error: float | None = None
    peak_bytes: Mapping[str, int] = field(default_factory=dict)
    """What one call takes on its device, if that was asked for."""
    memory_grew: bool = False
    threshold: float = Rules.threshold / 100
    """The one that it was judged by, as a fraction."""
    calls_in_a_row: int = 0
    """The most that were timed in one process. A cost that comes more rarely may be missed."""
    measured_by: Literal["quick", "plain"] = "quick"
    """Whose figures these are: the quick turns', or those of a plain loop that differs."""
    metrics: Mapping[str, MetricReading] = field(default_factory=dict)
    """By name. All else here is about time."""
    fail_on: Sequence[str] = (TIME,)
    """Those of its metrics that bear on the exit code, and time if that does."""
    blame: Sequence[Blamed] = ()
    """What accounts for its change in time, if it was profiled."""

    def by(self, name: str) -> "CaseResult":
        """The case with a metric in the place of its time, for code that follows a change.

        The reading's `ref_s` and `new_s` are then in the metric's unit. Its change is on the
        metric's scale, where a positive one is for the worse.
        """
        if name == TIME or self.verdict == "failed" or (self.unreached and not self.metrics):
            return self
        if not (seen := self.metrics.get(name)):
            return replace(self, verdict="skipped", clocks={})
        clocks = {}
        if seen.estimate and seen.ref is not None and seen.new is not None:
            change = Change.of(seen.estimate)
            reading = Reading(seen.verdict, change, seen.ref, seen.new, seen.estimate, seen.samples)
            clocks = {"wall": reading}
        return replace(
            self,
            verdict=seen.verdict,
            clocks=clocks,
            clock="wall",
            cause=None,
            replicates=seen.estimate.replicates if seen.estimate else 0,
            reason=seen.reason,
            threshold=seen.metric.threshold / 100,
        )

    @property
    def is_measured(self) -> bool:
        """Whether it has a time, or may yet get one; or for an untimed case, any number."""
        if self.case.timed and self.verdict != "skipped":
            return self.verdict != "failed"
        return any(reading.verdict != "failed" for reading in self.metrics.values())

    @property
    def has_only_metrics(self) -> bool:
        """Its time reads `skipped`, but nothing is amiss."""
        return self.is_measured and self.verdict == "skipped"

    @property
    def regressed_in(self) -> list[str]:
        """Time and the metrics, as far as they regressed."""
        verdicts = {TIME: self.verdict} | {name: m.verdict for name, m in self.metrics.items()}
        return [name for name, verdict in verdicts.items() if verdict == "regressed"]

    @property
    def has_changed(self) -> bool:
        """In time or in any metric, and either way."""
        verdicts = (self.verdict, *(reading.verdict for reading in self.metrics.values()))
        return any(verdict in ("regressed", "improved") for verdict in verdicts)

    def counts(self, name: str) -> bool:
        """Whether this metric, or time, bears on the exit code."""
        return name in self.fail_on and not self.allowed

    @property
    def tflops(self) -> dict[str, float]:
        return self.reading.rate(self.case.flops, 1e12) if self.reading else {}

    @property
    def gbps(self) -> dict[str, float]:
        return self.reading.rate(self.case.bytes, 1e9) if self.reading else {}

    @property
    def reading(self) -> Reading | None:
        return self.clocks.get(self.clock)

    @property
    def unreached(self) -> bool:
        return self.verdict == "inconclusive" and not self.clocks

    @property
    def looks_slower(self) -> bool:
        """Whether it is still open, and looks slower by either clock. That is never a pass."""
        return self.verdict == "inconclusive" and any(
            looks_slower(reading.estimate, self.threshold) for reading in self.clocks.values()
        )

    @property
    def faults(self) -> dict[str, bool]:
        """Each way to fail a run, and whether this case does."""
        return {
            "gave different outputs": self.outputs == "differ" and not self.allowed,
            "regressed": self.verdict == "regressed" and self.counts(TIME),
            **{
                f"regressed in {name}": reading.verdict == "regressed" and self.counts(name)
                for name, reading in self.metrics.items()
            },
            "failed on the new side only": self.failed_sides == (NEW,) and not self.allowed,
        }

    def gaps(self, must_settle: bool, strict: bool = False) -> dict[str, bool]:
        """Each way to leave an answer incomplete, but for looking slower, and whether it does."""
        is_open = self.verdict == "inconclusive" and not (self.unreached or self.looks_slower)
        gaps = {
            "never reached": self.unreached,
            "failed on both sides": self.failed_sides == SIDES,
            "with outputs in doubt": self.outputs_in_doubt,
            "inconclusive": must_settle and is_open and self.counts(TIME),
        }
        for name, reading in self.metrics.items():
            if self.counts(name):
                is_unread = reading.ref is None
                is_open = reading.verdict == "inconclusive" and not reading.looks_worse
                gaps[f"with {name} not measured"] = is_unread
                gaps[f"with {name} inconclusive"] = strict and is_open and not is_unread
        return {gap: holds and not self.allowed for gap, holds in gaps.items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.case.id,
            "workload": self.case.workload,
            "params": dict(self.case.params),
            "device": self.case.device,
            "threads": self.case.threads,
            "verdict": self.verdict,
            "looks_slower": self.looks_slower,
            **_numbers(self.reading),
            "replicates": self.replicates,
            "calls": self.calls,
            "calls_in_a_row": self.calls_in_a_row,
            "measured_by": self.measured_by,
            "outputs": self.outputs,
            "outputs_detail": as_text(self.outputs_detail),
            "largest_error": self.largest_error,
            "caveats": [str(caveat) for caveat in self.caveats],
            "reason": as_text(self.reason),
            "codes": {
                "reason": as_coded(self.reason),
                "caveats": [as_coded(caveat) for caveat in self.caveats],
                "outputs_detail": as_coded(self.outputs_detail),
            },
            "failed_sides": list(self.failed_sides),
            "allowed": self.allowed,
            "clock": self.clock,
            "cause": self.cause,
            "clocks": {
                clock: {"verdict": reading.verdict, **_numbers(reading), **_rates(self, reading)}
                for clock, reading in self.clocks.items()
            },
            "first_call_s": dict(self.first_call_s),
            "peak_device_bytes": dict(self.peak_device_bytes),
            "peak_bytes": dict(self.peak_bytes),
            "memory_grew": self.memory_grew,
            "tflops": self.tflops,
            "gbps": self.gbps,
            "metrics": {name: reading.to_json() for name, reading in self.metrics.items()},
            "blame": [vars(blamed) for blamed in self.blame],
            "model": self.case.model or None,
            "weight": self.case.weight or None,
        }

    def row(self, labels: Mapping[str, str]) -> dict[str, Any]:
        """For the CSV: flat, with a column for each label and parameter."""
        case, numbers = self.case, _numbers(self.reading)
        low, high = numbers["ci"] or (None, None)
        row = {
            "id": case.id,
            "workload": case.workload,
            "device": case.device,
            "threads": case.threads,
            "verdict": self.verdict,
            "delta": numbers["delta"],
            "ci_low": low,
            "ci_high": high,
            "p_value": numbers["p_value"],
            "delta_s": self.reading and self.reading.new_s - self.reading.ref_s,
            "ref_s": numbers["ref_s"],
            "new_s": numbers["new_s"],
            "replicates": self.replicates,
            "calls": self.calls,
            "outputs": self.outputs,
            "reason": as_text(self.reason),
            "caveats": "; ".join(self.caveats),
            "outputs_detail": as_text(self.outputs_detail),
            "largest_error": self.largest_error,
            "looks_slower": self.looks_slower,
            "calls_in_a_row": self.calls_in_a_row,
            "measured_by": self.measured_by,
        }
        for name in ("tflops", "gbps", "peak_bytes"):
            row |= {f"{side}_{name}": value for side, value in getattr(self, name).items()}
        if case.model:
            row |= {"model": case.model, "weight": case.weight}
        if "device" in self.clocks:
            row |= {"clock": self.clock, "cause": self.cause}
            for clock, reading in self.clocks.items():
                row[f"{clock}_delta"] = reading.change.delta
                row |= {f"{clock}_ref_s": reading.ref_s, f"{clock}_new_s": reading.new_s}
                for name, rates in _rates(self, reading).items():
                    row |= {f"{clock}_{side}_{name}": rate for side, rate in rates.items()}
            row |= {f"{side}_peak_device_bytes": n for side, n in self.peak_device_bytes.items()}
        for measured in self.metrics.values():
            row |= measured.row()
        row |= {f"label_{name}": value for name, value in labels.items()}
        return row | {f"param_{k}" if k in row else k: value for k, value in case.params.items()}


def _numbers(reading: Reading | None) -> dict[str, Any]:
    if reading is None:
        return dict.fromkeys(("delta", "ci", "p_value", "ref_s", "new_s"))
    change = reading.change
    times = {"ref_s": reading.ref_s, "new_s": reading.new_s}
    return {"delta": change.delta, "ci": list(change.ci), "p_value": change.p_value, **times}


def _rates(result: CaseResult, reading: Reading) -> dict[str, dict[str, float]]:
    case = result.case
    return {"tflops": reading.rate(case.flops, 1e12), "gbps": reading.rate(case.bytes, 1e9)}

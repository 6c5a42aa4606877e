"""What a run concludes."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from abtest.case import Case
from abtest.findings import Finding
from abtest.records import NEW, REF, SIDES, OutputStatus
from abtest.stats.estimate import Estimate

if TYPE_CHECKING:
    import pandas

JSON_SCHEMA = 1
_LARGEST_LOG_RATIO = 100.0

Verdict = Literal["improved", "regressed", "unchanged", "inconclusive", "failed", "skipped"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True)
class Rules:
    """What turns measurements into verdicts, and verdicts into an exit code."""

    threshold: float = 5.0
    alpha: float = 0.01
    allow: Sequence[str] = ()
    strict: bool = False
    min_calls: int | None = None

    def threshold_of(self, case: Case) -> float:
        """As a fraction."""
        return (case.threshold or self.threshold) / 100

    def allows(self, case: Case) -> bool:
        return any(fnmatchcase(case.workload, pattern) for pattern in self.allow)


RULE_OPTIONS = tuple(Rules.__dataclass_fields__)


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


@dataclass(frozen=True)
class CaseResult:
    case: Case
    verdict: Verdict
    clocks: Mapping[str, Reading] = field(default_factory=dict)
    """"wall", and on a GPU "device" too."""
    clock: str = "wall"
    """The clock behind the verdict."""
    cause: str | None = None
    """For a change on a GPU: "kernel", "launch" or "kernel and launch"."""
    replicates: int = 0
    calls: int = 0
    reason: str | None = None
    failed_sides: tuple[str, ...] = ()
    allowed: bool = False
    first_call_s: Mapping[str, float] = field(default_factory=dict)
    peak_device_bytes: Mapping[str, int] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()
    outputs: OutputStatus = "unchecked"
    outputs_detail: str | None = None
    """Where they differ, or why they are unchecked."""
    outputs_in_doubt: bool = False
    largest_error: float | None = None
    peak_bytes: Mapping[str, int] = field(default_factory=dict)
    """What one call takes on its device, if that was asked for."""
    memory_grew: bool = False

    def _rate(self, amount: float | None, unit: float) -> dict[str, float]:
        """Each side's `unit`s a second, by the GPU's own clock if there is one."""
        reading = self.clocks.get("device") or self.reading
        if not (amount and reading and reading.ref_s and reading.new_s):
            return {}
        return {REF: amount / unit / reading.ref_s, NEW: amount / unit / reading.new_s}

    @property
    def tflops(self) -> dict[str, float]:
        return self._rate(self.case.flops, 1e12)

    @property
    def gbps(self) -> dict[str, float]:
        return self._rate(self.case.bytes, 1e9)

    @property
    def reading(self) -> Reading | None:
        return self.clocks.get(self.clock)

    @property
    def unreached(self) -> bool:
        return self.verdict == "inconclusive" and not self.clocks

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.case.id,
            "workload": self.case.workload,
            "params": dict(self.case.params),
            "device": self.case.device,
            "threads": self.case.threads,
            "verdict": self.verdict,
            **_numbers(self.reading),
            "replicates": self.replicates,
            "calls": self.calls,
            "outputs": self.outputs,
            "outputs_detail": self.outputs_detail,
            "largest_error": self.largest_error,
            "caveats": list(self.caveats),
            "reason": self.reason,
            "failed_sides": list(self.failed_sides),
            "allowed": self.allowed,
            "clock": self.clock,
            "cause": self.cause,
            "clocks": {k: {"verdict": r.verdict, **_numbers(r)} for k, r in self.clocks.items()},
            "first_call_s": dict(self.first_call_s),
            "peak_device_bytes": dict(self.peak_device_bytes),
            "peak_bytes": dict(self.peak_bytes),
            "memory_grew": self.memory_grew,
            "tflops": self.tflops,
            "gbps": self.gbps,
            "model": self.case.model or None,
            "weight": self.case.weight or None,
        }


def _numbers(reading: Reading | None) -> dict[str, Any]:
    if reading is None:
        return dict.fromkeys(("delta", "ci", "p_value", "ref_s", "new_s"))
    change = reading.change
    times = {"ref_s": reading.ref_s, "new_s": reading.new_s}
    return {"delta": change.delta, "ci": list(change.ci), "p_value": change.p_value, **times}


@dataclass(frozen=True)
class Detection:
    """How many slowdowns of one size were planted, and how many were found."""

    percent: float
    planted: int
    found: int


@dataclass(frozen=True)
class Trust:
    """What `--test-variance` learned about one kind of device. Spreads are fractions."""

    cases: int
    false_alarms: int
    inconclusive: int
    replicate_noise: float | None
    parent_bias: float | None
    resolves_quickly: float | None
    """The smallest change confirmed with the fewest replicates that can confirm one."""
    resolves_at_best: float | None
    detections: Sequence[Detection]

    @property
    def trusted(self) -> bool:
        return not self.false_alarms and self.inconclusive <= self.cases // 4


@dataclass(frozen=True)
class OpShare:
    op: str
    calls: int
    share: float
    """Of the model's time on ref."""
    change: Change


@dataclass(frozen=True)
class ModelTotal:
    """A recording's calls, added up. Times are for the calls that were timed."""

    name: str
    device: str
    threads: int
    calls: int
    timed_calls: int
    ref_s: float
    change: Change | None
    ops: Sequence[OpShare]

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key not in ("change", "ops")}
        change = vars(self.change) if self.change else dict.fromkeys(("delta", "ci", "p_value"))
        return own | {
            "covered": self.timed_calls / self.calls,
            "new_s": self.ref_s * (1 + (self.change.delta if self.change else 0)),
            **change,
            "ops": [
                {"op": op.op, "calls": op.calls, "share": op.share, **vars(op.change)}
                for op in self.ops
            ],
        }


@dataclass(frozen=True)
class Hunted:
    """How `hunt` came by one of a run's cases."""

    case_id: str
    searched: int
    best_by_generation: Sequence[float]
    """Each is the largest of many noisy deltas, so it is too high."""
    genome: Sequence[Sequence[float]] = ()
    """From which a later hunt can go on."""


@dataclass(frozen=True)
class Difference:
    what: str
    ref: str | None
    new: str | None


@dataclass(frozen=True)
class Result:
    cases: Sequence[CaseResult]
    rules: Rules
    geomeans: Mapping[str, Change]
    """For each kind of device, by the wall clock."""
    environments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    differences: Sequence[Difference] = ()
    machine: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    shortfalls: Sequence[str] = ()
    """What was asked for and could not be had. Each makes the answer incomplete."""
    trust: Mapping[str, Trust] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    hunted: Sequence[Hunted] = ()
    models: Sequence[ModelTotal] = ()
    columns: Sequence[str] = ()
    """The optional columns that the run was asked for."""
    paired: bool = True
    interrupted: bool = False
    stopped: str | None = None
    """Why the run was cut short in a way that voids its answer."""
    elapsed_s: float | None = None
    timed_share: float | None = None
    """The part of the lanes' time, start-up aside, that was spent inside timed blocks."""
    folder: Path | None = None

    @property
    def summary(self) -> dict[str, int]:
        counts = Counter(case.verdict for case in self.cases)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    @property
    def exit_code(self) -> int:
        return self.conclusion[0]

    @property
    def conclusion(self) -> tuple[int, str]:
        """The exit code, and the reason for it in a sentence."""
        if self.interrupted:
            return 130, "Interrupted: this is what was known."
        if self.stopped:
            return 2, f"Stopped: {self.stopped}"
        counted = [case for case in self.cases if not case.allowed]
        failures = _sentence(
            (sum(case.outputs == "differ" for case in counted), "gave different outputs"),
            (sum(case.verdict == "regressed" for case in counted), "regressed"),
            (sum(case.failed_sides == (NEW,) for case in counted), "failed on the new side only"),
        )
        if failures:
            return 1, f"{failures}."
        if all(c.verdict in ("failed", "skipped") for c in self.cases) and counted:
            return 2, "Nothing could be measured."
        unsettled = sum(c.verdict == "inconclusive" and not c.unreached for c in counted)
        too_open = self.rules.strict or 2 * unsettled > len(counted)
        gaps = _sentence(
            (sum(case.unreached for case in counted), "never reached"),
            (sum(case.failed_sides == SIDES for case in counted), "failed on both sides"),
            (sum(case.outputs_in_doubt for case in counted), "with outputs in doubt"),
            (unsettled if too_open else 0, "inconclusive"),
        )
        tolerated = sum(c.verdict == "regressed" for c in self.cases)
        start = "Nothing regressed" + (f" but {tolerated} allowed" if tolerated else "")
        if gaps or self.shortfalls:
            return 3, f"{start}; the answer is incomplete: {gaps or 'see the top of the report'}."
        return 0, f"{start}."

    def to_json(self) -> dict[str, Any]:
        code, sentence = self.conclusion
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": code,
            "conclusion": sentence,
            "summary": self.summary,
            "geomean": {device: vars(change) for device, change in self.geomeans.items()},
            "warnings": [*self.shortfalls, *self.warnings],
            "findings": [finding.to_json() for finding in self.findings],
            **({"hunt": [vars(each) for each in self.hunted]} if self.hunted else {}),
            "outputs": {s: sum(c.outputs == s for c in self.cases) for s in get_args(OutputStatus)},
            "models": [model.to_json() for model in self.models],
            "environments": self.environments,
            "differences": [vars(difference) for difference in self.differences],
            "machine": self.machine,
            "rules": vars(self.rules),
            "paired": self.paired,
            "elapsed_s": self.elapsed_s,
            "timed_share": self.timed_share,
            "run_folder": self.folder and str(self.folder),
            "test_variance": {
                device: vars(trust)
                | {"trusted": trust.trusted, "detections": [vars(d) for d in trust.detections]}
                for device, trust in self.trust.items()
            },
            "cases": [case.to_json() for case in self.cases],
        }
        return {key: strict_json(value) for key, value in data.items()}

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for each case, with a column for each parameter."""
        return [_row(case) for case in self.cases]

    def to_dataframe(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.rows())


def _sentence(*counts: tuple[int, str]) -> str:
    return ", ".join(f"{n} case{'s' * (n != 1)} {what}" for n, what in counts if n)


def strict_json(value: Any) -> Any:
    """JSON has no infinity or NaN, though a parameter can be either."""
    if isinstance(value, Mapping):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _row(result: CaseResult) -> dict[str, Any]:
    case, numbers = result.case, _numbers(result.reading)
    low, high = numbers["ci"] or (None, None)
    row = {
        "id": case.id,
        "workload": case.workload,
        "device": case.device,
        "threads": case.threads,
        "verdict": result.verdict,
        "delta": numbers["delta"],
        "ci_low": low,
        "ci_high": high,
        "p_value": numbers["p_value"],
        "delta_s": result.reading and result.reading.new_s - result.reading.ref_s,
        "ref_s": numbers["ref_s"],
        "new_s": numbers["new_s"],
        "replicates": result.replicates,
        "calls": result.calls,
        "outputs": result.outputs,
        "reason": result.reason,
        "caveats": "; ".join(result.caveats),
        "outputs_detail": result.outputs_detail,
        "largest_error": result.largest_error,
    }
    for name in ("tflops", "gbps", "peak_bytes"):
        row |= {f"{side}_{name}": value for side, value in getattr(result, name).items()}
    if case.model:
        row |= {"model": case.model, "weight": case.weight}
    if "device" in result.clocks:
        row |= {"clock": result.clock, "cause": result.cause}
        for clock, reading in result.clocks.items():
            row[f"{clock}_delta"] = reading.change.delta
            row |= {f"{clock}_ref_s": reading.ref_s, f"{clock}_new_s": reading.new_s}
        row |= {f"{side}_peak_device_bytes": n for side, n in result.peak_device_bytes.items()}
    return row | {f"param_{k}" if k in row else k: value for k, value in case.params.items()}

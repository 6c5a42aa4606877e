"""What a run concludes."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from abtest.model import result_json
from abtest.model.case import Case
from abtest.model.conclusion import conclusion
from abtest.model.findings import Finding
from abtest.model.reasons import Reason
from abtest.model.records import NEW, REF, SIDES, OutputStatus
from abtest.model.result_json import JSON_SCHEMA as JSON_SCHEMA
from abtest.model.result_json import strict_json as strict_json
from abtest.model.trust import Detection as Detection
from abtest.model.trust import Trust as Trust
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import looks_slower

if TYPE_CHECKING:
    import pandas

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
            "regressed": self.verdict == "regressed" and not self.allowed,
            "failed on the new side only": self.failed_sides == (NEW,) and not self.allowed,
        }

    def gaps(self, must_settle: bool) -> dict[str, bool]:
        """Each way to leave an answer incomplete, but for looking slower, and whether it does."""
        is_open = self.verdict == "inconclusive" and not (self.unreached or self.looks_slower)
        gaps = {
            "never reached": self.unreached,
            "failed on both sides": self.failed_sides == SIDES,
            "with outputs in doubt": self.outputs_in_doubt,
            "inconclusive": must_settle and is_open,
        }
        return {gap: holds and not self.allowed for gap, holds in gaps.items()}

    def to_json(self) -> dict[str, Any]:
        return result_json.case_json(self)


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
        return result_json.model_json(self)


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
    labels: Mapping[str, str] = field(default_factory=dict)
    started: str | None = None
    import_paths: Sequence[Path] = ()
    """Folders that both sides could import from."""

    @property
    def summary(self) -> dict[str, int]:
        counts = Counter(case.verdict for case in self.cases)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    @property
    def by_device(self) -> dict[str, list[CaseResult]]:
        devices: dict[str, list[CaseResult]] = {}
        for case in self.cases:
            devices.setdefault(case.case.device, []).append(case)
        return devices

    @property
    def counted(self) -> list[CaseResult]:
        """The cases that bear on the exit code."""
        return [case for case in self.cases if not case.allowed]

    @property
    def looking_slower(self) -> list[CaseResult]:
        return [case for case in self.counted if case.looks_slower]

    @property
    def must_settle(self) -> bool:
        """Whether its inconclusive cases make the answer incomplete."""
        timed = [case for case in self.counted if case.clocks]
        unsettled = sum(case.verdict == "inconclusive" for case in timed)
        return self.rules.strict or 2 * unsettled > len(timed)

    @property
    def exit_code(self) -> int:
        return self.conclusion[0]

    @property
    def conclusion(self) -> tuple[int, str]:
        """The exit code, and the reason for it in a sentence."""
        return conclusion(self)

    def to_json(self) -> dict[str, Any]:
        return result_json.result_json(self)

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for each case, with a column for each parameter."""
        return [result_json.case_row(case, self.labels) for case in self.cases]

    def to_dataframe(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.rows())

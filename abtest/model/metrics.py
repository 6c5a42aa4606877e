"""What is judged of a case besides its time. A metric is a row here, or in a suite's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from abtest.model.json_values import as_coded, as_text
from abtest.model.reasons import Reason
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import looks_slower

TIME = "time"
ALL = "all"
"""For `--fail-on`. Like `TIME`, it is no metric's name."""


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str = ""
    threshold: float = 5.0
    """The smallest change that matters, in percent."""
    floor: float = 0.0
    """The smallest change that matters to a value near zero, in its unit."""
    better: Literal["lower", "higher"] = "lower"
    code: str = ""
    """An expression over the case's variables and `result`. Without it, abtest measures it."""
    from_turns: bool = False
    """`code` is read at the end of each timed replicate, so it needs no process of its own."""

    @property
    def worse_sign(self) -> int:
        return 1 if self.better == "lower" else -1


# The floor is the size of a pointer: a list that gains one item a call is past it.
LEAK = Metric("leak", "bytes/call", threshold=10.0, floor=6.0)
# The kernel counts resident memory in batches of pages.
PEAK_MEMORY = Metric("peak_memory", "bytes", threshold=10.0, floor=2**20)
# First calls cannot take turns, so the machine's drift is in them.
FIRST_CALL = Metric("first_call", "s", threshold=15.0, floor=0.02)
# Half of the 0.5% that it is meant to show.
INSTRUCTIONS = Metric("instructions", "instructions", threshold=0.25, floor=1.0)

WATCHED = (LEAK, PEAK_MEMORY, FIRST_CALL)
"""Looked at in every run."""
BUILT_IN = (*WATCHED, INSTRUCTIONS)

MetricVerdict = Literal["improved", "regressed", "unchanged", "inconclusive", "failed"]


@dataclass(frozen=True)
class MetricReading:
    """One metric of one case. Values are in the metric's unit."""

    metric: Metric
    verdict: MetricVerdict
    ref: float | None = None
    new: float | None = None
    difference_ci: tuple[float, float] | None = None
    """The 95% interval of new − ref."""
    estimate: Estimate | None = None
    """The change on the scale of `stats.scale`, positive if it is for the worse."""
    samples: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Each side's value in each replicate."""
    measured_by: Literal["watch", "probes", "turns"] = "watch"
    """A watch is one cheap look, which can only say that nothing stands out."""
    calls: int = 0
    """For a leak: the most calls in a row over which memory was followed."""
    reason: Reason | None = None
    """Why it failed or is still open."""
    is_wanted: bool = False
    """It was asked for, or it is the case's own."""

    @property
    def is_notable(self) -> bool:
        return self.is_wanted or self.verdict != "unchanged"

    @property
    def difference(self) -> float | None:
        return None if self.ref is None or self.new is None else self.new - self.ref

    @property
    def delta(self) -> float | None:
        """(new − ref) / |ref|, or None where ref is too near zero for a ratio to mean much."""
        if self.difference is None or not self.ref or abs(self.ref) < self.metric.floor:
            return None
        return self.difference / abs(self.ref)

    @property
    def ci(self) -> tuple[float, float] | None:
        """The interval of `delta`, or of the difference where there is no delta."""
        if not self.difference_ci or not self.ref or self.delta is None:
            return self.difference_ci
        low, high = self.difference_ci
        return low / abs(self.ref), high / abs(self.ref)

    @property
    def looks_worse(self) -> bool:
        if self.verdict != "inconclusive" or not self.estimate:
            return False
        return looks_slower(self.estimate, self.metric.threshold / 100)

    def to_json(self) -> dict[str, Any]:
        return {
            "unit": self.metric.unit,
            "ref": self.ref,
            "new": self.new,
            "delta": self.delta,
            "ci": self.ci and list(self.ci),
            "verdict": self.verdict,
            "looks_worse": self.looks_worse,
            "difference": self.difference,
            "difference_ci": self.difference_ci and list(self.difference_ci),
            "p_value": self.estimate and self.estimate.p_value,
            "better": self.metric.better,
            "threshold": self.metric.threshold,
            "floor": self.metric.floor,
            "replicates": self.estimate.replicates if self.estimate else 0,
            "measured_by": self.measured_by,
            "calls": self.calls or None,
            "reason": as_text(self.reason),
            "codes": {"reason": as_coded(self.reason)},
        }

    def row(self) -> dict[str, Any]:
        """For the CSV. The interval is always that of the difference, so a column has one unit."""
        low, high = self.difference_ci or (None, None)
        cells = {
            "verdict": self.verdict,
            "ref": self.ref,
            "new": self.new,
            "delta": self.delta,
            "difference_low": low,
            "difference_high": high,
            "unit": self.metric.unit,
        }
        return {f"{self.metric.name}_{column}": cell for column, cell in cells.items()}

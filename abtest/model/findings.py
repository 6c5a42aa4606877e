"""A finding: one statement about many cases."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from abtest.model.case import Case
from abtest.model.metrics import LEAK, TIME
from abtest.model.profiles import Blamed, Profile
from abtest.model.profiles import Gain as Gain
from abtest.system.serial import from_data, to_data

ALL_CASES = "all cases"
"""The `where` of a rule that has no condition."""


@dataclass(frozen=True)
class Spread:
    """How the changed cases differ: each is new/ref − 1."""

    median: float
    least: float
    most: float

    @classmethod
    def of(cls, deltas: Sequence[float]) -> "Spread":
        by_size = sorted(deltas, key=abs)
        return cls(statistics.median(deltas), by_size[0], by_size[-1])


@dataclass(frozen=True)
class Shrunk:
    """A simpler case than a finding's example, which still shows the change."""

    case: Case
    values: Sequence[float]
    """On ref, and on new."""


@dataclass(frozen=True)
class Amount:
    """A metric's values in the cases that changed, in its unit."""

    unit: str
    better: Literal["lower", "higher"]
    ref: Sequence[float]
    """The least and the most."""
    new: Sequence[float]
    example: Sequence[float]
    """On ref, and on new."""


@dataclass(frozen=True)
class Finding:
    kind: str
    """"rule", "cases" (no rule was confirmed), "shift" or "overhead"."""
    workload: str
    """"*" for all of them."""
    device: str
    mode: str
    threads: int
    where: str
    delta: float
    """new/ref − 1. Infinite where a metric is too near zero on one side for a ratio."""
    ci: Sequence[float]
    """Of `delta`, or of the mean difference where that is infinite."""
    case_ids: Sequence[str]
    """The run's own. The counts below also have the cases that were drawn to find the rule."""
    inside: int
    changed: int
    example: Case
    """The worst case that was confirmed."""
    example_s: Sequence[float]
    """On ref, and on new. Empty unless the finding is about time."""
    outside: int = 0
    outside_changed: int = 0
    outside_unchanged: int = 0
    confirmed_on: int = 0
    added_s: float | None = None
    added_ci: Sequence[float] = ()
    reproducer: str | None = None
    """A script in the run's folder."""
    profile: Sequence[Gain] = ()
    metric: str = TIME
    amount: Amount | None = None
    """For any metric but time."""
    spread: Spread | None = None
    """Unless it has no ratio."""
    shrunk: Shrunk | None = None
    blame: Sequence[Blamed] = ()
    """That of its example."""
    unsampled: str = ""

    @property
    def is_regression(self) -> bool:
        higher_is_better = self.amount is not None and self.amount.better == "higher"
        return self.delta < 0 if higher_is_better else self.delta > 0

    @property
    def example_values(self) -> Sequence[float]:
        """On ref and on new, in `unit`."""
        return self.amount.example if self.amount else self.example_s

    @property
    def unit(self) -> str:
        return self.amount.unit if self.amount else "s"

    @property
    def simplest(self) -> Shrunk:
        """What its reproducer runs."""
        return self.shrunk or Shrunk(self.example, self.example_values)

    def with_example(self, case: Case, values: Sequence[float]) -> "Finding":
        if self.amount:
            return replace(self, example=case, amount=replace(self.amount, example=values))
        return replace(self, example=case, example_s=values)

    def with_profile(self, profile: Profile) -> "Finding":
        return replace(
            self, profile=profile.gains, blame=profile.blame, unsampled=profile.unsampled
        )

    def to_json(self) -> dict[str, Any]:
        """The example also has its id, by which readers find it among the cases."""
        data: dict[str, Any] = to_data(self)
        data["example"] = {"id": self.example.id, **data["example"]}
        if self.shrunk:
            data["shrunk"]["case"] = {"id": self.shrunk.case.id, **data["shrunk"]["case"]}
        if math.isinf(self.delta):
            data["delta"] = None
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Finding":
        example, delta, shrunk = _without_id(data["example"]), data["delta"], data.get("shrunk")
        if shrunk:
            shrunk = {**shrunk, "case": _without_id(shrunk["case"])}
        if delta is None:
            delta = math.copysign(math.inf, sum(data["ci"]))
        return from_data(cls, {**data, "example": example, "delta": delta, "shrunk": shrunk})


def _without_id(case: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in case.items() if key != "id"}


@dataclass(frozen=True)
class Pattern:
    """What the changed cases of several workloads share."""

    by: Literal["parameter", "class", "file", "function", "all"]
    where: str
    is_regression: bool
    cases: int
    """All that share it, and were timed."""
    mean: float
    """Their geometric mean, as new/ref − 1."""
    case_ids: Sequence[str]
    """Those that changed in its direction."""
    spread: Spread
    opposite: int
    """How many changed the other way."""


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Regressions first. The metrics take turns, so that many of one cannot bury another's."""
    seen: Counter[tuple[str, bool]] = Counter()

    def turn(finding: Finding) -> tuple[bool, int]:
        kind = finding.metric, finding.is_regression
        seen[kind] += 1
        return not finding.is_regression, seen[kind]

    return sorted(sorted(findings, key=_gravity, reverse=True), key=turn)


def _gravity(finding: Finding) -> tuple[bool, float, float]:
    """A leak has no bound, so it outranks a change of any size. `ci` orders those with no ratio."""
    return finding.metric == LEAK.name, abs(finding.delta), abs(sum(finding.ci))

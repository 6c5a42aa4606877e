"""A finding: one statement about many cases."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from abtest.model.case import Case
from abtest.model.metrics import LEAK, TIME
from abtest.system.serial import from_data, to_data

ALL_CASES = "all cases"
"""The `where` of a rule that has no condition."""


@dataclass(frozen=True)
class Gain:
    """One entry of the two sides' profiles. Times are its own seconds in one call."""

    kind: str
    """"ATen op", "kernel" or "Python function"."""
    name: str
    ref_s: float
    new_s: float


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

    def with_example(self, case: Case, values: Sequence[float]) -> "Finding":
        if self.amount:
            return replace(self, example=case, amount=replace(self.amount, example=values))
        return replace(self, example=case, example_s=values)

    def to_json(self) -> dict[str, Any]:
        """The example also has its id, by which readers find it among the cases."""
        data: dict[str, Any] = to_data(self)
        data["example"] = {"id": self.example.id, **data["example"]}
        if math.isinf(self.delta):
            data["delta"] = None
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Finding":
        example = {key: value for key, value in data["example"].items() if key != "id"}
        delta = data["delta"]
        if delta is None:
            delta = math.copysign(math.inf, sum(data["ci"]))
        return from_data(cls, {**data, "example": example, "delta": delta})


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

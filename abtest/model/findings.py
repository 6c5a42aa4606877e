"""A finding: one statement about many cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from abtest.model.case import Case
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
    ci: Sequence[float]
    case_ids: Sequence[str]
    """The run's own. The counts below also have the cases that were drawn to find the rule."""
    inside: int
    changed: int
    example: Case
    example_s: Sequence[float]
    """On ref, and on new."""
    outside: int = 0
    outside_changed: int = 0
    outside_unchanged: int = 0
    confirmed_on: int = 0
    added_s: float | None = None
    added_ci: Sequence[float] = ()
    reproducer: str | None = None
    """A script in the run's folder."""
    profile: Sequence[Gain] = ()

    def to_json(self) -> dict[str, Any]:
        """The example also has its id, by which readers find it among the cases."""
        data: dict[str, Any] = to_data(self)
        data["example"] = {"id": self.example.id, **data["example"]}
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Finding":
        example = {key: value for key, value in data["example"].items() if key != "id"}
        return from_data(cls, {**data, "example": example})

"""Kernel templates' times on many shapes, and the best few of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from abtest.model.results import JSON_SCHEMA, strict_json


@dataclass(frozen=True)
class Template:
    options: Mapping[str, Any]
    workload: str | None = None
    """For a tuned candidate: the workload and mode that its options belong to."""


@dataclass(frozen=True)
class Shape:
    name: str
    count: float
    library_time: float
    """Infinite where the library has none."""
    times: Mapping[int, float]
    """By the template's place in the log's list. One that failed or was not tried is absent."""

    def choice(self, allowed: Sequence[int]) -> int | None:
        """The fastest of these templates, or None for the library, which wins a tie."""
        faster = [template for template in allowed if self.time_with(template) < self.library_time]
        return min(faster, key=self.time_with, default=None)

    def time_with(self, choice: int | None) -> float:
        return self.library_time if choice is None else self.times.get(choice, math.inf)


@dataclass(frozen=True)
class TemplateLog:
    shapes: Sequence[Shape]
    templates: Sequence[Template]
    unit: str
    library: str
    """What to call the choice that is always allowed."""
    notes: Sequence[str] = ()
    """What was left out, merged or assumed."""


@dataclass(frozen=True)
class Solution:
    n: int
    chosen: Sequence[int]
    """Places in the log's list of templates: fewer than `n` where more would not help."""
    total_time: float | None
    """None where no `n` templates were found that run every shape."""
    lower_bound: float
    """No `n` templates do better. Infinite where none can run every shape."""

    @property
    def status(self) -> str:
        if self.total_time is None:
            return "infeasible" if self.lower_bound == math.inf else "unknown"
        return "unproven" if self.gap else "optimal"

    @property
    def gap(self) -> float | None:
        """The share of the total time that better templates might still save."""
        if self.total_time is None:
            return None
        return 1 - self.lower_bound / self.total_time if self.total_time else 0.0


def totals_by_size(solutions: Sequence[Solution]) -> dict[int, float]:
    """The curve, less each N that has no set that runs every shape."""
    return {
        solution.n: solution.total_time for solution in solutions if solution.total_time is not None
    }


@dataclass(frozen=True)
class Selected:
    log: TemplateLog
    solutions: Sequence[Solution]
    knee: int | None
    interrupted: bool = False
    verbose: bool = False
    """Whether the report and the JSON give each shape's choice."""

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        return 3 if self.solutions[-1].total_time is None else 0

    def to_json(self) -> dict[str, Any]:
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": self.exit_code,
            "unit": self.log.unit,
            "shape_count": len(self.log.shapes),
            "template_count": len(self.log.templates),
            "knee": self.knee,
            "notes": self.log.notes,
            "solutions": [self._entry(solution) for solution in self.solutions],
        }
        return dict(strict_json(data))

    def _entry(self, solution: Solution) -> dict[str, Any]:
        templates = [self.log.templates[place] for place in solution.chosen]
        entry: dict[str, Any] = {
            "n": solution.n,
            "total_time": solution.total_time,
            "templates": [template.options for template in templates],
            "status": solution.status,
            "optimal": solution.status == "optimal",
            "gap": solution.gap,
            "lower_bound": None if solution.status == "infeasible" else solution.lower_bound,
        }
        if self.log.templates and self.log.templates[0].workload:
            entry["workloads"] = [template.workload for template in templates]
        if self.verbose and solution.total_time is not None:
            entry["choices"] = [_choice_entry(shape, solution) for shape in self.log.shapes]
        return entry


def _choice_entry(shape: Shape, solution: Solution) -> dict[str, Any]:
    choice = shape.choice(solution.chosen)
    return {
        "shape": shape.name,
        "count": shape.count,
        "time": shape.time_with(choice),
        "template": None if choice is None else solution.chosen.index(choice),
    }

"""What a bisection concludes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abtest.model.metrics import TIME, MetricReading
from abtest.model.results import JSON_SCHEMA, CaseResult, Change, Rules, strict_json


@dataclass(frozen=True)
class Moved:
    """A package's version on each side, or None where it is absent."""

    name: str
    ref: str | None
    new: str | None


@dataclass(frozen=True)
class Packages:
    parts: Sequence[Sequence[Moved]]
    """It takes all of the parts. The packages of one part cannot be upgraded apart."""
    pins: Sequence[str]
    to_remove: Sequence[str]
    """With the pins, what undoes it in the new environment."""
    is_undone: bool | None
    """Whether that was seen to, together with undoing the earlier culprits."""

    def to_json(self) -> dict[str, Any]:
        moved = [vars(package) for part in self.parts for package in part]
        return {
            "package": moved[0]["name"],
            "packages": moved,
            "together": len(self.parts) > 1,
            "pins": self.pins,
            "remove": self.to_remove,
            "undone": self.is_undone,
        }


@dataclass(frozen=True)
class Culprit:
    kind: str
    """"culprit"; "gradual" if no single step is past the threshold; or "unclear"."""
    parent: str
    """The last version known to be good."""
    candidates: Sequence[str]
    """More than one where some could not be measured, or where it is gradual."""
    cases: Sequence[CaseResult]
    """The worst first."""
    metric: str = TIME
    """What got worse."""
    packages: Packages | None = None
    """With `--packages`."""

    @property
    def commit(self) -> str:
        return self.candidates[-1]

    @property
    def change(self) -> Change | None:
        """In the worst case's time, if this step is about time."""
        reading = self.cases[0].reading
        return reading.change if reading and self.metric == TIME else None

    @property
    def metric_reading(self) -> MetricReading | None:
        """The worst case's, if this step is about another metric."""
        return self.cases[0].metrics.get(self.metric)

    def numbers(self) -> dict[str, Any]:
        """Those of its worst case."""
        names = ("unit", "ref", "new", "delta", "ci")
        if seen := self.metric_reading:
            values = (seen.metric.unit, seen.ref, seen.new, seen.delta, seen.ci)
        elif (times := self.cases[0].reading) and (change := self.change):
            values = ("s", times.ref_s, times.new_s, change.delta, change.ci)
        else:
            return dict.fromkeys(names)
        return dict(zip(names, values, strict=True))


@dataclass(frozen=True)
class Bisected:
    every_step: Sequence[Culprit]
    subjects: Mapping[str, str]
    """Each commit's title."""
    skipped: Mapping[str, str]
    versions: int
    comparisons: int
    folder: Path
    ends_complete: bool = True
    """Whether the two ends were compared on every case."""
    interrupted: bool = False
    rules: Rules = field(default_factory=Rules)
    unmeasured: Mapping[str, str] = field(default_factory=dict)
    """The metrics that the ends could not give for some case, with the reason."""
    of_packages: bool = False
    """Then `versions` counts the packages that differ."""

    def _is_asked_about(self, step: Culprit) -> bool:
        """A program that names no metric takes each step for a slowdown."""
        return step.metric in (TIME, *self.rules.metric) or self.rules.fails_on(step.metric)

    @property
    def steps(self) -> list[Culprit]:
        """Those of time, and of the metrics that `--metric` or `--fail-on` names."""
        return [step for step in self.every_step if self._is_asked_about(step)]

    @property
    def other_steps(self) -> list[Culprit]:
        return [step for step in self.every_step if not self._is_asked_about(step)]

    @property
    def culprits(self) -> list[Culprit]:
        return [step for step in self.steps if step.kind != "unclear"]

    @property
    def other_culprits(self) -> list[Culprit]:
        return [step for step in self.other_steps if step.kind != "unclear"]

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        counted = [step for step in self.steps if self.rules.fails_on(step.metric)]
        if any(step.kind != "unclear" for step in counted):
            return 1
        return 3 if counted or not self.ends_complete else 0

    def to_json(self) -> dict[str, Any]:
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": self.exit_code,
            "culprits": [self._entry(step) for step in self.culprits],
            "unclear": [self._entry(step) for step in self.steps if step.kind == "unclear"],
            "other_culprits": [self._entry(step) for step in self.other_culprits],
            "other_unclear": [
                self._entry(step) for step in self.other_steps if step.kind == "unclear"
            ],
            "unmeasured": [
                {"metric": name, "reason": why} for name, why in self.unmeasured.items()
            ],
            "skipped": [{"commit": name, "reason": why} for name, why in self.skipped.items()],
            "versions": self.versions,
            "comparisons": self.comparisons,
            "folder": str(self.folder),
        }
        return dict(strict_json(data))

    def as_text(self) -> str:
        return json.dumps(self.to_json(), indent=1) + "\n"

    def _entry(self, step: Culprit) -> dict[str, Any]:
        return {
            "commit": step.commit,
            "metric": step.metric,
            **step.numbers(),
            "subject": self.subjects.get(step.commit),
            "parent": step.parent,
            "range": step.candidates,
            "gradual": step.kind == "gradual",
            **(step.packages.to_json() if step.packages else {}),
            "cases": [case.to_json() for case in step.cases],
        }

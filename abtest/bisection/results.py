"""What a bisection concludes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abtest.model.results import JSON_SCHEMA, CaseResult, Change, strict_json


@dataclass(frozen=True)
class Culprit:
    kind: str
    """"culprit"; "gradual" if no single step is past the threshold; or "unclear"."""
    parent: str
    """The last version known to be good."""
    candidates: Sequence[str]
    """More than one where some could not be measured, or where it is gradual."""
    cases: Sequence[CaseResult]
    """The slowest first."""

    @property
    def commit(self) -> str:
        return self.candidates[-1]

    @property
    def change(self) -> Change | None:
        reading = self.cases[0].reading
        return reading.change if reading else None


@dataclass(frozen=True)
class Bisected:
    steps: Sequence[Culprit]
    subjects: Mapping[str, str]
    """Each commit's title."""
    skipped: Mapping[str, str]
    versions: int
    comparisons: int
    folder: Path
    ends_complete: bool = True
    """Whether the two ends were compared on every case."""
    interrupted: bool = False

    @property
    def culprits(self) -> list[Culprit]:
        return [step for step in self.steps if step.kind != "unclear"]

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        if self.culprits:
            return 1
        return 3 if self.steps or not self.ends_complete else 0

    def to_json(self) -> dict[str, Any]:
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": self.exit_code,
            "culprits": [self._entry(step) for step in self.culprits],
            "unclear": [self._entry(step) for step in self.steps if step.kind == "unclear"],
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
            "delta": step.change and step.change.delta,
            "ci": step.change and step.change.ci,
            "subject": self.subjects.get(step.commit),
            "parent": step.parent,
            "range": step.candidates,
            "gradual": step.kind == "gradual",
            "cases": [case.to_json() for case in step.cases],
        }

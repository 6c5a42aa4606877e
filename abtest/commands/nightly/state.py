"""What the nightly job remembers, and what it says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from abtest.model.case import Case
from abtest.model.results import JSON_SCHEMA, Result, strict_json

Trouble = Literal["slower", "fails", "outputs"]
Status = Literal["open", "fixed", "accepted", "rebaselined"]
AlertKind = Literal[
    "regression", "recovery", "culprit", "broken", "stale", "unavailable", "failed", "resumed"
]


@dataclass(frozen=True)
class Version:
    spec: str
    """An ENV that means this very build, on any machine."""
    night: int = 0
    """When it was first seen, which orders versions. A configured baseline has 0."""
    title: str = ""

    @property
    def name(self) -> str:
        scheme, _, rest = self.spec.partition(":")
        return rest[:10] if scheme == "git" else rest if scheme in ("pip", "conda") else self.spec


@dataclass
class Regression:
    """Cases of one workload that got worse between two versions."""

    number: int
    workload: str
    device: str
    trouble: Trouble
    good: Version
    bad: Version
    """Once accepted, the version at which that was done."""
    cases: list[Case]
    """The worst first."""
    deltas: dict[str, float]
    """Each slower case's, when it was found."""
    machine: str
    opened: str
    night: int
    status: Status = "open"
    latest_delta: float | None = None
    detail: str = ""
    culprits: str = ""
    note: str = ""
    fixed_on: int = 0
    """The night, once it is fixed."""

    @property
    def delta(self) -> float | None:
        return self.deltas.get(self.cases[0].id)

    def to_json(self) -> dict[str, Any]:
        ends = {"good": vars(self.good), "bad": vars(self.bad)}
        return vars(self) | ends | {"cases": [case.to_json() for case in self.cases]}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Regression":
        ends = {end: Version(**data[end]) for end in ("good", "bad")}
        return cls(**{**data, **ends, "cases": list(map(Case.from_json, data["cases"]))})

    def summary(self) -> dict[str, Any]:
        """For exports, where the cases' ids will do."""
        own = {key: value for key, value in vars(self).items() if key not in ("cases", "deltas")}
        ends = {"good": self.good.spec, "bad": self.bad.spec}
        return own | ends | {"delta": self.delta, "case_ids": [case.id for case in self.cases]}


@dataclass(frozen=True)
class Suspect:
    """Cases that looked worse than in `good`, and that measuring again left open."""

    good: Version
    cases: Sequence[Case]
    tries: int = 1


@dataclass(frozen=True)
class Alert:
    kind: AlertKind
    text: str
    regression: int | None = None


@dataclass
class State:
    key: str
    """Tells this job's environments and runs from another's in the same home."""
    nights: int = 0
    baseline: Version | None = None
    configured_baseline: str | None = None
    previous: Version | None = None
    """The latest version that was measured."""
    idle_nights: int = 0
    troubles_told: list[str] = field(default_factory=list)
    """Lasting problems that have been announced, so that they are not announced again."""
    regressions: list[Regression] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    outbox: list[Alert] = field(default_factory=list)
    """What the webhook has yet to take."""
    project: str = ""
    """What it follows, so that another project's nights do not land in it."""
    anchors: dict[str, Version] = field(default_factory=dict)
    """For each case that the baseline cannot run, the first version that could."""

    def with_status(self, *statuses: Status) -> list[Regression]:
        return [each for each in self.regressions if each.status in statuses]

    @property
    def needed(self) -> set[str]:
        """The versions that a later night may have to measure."""
        ends = [end for r in self.with_status("open", "accepted") for end in (r.good, r.bad)]
        ends += [*(each.good for each in self.suspects), *self.anchors.values()]
        versions = [self.baseline, self.previous, *ends]
        return {version.spec for version in versions if version}

    def rebaseline(self, version: Version) -> None:
        self.baseline = version
        for regression in self.with_status("open", "accepted"):
            regression.status = "rebaselined"
        self.suspects.clear()
        self.anchors.clear()

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "baseline": self.baseline and vars(self.baseline),
            "previous": self.previous and vars(self.previous),
            "regressions": [each.to_json() for each in self.regressions],
            "suspects": [
                {"good": vars(s.good), "cases": [c.to_json() for c in s.cases], "tries": s.tries}
                for s in self.suspects
            ],
            "outbox": [vars(alert) for alert in self.outbox],
            "anchors": {case_id: vars(version) for case_id, version in self.anchors.items()},
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "State":
        own = {end: data[end] and Version(**data[end]) for end in ("baseline", "previous")}
        own["regressions"] = list(map(Regression.from_json, data["regressions"]))
        own["suspects"] = [
            Suspect(
                Version(**each["good"]), list(map(Case.from_json, each["cases"])), each["tries"]
            )
            for each in data["suspects"]
        ]
        own["outbox"] = [Alert(**alert) for alert in data["outbox"]]
        own["anchors"] = {key: Version(**each) for key, each in data.get("anchors", {}).items()}
        return cls(**{**data, **own})


@dataclass
class Night:
    """One run of the nightly job."""

    state: State
    version: Version | None = None
    """None if there was nothing new."""
    alerts: list[Alert] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Why tonight's answer is incomplete."""
    notes: list[str] = field(default_factory=list)
    step: Result | None = None
    """Against the previous night's version."""
    drift: Result | None = None
    """Against the baseline."""
    folder: Path | None = None

    @property
    def exit_code(self) -> int:
        if any(alert.kind in ("regression", "broken") for alert in self.alerts):
            return 1
        return 3 if self.gaps else 0

    def to_json(self) -> dict[str, Any]:
        runs = {"previous": self.step, "baseline": self.drift}
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": self.exit_code,
            "night": self.state.nights,
            "version": self.version and self.version.spec,
            "baseline": self.state.baseline and self.state.baseline.spec,
            "alerts": [vars(alert) for alert in self.alerts],
            "open": [each.summary() for each in self.state.with_status("open")],
            "warnings": [*self.gaps, *self.notes],
            "undelivered": len(self.state.outbox),
            "comparisons": {name: run.to_json() for name, run in runs.items() if run},
        }
        return dict(strict_json(data))

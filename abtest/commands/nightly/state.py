"""What the nightly job remembers, and what it says."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from abtest.model.case import Case
from abtest.model.metrics import TIME, MetricReading
from abtest.model.results import JSON_SCHEMA, Result, Rules, strict_json
from abtest.system.serial import Serialisable, to_data

Trouble = Literal["slower", "worse", "fails", "outputs"]
"""Time gets "slower", and any other metric "worse"."""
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
        if scheme == "git":
            return rest[:10]
        return rest if scheme in ("pip", "conda") else self.spec


@dataclass(frozen=True)
class Values:
    """One case's metric on the good version and on a later one."""

    unit: str
    ref: float
    new: float
    delta: float | None
    """None where `ref` is too near zero for a ratio."""

    @classmethod
    def of(cls, reading: MetricReading | None) -> "Values | None":
        if not reading or reading.ref is None or reading.new is None:
            return None
        return cls(reading.metric.unit, reading.ref, reading.new, reading.delta)


@dataclass
class Regression(Serialisable):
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
    """Each case's change when it was found. For a metric, it is on that metric's scale."""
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
    metric: str = TIME
    """Failures and other outputs go with time."""
    values: Values | None = None
    """For another metric, the worst case's when it was found. Time has `delta` instead."""
    latest_values: Values | None = None

    @property
    def delta(self) -> float | None:
        return self.deltas.get(self.cases[0].id) if self.metric == TIME else None

    def summary(self) -> dict[str, Any]:
        """For exports, where the cases' ids will do."""
        return {
            **{key: value for key, value in vars(self).items() if key not in ("cases", "deltas")},
            "good": self.good.spec,
            "bad": self.bad.spec,
            "delta": self.delta,
            "values": to_data(self.values),
            "latest_values": to_data(self.latest_values),
            "case_ids": [case.id for case in self.cases],
        }


@dataclass(frozen=True)
class Suspect:
    """Cases that looked worse than in `good`, and that measuring again left open."""

    good: Version
    cases: Sequence[Case]
    tries: int = 1
    metric: str = TIME


@dataclass(frozen=True)
class Alert:
    kind: AlertKind
    text: str
    regression: int | None = None
    metric: str | None = None
    """That in which the regression's cases got slower or worse."""


@dataclass
class Search:
    """A bisection that is owed. It is recorded with its regressions, so it outlasts a kill."""

    regressions: list[int]
    """Their numbers. They share their versions and their metric."""
    run: str
    """The folder of the run that confirmed them."""
    folder: str
    restarts: int = 0
    """How often it has begun anew, since its folder was gone."""


@dataclass
class State(Serialisable):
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
    unreported: list[Alert] = field(default_factory=list)
    """What no run has printed and exited for, since it was killed first."""
    searches: list[Search] = field(default_factory=list)

    def with_status(self, *statuses: Status) -> list[Regression]:
        return [regression for regression in self.regressions if regression.status in statuses]

    @property
    def needed(self) -> set[str]:
        """The versions that a later night may have to measure."""
        versions = [self.baseline, self.previous, *self.anchors.values()]
        versions += [suspect.good for suspect in self.suspects]
        for regression in self.with_status("open", "accepted"):
            versions += [regression.good, regression.bad]
        return {version.spec for version in versions if version}

    def rebaseline(self, version: Version) -> None:
        self.baseline = version
        for regression in self.with_status("open", "accepted"):
            regression.status = "rebaselined"
        self.suspects.clear()
        self.anchors.clear()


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
    rules: Rules = field(default_factory=Rules)

    @property
    def regressed_without_failing(self) -> list[str]:
        """The metrics with a new regression that `--fail-on` does not name."""
        names = (alert.metric for alert in self.alerts if alert.kind == "regression")
        return [name for name in dict.fromkeys(names) if name and not self.rules.fails_on(name)]

    @property
    def exit_code(self) -> int:
        counted = (a for a in self.alerts if not a.metric or self.rules.fails_on(a.metric))
        if any(alert.kind in ("regression", "broken") for alert in counted):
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
            "alerts": to_data(self.alerts),
            "open": [regression.summary() for regression in self.state.with_status("open")],
            "warnings": [*self.gaps, *self.notes],
            "undelivered": len(self.state.outbox),
            "comparisons": {name: run.to_json() for name, run in runs.items() if run},
        }
        return dict(strict_json(data))

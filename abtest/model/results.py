"""What a run concludes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from abtest.model.case_result import VERDICTS as VERDICTS
from abtest.model.case_result import CaseResult as CaseResult
from abtest.model.case_result import Change as Change
from abtest.model.case_result import Reading as Reading
from abtest.model.case_result import Verdict as Verdict
from abtest.model.case_result import clock_behind as clock_behind
from abtest.model.conclusion import conclusion, reservations
from abtest.model.findings import Finding, Pattern, worst_first
from abtest.model.json_values import JSON_SCHEMA as JSON_SCHEMA
from abtest.model.json_values import as_coded
from abtest.model.json_values import strict_json as strict_json
from abtest.model.metrics import TIME, MetricVerdict
from abtest.model.profiles import Profile
from abtest.model.reasons import Reason
from abtest.model.records import OutputStatus
from abtest.model.rules import RULE_OPTIONS as RULE_OPTIONS
from abtest.model.rules import Rules as Rules
from abtest.model.trust import Detection as Detection
from abtest.model.trust import Trust as Trust
from abtest.system.serial import to_data

if TYPE_CHECKING:
    import pandas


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
        plain = {key: value for key, value in vars(self).items() if key not in ("change", "ops")}
        change = vars(self.change) if self.change else dict.fromkeys(("delta", "ci", "p_value"))
        return plain | {
            "covered": self.timed_calls / self.calls,
            "new_s": self.ref_s * (1 + (self.change.delta if self.change else 0)),
            **change,
            "ops": [
                {"op": op.op, "calls": op.calls, "share": op.share, **vars(op.change)}
                for op in self.ops
            ],
        }


@dataclass(frozen=True)
class Hunted:
    """How `hunt` came by one of a run's cases."""

    case_id: str
    searched: int
    best_by_generation: Sequence[float]
    """Each is the largest of many noisy deltas, so it is too high."""
    genome: Sequence[Sequence[float]] = ()
    """From which a later hunt can go on."""
    metric: str = TIME
    """What it searched by. A metric's deltas are on its scale, and positive for the worse."""
    best_values: Sequence[float] = ()
    """Behind the last of those deltas: on ref and on new, in the metric's unit."""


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
    """Those about time."""
    hunted: Sequence[Hunted] = ()
    models: Sequence[ModelTotal] = ()
    columns: Sequence[str] = ()
    """The optional columns that the run was asked for."""
    paired: bool = True
    interrupted: bool = False
    stopped: Reason | None = None
    """Why the run was cut short in a way that voids its answer."""
    elapsed_s: float | None = None
    timed_share: float | None = None
    """The part of the lanes' time, start-up aside, that was spent inside timed blocks."""
    folder: Path | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    started: str | None = None
    import_paths: Sequence[Path] = ()
    """Folders that both sides could import from."""
    metric_findings: Sequence[Finding] = ()
    patterns: Sequence[Pattern] = ()
    profiles: Sequence[Profile] = ()

    @property
    def all_findings(self) -> list[Finding]:
        return worst_first([*self.findings, *self.metric_findings])

    def with_findings(self, findings: Sequence[Finding]) -> "Result":
        """Released programs take each of `findings` for a change in time."""
        return replace(
            self,
            findings=[finding for finding in findings if finding.metric == TIME],
            metric_findings=[finding for finding in findings if finding.metric != TIME],
        )

    def with_profiles(self, profiles: Sequence[Profile]) -> "Result":
        """Each case that is still changed gets its blame, and so does the finding that it shows."""
        changed = {c.case.id for c in self.cases if c.verdict in ("regressed", "improved")}
        by_id = {profile.case_id: profile for profile in profiles if profile.case_id in changed}
        cases = [
            replace(case, blame=by_id[case.case.id].blame) if case.case.id in by_id else case
            for case in self.cases
        ]
        findings = [
            finding.with_profile(by_id[finding.example.id])
            if finding.example.id in by_id
            else finding
            for finding in self.findings
        ]
        return replace(self, cases=cases, findings=findings, profiles=list(by_id.values()))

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
    def metric_summary(self) -> dict[str, dict[str, int]]:
        """For each metric, how many cases have each verdict."""
        counts: dict[str, Counter[str]] = {}
        for case in self.cases:
            for name, reading in case.metrics.items():
                counts.setdefault(name, Counter())[reading.verdict] += 1
        verdicts = get_args(MetricVerdict)
        return {name: {v: counts[name][v] for v in verdicts} for name in counts}

    @property
    def must_settle(self) -> bool:
        """Whether its inconclusive cases make the answer incomplete."""
        timed = [case for case in self.counted if case.clocks]
        unsettled = sum(case.verdict == "inconclusive" for case in timed)
        return self.rules.strict or 2 * unsettled > len(timed)

    @property
    def exit_code(self) -> int:
        return self.conclusion[0]

    @cached_property
    def conclusion(self) -> tuple[int, str]:
        """The exit code, and the reason for it in a sentence."""
        return conclusion(self)

    @property
    def colour(self) -> str:
        """Of the headline. A pass is not green if something got worse."""
        if self.exit_code == 1:
            return "red"
        return "yellow" if self.exit_code or reservations(self) else "green"

    def to_json(self) -> dict[str, Any]:
        code, sentence = self.conclusion
        hunt = {"hunt": [vars(hunted) for hunted in self.hunted]} if self.hunted else {}
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": code,
            "conclusion": sentence,
            "codes": {"stopped": as_coded(self.stopped)},
            "labels": self.labels,
            "summary": self.summary,
            "metric_summary": self.metric_summary,
            "geomean": {device: vars(change) for device, change in self.geomeans.items()},
            "warnings": [*self.shortfalls, *self.warnings],
            "findings": [finding.to_json() for finding in self.findings],
            "metric_findings": [finding.to_json() for finding in self.metric_findings],
            "patterns": to_data(list(self.patterns)),
            **hunt,
            "outputs": {s: sum(c.outputs == s for c in self.cases) for s in get_args(OutputStatus)},
            "models": [model.to_json() for model in self.models],
            "environments": self.environments,
            "differences": [vars(difference) for difference in self.differences],
            "machine": self.machine,
            "rules": vars(self.rules),
            "paired": self.paired,
            "started": self.started,
            "elapsed_s": self.elapsed_s,
            "timed_share": self.timed_share,
            "run_folder": self.folder and str(self.folder),
            "test_variance": {
                device: vars(trust)
                | {"trusted": trust.trusted, "detections": [vars(d) for d in trust.detections]}
                for device, trust in self.trust.items()
            },
            "cases": [case.to_json() for case in self.cases],
        }
        return {key: strict_json(value) for key, value in data.items()}

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for each case, with a column for each parameter."""
        return [case.row(self.labels) for case in self.cases]

    def to_dataframe(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.rows())

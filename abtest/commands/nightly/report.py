"""Alerts in words, and a night's report."""

import math
from collections.abc import Iterable, Iterator, Sequence

from abtest.bisection.results import Bisected
from abtest.commands.nightly.state import Night, Regression, Values, Version
from abtest.model.case import Case
from abtest.model.findings import ALL_CASES, Finding
from abtest.model.metrics import TIME
from abtest.model.results import Result
from abtest.report import formats
from abtest.report.sections import Line

_GOOD_NEWS = ("recovery", "resumed")


def workload_title(workload: str, device: str) -> str:
    return workload if device == "cpu" else f"{workload} on {device}"


def version_title(version: Version) -> str:
    return f"{version.name} ({version.title})" if version.title else version.name


def what(regression: Regression, latest: bool = False) -> str:
    """With its size when it was found, or else the `latest` that was measured."""
    delta = regression.latest_delta if latest else regression.delta
    values = regression.latest_values if latest else regression.values
    subject = workload_title(formats.name(regression.cases[0]), regression.device)
    cases = formats.counted(len(regression.cases), "case")
    if values:
        which = ", at worst" if len(regression.cases) > 1 else ""
        return f"{subject} is worse in {regression.metric} in {cases}{which}: {_moved(values)}"
    if delta is not None:
        limit = "up to " if len(regression.cases) > 1 else ""
        return f"{subject} is slower in {cases}, by {limit}{formats.percent(delta)}"
    verb = "fails" if regression.trouble == "fails" else "gives other outputs"
    return f"{subject} {verb} in {cases}"


def from_to(before: float, after: float, unit: str) -> str:
    return f"{formats.quantity(before, unit)} → {formats.quantity(after, unit)}"


def _moved(values: Values) -> str:
    share = "" if values.delta is None else f" ({formats.percent(values.delta)})"
    return from_to(values.ref, values.new, values.unit) + share


def announcement(regression: Regression, runs: Sequence[Result | None]) -> str:
    parts = [
        f"Regression {regression.number}: {what(regression)}, from "
        f"{regression.good.name} to {regression.bad.name}."
    ]
    if regression.detail:
        parts.append(f"{regression.detail.rstrip('.')}.")
    if example := formats.parameters(regression.cases[0]):
        if rule := _rule_behind(regression, runs):
            parts.append(f"It shows when {rule.where}.")  # Its size is of other samples.
        parts.append(f"For example {example}.")
    return " ".join(parts)


def _rule_behind(regression: Regression, runs: Sequence[Result | None]) -> Finding | None:
    ids = {case.id for case in regression.cases}
    for run in filter(None, runs):
        for finding in run.all_findings:
            is_alike = finding.metric == regression.metric and finding.is_regression
            is_rule = finding.kind == "rule" and finding.where != ALL_CASES
            if is_rule and is_alike and ids.intersection(finding.case_ids):
                return finding
    return None


def unsettled(cases: Sequence[Case], metric: str) -> str:
    first, count = formats.title(cases[0]), formats.counted(len(cases), "case")
    which = f"{first} and others" if len(cases) > 1 else first
    where = "" if metric == TIME else f" in {metric}"
    return f"{count} looked worse{where}, and measuring again did not settle it: {which}."


def unread_metrics(run: Result) -> Iterator[str]:
    """Those that `--fail-on` names are left out: they make the night incomplete instead."""
    reasons: dict[str, list[str]] = {}
    for result in run.counted:
        for name, reading in result.metrics.items():
            if reading.verdict == "failed" and not result.counts(name):
                reasons.setdefault(name, []).append(
                    f"{formats.name(result.case)}: {reading.reason}"
                )
    for name, each in reasons.items():
        first = each[0].partition("\n")[0]
        yield f"{name} could not be measured in {formats.counted(len(each), 'case')}. {first}"


def recovery(regression: Regression, version: Version) -> str:
    how = {
        "slower": f"is as fast as in {regression.good.name}",
        "worse": f"is as good in {regression.metric} as {regression.good.name}",
        "outputs": f"gives the outputs of {regression.good.name}",
        "fails": "runs",
    }[regression.trouble]
    start = f"Regression {regression.number} is fixed in {version.name}"
    return f"{start}: {formats.name(regression.cases[0])} {how} again."


def culprits(regression: Regression, found: Bisected) -> str:
    ids = {case.id for case in regression.cases}
    named = []
    for step in found.culprits:
        if not any(result.case.id in ids for result in step.cases):
            continue
        ends = (step.candidates[0], step.commit)
        first, last = (end[:10] if found.subjects else Version(end).name for end in ends)
        if step.kind == "gradual":
            named.append(f"a gradual change from {first} to {last}")
        elif not found.subjects:  # An index may have had builds that no night saw.
            named.append(f"a build after {Version(step.parent).name}, up to {last}")
        elif len(step.candidates) > 1:
            named.append(f"one of {len(step.candidates)}, from {first} to {last}")
        else:
            named.append(f"{last} ({found.subjects[step.commit]})")
    whole = " and ".join(named)
    return whole if not named or _explain_most(found, regression) else f"{whole}, but only in part"


def _explain_most(found: Bisected, regression: Regression) -> bool:
    """Whether the culprits add up to half of the worst case's change, or more."""
    worst = regression.cases[0].id
    steps = [
        reading.estimate.value
        for step in found.culprits
        for result in step.cases
        if result.case.id == worst and (reading := result.by(regression.metric).reading)
    ]
    return sum(steps) >= math.log1p(regression.deltas.get(worst, 0.0)) / 2


def culprit_text(regression: Regression, error: str = "") -> str:
    metric = "" if regression.metric == TIME else f", {regression.metric}"
    start = f"Regression {regression.number} ({formats.name(regression.cases[0])}{metric})"
    if error:
        return f"{start}: the bisection failed. {error}"
    if regression.culprits:
        return f"{start} comes from {regression.culprits}."
    return f"{start}: the bisection found no culprit."


def open_lines(regressions: Sequence[Regression]) -> Iterator[Line]:
    if regressions:
        yield Line(formats.counted(len(regressions), "open regression"), "bold")
    for regression in regressions:
        trouble = what(regression, latest=True)
        since = f"since {regression.opened} ({regression.good.name} → {regression.bad.name})"
        text = f"{regression.number}. {trouble}, {since}."
        if regression.culprits:
            text += f" It comes from {regression.culprits}."
        yield Line(text, "", 2)


def _counts(verdicts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts if count)


def _outcome(run: Result) -> str:
    """In time, and in each metric that changed or was asked for."""
    means = (f"{device} {formats.percent(change.delta)}" for device, change in run.geomeans.items())
    parts = [_counts(run.summary.items()), f"mean {', '.join(means) or 'none'}"]
    for name, verdicts in run.metric_summary.items():
        if any(case.metrics[name].is_notable for case in run.cases if name in case.metrics):
            parts.append(f"{name} {_counts(verdicts.items())}")
    return "; ".join(parts)


def night_lines(night: Night, quiet: bool = False) -> Iterator[Line]:
    state = night.state
    if night.version:
        yield Line(f"Night {night.version.night}: {version_title(night.version)}", "bold")
    elif state.previous:
        yield Line(f"Nothing measured since {state.previous.name}.", "bold")
    for name, run in {"previous night": night.step, "baseline": night.drift}.items():
        if run and not quiet:
            yield Line(f"Against the {name}: {_outcome(run)}.", "", 2)
    for alert in night.alerts:
        first, *rest = alert.text.split("\n")
        yield Line(first, "green" if alert.kind in _GOOD_NEWS else "bold red")
        yield from (Line(line.strip(), "dim", 4) for line in rest)
    told = {alert.regression for alert in night.alerts}
    untold = [
        regression for regression in state.with_status("open") if regression.number not in told
    ]
    yield from open_lines(untold)
    said = {alert.text.partition("\n")[0] for alert in night.alerts}
    yield from (Line(f"Incomplete: {gap}", "yellow") for gap in night.gaps if gap not in said)
    yield from (Line(note, "yellow") for note in night.notes if note not in said)
    if night.exit_code != 1 and (names := night.regressed_without_failing):
        yield Line(f"--fail-on {','.join(names)} would fail a night like this.", "yellow")
    if not night.alerts:
        yield Line("No alert.", "bold" if night.gaps else "bold green")

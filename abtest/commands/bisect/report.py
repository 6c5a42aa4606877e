"""A bisection's answer in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from abtest.bisection.following import looking_worse
from abtest.bisection.results import Bisected, Culprit, Moved, Packages
from abtest.bisection.steps import short_name
from abtest.model.metrics import TIME
from abtest.report import formats
from abtest.report.finding_lines import blame_lines
from abtest.report.sections import Line

_SHOWN_CASES = 4
_SHOWN_CANDIDATES = 8


def bisection_lines(result: Bisected) -> Iterator[Line]:
    for step in result.every_step:
        yield from _step_lines(step, result)
    for version, reason in result.skipped.items():
        first_line, _, _ = reason.partition("\n")
        yield Line(f"skipped {_named(version, result)}", "yellow")
        yield Line(first_line, "dim", 2)
    for metric, reason in result.unmeasured.items():
        yield Line(f"{metric} was not measured at the ends", "yellow")
        yield Line(reason.partition("\n")[0], "dim", 2)
    yield Line(_conclusion(result), f"bold {_colour(result)}")


def _colour(result: Bisected) -> str:
    if result.exit_code == 1:
        return "red"
    return "yellow" if result.exit_code or result.every_step or result.unmeasured else "green"


def _named(version: str, result: Bisected) -> str:
    """A commit by its short hash and its subject, and an environment by its name."""
    if version in result.subjects:
        return f"{version[:10]} {result.subjects[version]}"
    return short_name(version, None)


def _step_lines(step: Culprit, result: Bisected) -> Iterator[Line]:
    place = _with(step) if step.packages else _place(step, _named(step.commit, result))
    words = (step.metric, _size(step), place)
    heading = " ".join(filter(None, words))
    if step.kind == "unclear":
        yield Line(f"? {heading}", "bold yellow")
    else:
        yield Line(f"▲ {heading}", "bold red")
    if len(step.candidates) > 1:
        for version in step.candidates[-_SHOWN_CANDIDATES:]:
            remark = " (skipped)" if version in result.skipped else ""
            yield Line(_named(version, result) + remark, "", 4)
    yield Line(f"against {_named(step.parent, result)}", "dim", 2)
    for measured in step.cases[:_SHOWN_CASES]:
        if reading := measured.by(step.metric).reading:
            unit = "s" if step.metric == TIME else measured.metrics[step.metric].metric.unit
            ref, new = (formats.quantity(value, unit) for value in (reading.ref_s, reading.new_s))
            title = f"{formats.name(measured.case)} {formats.parameters(measured.case)}".strip()
            yield Line(f"{ref} → {new}: {title}", "", 2)
    yield from blame_lines(next((case.blame for case in step.cases if case.blame), ()))
    if step.packages and step.kind == "culprit":
        yield from _undoing(step.packages)


def _with(step: Culprit) -> str:
    assert step.packages
    parts = [", ".join(map(_moved, part)) for part in step.packages.parts]
    text = f"with {' and '.join(parts)}{' together' if len(parts) > 1 else ''}"
    if any(len(part) > 1 for part in step.packages.parts):
        text += " (those in a list do not run apart)"
    return text if step.kind == "culprit" else f"unclear, perhaps {text}"


def _moved(package: Moved) -> str:
    return f"{package.name} {package.ref or 'absent'} → {package.new or 'absent'}"


def _undoing(packages: Packages) -> Iterator[Line]:
    pins = f"pin {' '.join(packages.pins)}" if packages.pins else ""
    removals = f"remove {' '.join(packages.to_remove)}" if packages.to_remove else ""
    outcome = {
        True: "That was measured, and it does.",
        False: "That was measured, and is not enough by itself.",
        None: "That could not be measured, since the other upgrades do not run with it.",
    }[packages.is_undone]
    yield Line(f"To undo it, {' and '.join(filter(None, [pins, removals]))}", "bold", 2)
    yield Line(outcome, "dim", 4)


def _size(step: Culprit) -> str:
    if step.metric_reading and (cells := formats.metric_cells(step.metric_reading)):
        return f"{cells['Δ']} ({cells['95% interval']})"
    return formats.change(step.change) if step.change else ""


def _place(step: Culprit, last: str) -> str:
    count = len(step.candidates)
    if step.kind == "gradual":
        return f"over {count} versions, with no single step past the threshold:"
    place = f"at {last}" if count == 1 else f"at one of these {count}:"
    if step.kind == "unclear":
        return f"unclear, even with more samples, {place}"
    return place


def _conclusion(result: Bisected) -> str:
    searched = formats.counted(result.versions, "package" if result.of_packages else "version")
    effort = f"{searched}, {formats.counted(result.comparisons, 'comparison')}"
    if result.interrupted:
        return f"Interrupted: this is what was known ({effort})."
    culprits = [*result.culprits, *result.other_culprits]
    if culprits:
        return f"{_tally(culprits)} ({effort}).{_about_the_exit_code(result, culprits)}"
    if not result.exit_code:
        if unclear := dict.fromkeys(step.metric for step in result.every_step):
            return f"No culprit is certain, but {', '.join(unclear)} may have regressed ({effort})."
        if result.unmeasured:
            return f"No culprit, but {', '.join(result.unmeasured)} was not measured ({effort})."
        return f"Nothing regressed between the two ends ({effort})."
    for step in result.every_step:
        if looking_worse(step.cases, step.metric):
            how = "slower" if step.metric == TIME else f"worse in {step.metric}"
            return (
                f"A step looks {how} and was not settled, so the answer is incomplete ({effort})."
            )
    return f"No culprit is certain, but the answer is incomplete ({effort})."


def _tally(culprits: Sequence[Culprit]) -> str:
    counts = Counter(step.metric for step in culprits)
    if set(counts) == {TIME}:
        return formats.counted(len(culprits), "culprit")
    return ", ".join(f"{formats.counted(n, 'culprit')} for {name}" for name, n in counts.items())


def _about_the_exit_code(result: Bisected, culprits: Sequence[Culprit]) -> str:
    if result.exit_code == 1:
        return ""
    names = ",".join(dict.fromkeys(step.metric for step in culprits))
    incomplete = " The answer is otherwise incomplete." if result.exit_code else ""
    return f" --fail-on {names} would exit 1.{incomplete}"

"""A bisection's answer in words."""

from collections.abc import Iterator

from abtest.bisection.results import Bisected, Culprit
from abtest.report import formats
from abtest.report.sections import Line

_SHOWN_CASES = 4
_SHOWN_CANDIDATES = 8
_STYLE_BY_EXIT_CODE = {0: "bold green", 1: "bold red"}


def bisection_lines(result: Bisected) -> Iterator[Line]:
    for step in result.steps:
        yield from _step_lines(step, result)
    for version, reason in result.skipped.items():
        first_line, _, _ = reason.partition("\n")
        yield Line(f"skipped {_named(version, result)}", "yellow")
        yield Line(first_line, "dim", 2)
    yield Line(_conclusion(result), _STYLE_BY_EXIT_CODE.get(result.exit_code, "bold yellow"))


def _named(version: str, result: Bisected) -> str:
    """A commit by its short hash and its subject, and any other version as it is."""
    if version in result.subjects:
        return f"{version[:10]} {result.subjects[version]}"
    return version


def _step_lines(step: Culprit, result: Bisected) -> Iterator[Line]:
    heading = _place(step, _named(step.commit, result))
    if step.change:
        heading = f"{formats.change(step.change)} {heading}"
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
        if reading := measured.reading:
            times = f"{formats.seconds(reading.ref_s)} → {formats.seconds(reading.new_s)}"
            title = f"{measured.case.workload} {formats.parameters(measured.case)}".strip()
            yield Line(f"{times}: {title}", "", 2)


def _place(step: Culprit, last: str) -> str:
    count = len(step.candidates)
    if step.kind == "gradual":
        return f"over {count} versions, with no single step past the threshold:"
    place = f"at {last}" if count == 1 else f"at one of these {count}:"
    if step.kind == "unclear":
        return f"unclear, even with more samples, {place}"
    return place


def _conclusion(result: Bisected) -> str:
    effort = f"{result.versions} versions, {formats.counted(result.comparisons, 'comparison')}"
    if result.interrupted:
        return f"Interrupted: this is what was known ({effort})."
    if result.culprits:
        return f"{formats.counted(len(result.culprits), 'culprit')} ({effort})."
    if any(case.looks_slower for step in result.steps for case in step.cases):
        return f"A step looks slower and was not settled, so the answer is incomplete ({effort})."
    if result.exit_code:
        return f"No culprit is certain, but the answer is incomplete ({effort})."
    return f"Nothing regressed between the two ends ({effort})."

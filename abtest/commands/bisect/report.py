"""A bisection's answer in words."""

from collections.abc import Iterator

from abtest.bisection.results import Bisected, Culprit
from abtest.report import formats
from abtest.report.sections import Line

_SHOWN_CASES, _SHOWN_CANDIDATES = 4, 8


def bisection_lines(result: Bisected) -> Iterator[Line]:
    def named(version: str) -> str:
        return (
            f"{version[:10]} {result.subjects[version]}" if version in result.subjects else version
        )

    for step in result.steps:
        mark, style = ("?", "bold yellow") if step.kind == "unclear" else ("▲", "bold red")
        amount = (
            f"{formats.percent(step.change.delta)} ({formats.interval(step.change)}) "
            if step.change
            else ""
        )
        yield Line(f"{mark} {amount}{_place(step, named(step.commit))}", style)
        for version in step.candidates[-_SHOWN_CANDIDATES:] if step.candidates[1:] else ():
            yield Line(named(version) + " (skipped)" * (version in result.skipped), "", 4)
        yield Line(f"against {named(step.parent)}", "dim", 2)
        for case in (case for case in step.cases[:_SHOWN_CASES] if case.reading):
            assert case.reading
            times = " → ".join(map(formats.seconds, (case.reading.ref_s, case.reading.new_s)))
            title = f"{case.case.workload} {formats.parameters(case.case)}".strip()
            yield Line(f"{times}: {title}", "", 2)
    for version, reason in result.skipped.items():
        yield Line(f"skipped {named(version)}", "yellow")
        yield Line(reason.partition("\n")[0], "dim", 2)
    style = {0: "bold green", 1: "bold red"}.get(result.exit_code, "bold yellow")
    yield Line(_conclusion(result), style)


def _place(step: Culprit, last: str) -> str:
    count = len(step.candidates)
    if step.kind == "gradual":
        return f"over {count} versions, with no single step past the threshold:"
    doubt = "unclear, even with more samples, " * (step.kind == "unclear")
    return f"{doubt}at {last}" if count == 1 else f"{doubt}at one of these {count}:"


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

"""Findings in words."""

from collections.abc import Iterator

from abtest.model.findings import ALL_CASES, Finding
from abtest.model.results import Result
from abtest.report import formats
from abtest.report.sections import Line

_SHOWN, _IN_DETAIL = 8, 4
_PASSES = {"fwd": "", "bwd": "'s backward pass", "fwd_bwd": " with its backward pass"}


def sentence(finding: Finding, name_device: bool = False) -> str:
    subject = finding.workload + _PASSES[finding.mode]
    place = f" on {finding.device}" if name_device else ""
    if finding.threads != 1:
        place += f" with {finding.threads} threads"
    inside = formats.counted(finding.inside, "case")
    if finding.added_s is not None:
        low, high = sorted(map(abs, finding.added_ci))
        subject = "" if finding.workload == "*" else f" of {subject}"
        return (
            f"Every call{subject}{place} takes {formats.seconds(abs(finding.added_s))} "
            f"{'longer' if finding.added_s > 0 else 'less'} ({formats.seconds(low)}–"
            f"{formats.seconds(high)}), whatever its size: past the threshold in "
            f"{finding.changed} of {inside}."
        )
    start = f"{subject}{place} is {_amount(finding)}"
    if finding.kind == "shift":
        return f"{start} across {finding.where}: {finding.changed} of {inside} lean that way."
    if finding.inside == 1 and not finding.outside:
        could_have_others = bool(finding.example.params)
        return f"{start} in the one case that was measured." if could_have_others else f"{start}."
    if finding.kind == "cases":
        return f"{start} in {finding.where}; no rule for which ones was confirmed."
    if finding.where == ALL_CASES:
        return f"{start} throughout: {finding.changed} of {inside} measured."
    such = f"{finding.changed} of {formats.counted(finding.inside, 'such case')}"
    return f"{start} when {finding.where}: {such}{_the_rest(finding)}."


def _amount(finding: Finding) -> str:
    slower = finding.delta > 0
    ends = (finding.delta, *(finding.ci if slower else finding.ci[::-1]))
    if not -0.5 < finding.delta < 1:
        factors = [1 + end if slower else 1 / max(1e-9, 1 + end) for end in ends]
        value, low, high = (f"{factor:.{0 if factor > 9.95 else 1}f}" for factor in factors)
        return f"{value}× {'slower' if slower else 'faster'} ({low}–{high}×)"
    decimals = 0 if abs(finding.delta) >= 0.1 else 1
    value, low, high = (f"{(100 if slower else -100) * end:.{decimals}f}" for end in ends)
    to = " to " if low.startswith("-") else "–"  # A dash beside a minus sign is hard to read.
    return f"{value}% {'slower' if slower else 'faster'} ({low}{to}{high}%)"


def _the_rest(finding: Finding) -> str:
    count, one = finding.outside, finding.outside == 1
    others = "the other one" if one else f"the other {count}"
    if finding.outside_changed:
        return f", and {finding.outside_changed} of {others}"
    if finding.outside_unchanged == count:
        return f"; {others} {'is' if one else 'are'} unchanged"
    return f"; {others} {'is' if one else 'are'} not"


def finding_lines(result: Result, full: bool, details: bool = True) -> Iterator[Line]:
    several = len({case.case.device for case in result.cases}) > 1
    shown = result.findings if full else result.findings[:_SHOWN]
    for number, finding in enumerate(shown):
        slower = finding.delta > 0
        mark = "▲" if slower else "▼"
        yield Line(f"{mark} {sentence(finding, several)}", "bold red" if slower else "green")
        if details and (full or (slower and number < _IN_DETAIL)):
            yield from detail_lines(finding)
    if more := len(result.findings) - len(shown):
        yield Line(f"and {formats.counted(more, 'more finding')}, in the full table", "dim")


def detail_lines(finding: Finding) -> Iterator[Line]:
    case = finding.example
    times = " → ".join(map(formats.seconds, finding.example_s))
    named = f"{case.workload} " if case.workload != finding.workload else ""
    if about := f"{named}{formats.parameters(case)}".strip():
        yield Line(f"for example {about}: {times} (--case\xa0{case.id[:8]})", "", 4)
    for gain in finding.profile:
        times = " → ".join(map(formats.seconds, (gain.ref_s, gain.new_s)))
        yield Line(f"{gain.kind} {gain.name}: {times}", "dim", 4)
    if finding.reproducer:
        yield Line(f"reproducer, in the run's folder: {finding.reproducer}", "dim", 4)

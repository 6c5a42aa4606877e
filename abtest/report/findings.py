"""Findings in words."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abtest.model.findings import ALL_CASES, Finding
from abtest.model.metrics import FIRST_CALL, INSTRUCTIONS, LEAK, PEAK_MEMORY
from abtest.model.results import Result
from abtest.report import formats
from abtest.report.sections import Line

_SHOWN, _IN_DETAIL = 8, 4
_PASSES = {"fwd": "", "bwd": "'s backward pass", "fwd_bwd": " with its backward pass"}
# Values that differ by less than this share are given as one.
_ALIKE_WITHIN = 0.1


class _Words(NamedTuple):
    """What follows a workload's name. Without words for a ratio, the value is always given."""

    value: str
    factor: str = ""
    more: str = ""
    less: str = ""


_WORDS = {
    LEAK.name: _Words("leaks {}"),
    FIRST_CALL.name: _Words("spends {} extra on its first call"),
    PEAK_MEMORY.name: _Words(
        "takes {} of memory", "takes {} the memory", "takes {} more memory", "takes {} less memory"
    ),
    "cpu_time": _Words(
        "takes {} of CPU time",
        "takes {} the CPU time",
        "takes {} more CPU time",
        "takes {} less CPU time",
    ),
    INSTRUCTIONS.name: _Words(
        "runs {} instructions",
        "runs {} the instructions",
        "runs {} more instructions",
        "runs {} fewer instructions",
    ),
}
_OWN_WORDS = _Words(
    "has {name} = {}", "has {} the {name}", "has {} higher {name}", "has {} lower {name}"
)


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
    start = f"{subject}{place} {_metric_change(finding) if finding.amount else _speed(finding)}"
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


def _speed(finding: Finding) -> str:
    slower = finding.delta > 0
    ends = (finding.delta, *(finding.ci if slower else finding.ci[::-1]))
    if not -0.5 < finding.delta < 1:
        factors = [1 + end if slower else 1 / max(1e-9, 1 + end) for end in ends]
        value, low, high = (f"{factor:.{0 if factor > 9.95 else 1}f}" for factor in factors)
        return f"is {value}× {'slower' if slower else 'faster'} ({low}–{high}×)"
    decimals = 0 if abs(finding.delta) >= 0.1 else 1
    value, low, high = (f"{(100 if slower else -100) * end:.{decimals}f}" for end in ends)
    to = " to " if low.startswith("-") else "–"  # A dash beside a minus sign is hard to read.
    return f"is {value}% {'slower' if slower else 'faster'} ({low}{to}{high}%)"


def _metric_change(finding: Finding) -> str:
    assert finding.amount
    words, name = _WORDS.get(finding.metric, _OWN_WORDS), finding.metric
    unit = finding.unit.removesuffix("/call")
    per_call = "" if unit == finding.unit else " a call"
    ref, new = (_span(ends, unit) for ends in (finding.amount.ref, finding.amount.new))
    if finding.metric == LEAK.name and new == "0":
        return f"no longer leaks (was {ref}{per_call})"
    if math.isinf(finding.delta) or not words.factor:
        return f"{words.value.format(new + per_call, name=name)} (was {ref})"
    ends = (finding.delta, *finding.ci)
    # A doubling is a factor, though it was measured a little short.
    if finding.delta >= 0.95:
        template, mark = words.factor, "×"
        value, low, high = (f"{1 + end:.{0 if end > 8.95 else 1}f}" for end in ends)
    else:
        template, mark = words.more if finding.delta > 0 else words.less, "%"
        decimals = 0 if abs(finding.delta) >= 0.1 else 1 if abs(finding.delta) >= 0.01 else 2
        size, *interval = (math.copysign(100, finding.delta) * end for end in ends)
        value, low, high = (f"{end:.{decimals}f}" for end in (size, *sorted(interval)))
    to = " to " if low.startswith("-") else "–"
    detail = f"{ref} → {new}" if finding.changed == 1 else f"{low}{to}{high}{mark}"
    return f"{template.format(value + mark, name=name)} ({detail})"


def _span(ends: Sequence[float], unit: str) -> str:
    least, most = ends
    if most - least <= _ALIKE_WITHIN * abs(most):
        return _value((least + most) / 2, unit)
    return f"{_value(least, unit)} to {_value(most, unit)}"


def _value(value: float, unit: str) -> str:
    if unit == "bytes" and abs(value) < 999.5:
        return formats.counted(round(value), "byte") if round(value) else "0"
    if not value:
        return "0"
    return formats.quantity(value, unit)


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
    findings = result.all_findings
    shown = findings if full else findings[:_SHOWN]
    for number, finding in enumerate(shown):
        worse = finding.is_regression
        mark = "▲" if worse else "▼"
        yield Line(f"{mark} {sentence(finding, several)}", "bold red" if worse else "green")
        if details and (full or (worse and number < _IN_DETAIL)):
            yield from detail_lines(finding)
    if more := len(findings) - len(shown):
        yield Line(f"and {formats.counted(more, 'more finding')}, in the full table", "dim")


def detail_lines(finding: Finding) -> Iterator[Line]:
    case = finding.example
    values = " → ".join(formats.quantity(value, finding.unit) for value in finding.example_values)
    named = f"{case.workload} " if case.workload != finding.workload else ""
    if about := f"{named}{formats.parameters(case)}".strip():
        yield Line(f"for example {about}: {values} (--case\xa0{case.id[:8]})", "", 4)
    for gain in finding.profile:
        times = " → ".join(map(formats.seconds, (gain.ref_s, gain.new_s)))
        yield Line(f"{gain.kind} {gain.name}: {times}", "dim", 4)
    if finding.reproducer:
        yield Line(f"reproducer, in the run's folder: {finding.reproducer}", "dim", 4)

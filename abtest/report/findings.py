"""Findings in words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from abtest.model.findings import ALL_CASES, Finding, Pattern, Spread
from abtest.model.metrics import FIRST_CALL, INSTRUCTIONS, LEAK, PEAK_MEMORY
from abtest.report import formats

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
    subject = _subject(finding) + _PASSES[finding.mode]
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
    if finding.kind == "cases" and finding.changed in (1, finding.inside):
        return f"{start} in {finding.where}."
    if finding.kind == "cases":
        return f"{start} in {finding.where}; no rule for which ones was confirmed."
    if finding.where == ALL_CASES:
        return f"{start} throughout: {finding.changed} of {inside} measured."
    such = f"{finding.changed} of {formats.counted(finding.inside, 'such case')}"
    return f"{start} when {finding.where}: {such}{_the_rest(finding)}."


def _subject(finding: Finding) -> str:
    is_its_own = finding.example.workload == finding.workload
    return formats.name(finding.example) if is_its_own else finding.workload


def _speed(finding: Finding) -> str:
    """Several cases are described by their median and range, and one by its interval."""
    if finding.changed > 1 and finding.kind != "shift" and finding.spread:
        return f"is {formats.slower_or_faster(finding.spread.median)} ({_range(finding.spread)})"
    size, ends = formats.slower_or_faster(finding.delta), sorted(finding.ci, key=abs)
    if ends[0] * ends[1] <= 0:  # Only a mean that was stored for unlike cases can be so unsure.
        return f"is {size} on average"
    return f"is {size}{' on average' if finding.changed > 1 else ''} ({formats.magnitudes(*ends)})"


def _range(spread: Spread) -> str:
    return f"median, range {formats.magnitudes(spread.least, spread.most)}"


def pattern_sentence(pattern: Pattern) -> str:
    changed, spread = len(pattern.case_ids), pattern.spread
    verb, other = ("regressed", "improved") if pattern.is_regression else ("improved", "regressed")
    span = formats.magnitudes(spread.least, spread.most)
    sizes = f"median {formats.magnitude(spread.median)}, range {span}"
    if pattern.by == "function":
        return f"{formats.counted(changed, 'case')} {verb} through {pattern.where} ({sizes})."
    subject = {"all": "Across the workloads", "parameter": pattern.where}.get(
        pattern.by, f"In {pattern.where}"
    )
    mean = f"{formats.slower_or_faster(pattern.mean)} on average"
    rest = f", {pattern.opposite} {other}" if pattern.opposite else ""
    return f"{subject}: {mean}. {changed} of {pattern.cases} cases {verb} ({sizes}){rest}."


def _metric_change(finding: Finding) -> str:
    assert finding.amount
    words, name = _WORDS.get(finding.metric, _OWN_WORDS), finding.metric
    unit = finding.unit.removesuffix("/call")
    per_call = "" if unit == finding.unit else " a call"
    ref, new = (_span(ends, unit) for ends in (finding.amount.ref, finding.amount.new))
    if finding.metric == LEAK.name and new == "0":
        return f"no longer leaks (was {ref}{per_call})"
    if finding.metric == PEAK_MEMORY.name and new == "0":
        return f"takes no extra memory (was {ref})"
    if math.isinf(finding.delta) or not words.factor:
        return f"{words.value.format(new + per_call, name=name)} (was {ref})"
    spread = finding.spread if finding.changed > 1 else None
    ends = (spread.median, spread.least, spread.most) if spread else (finding.delta, *finding.ci)
    # A doubling is a factor, though it was measured a little short.
    if ends[0] >= 0.95:
        template, mark = words.factor, "×"
        value, low, high = (f"{1 + end:.{0 if end > 8.95 else 1}f}" for end in ends)
    else:
        template, mark = words.more if finding.delta > 0 else words.less, "%"
        decimals = 0 if abs(finding.delta) >= 0.1 else 1 if abs(finding.delta) >= 0.01 else 2
        size, *interval = (math.copysign(100, finding.delta) * end for end in ends)
        value, low, high = (f"{end:.{decimals}f}" for end in (size, *sorted(interval)))
    to = " to " if low.startswith("-") else "–"
    detail = f"median, range {low}{to}{high}{mark}" if spread else f"{ref} → {new}"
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
    if finding.amount:  # Its sentence has no "is" for "are not" to answer.
        return f"; not in {others}"
    return f"; {others} {'is' if one else 'are'} not"

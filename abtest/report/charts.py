"""What the page and the plot both draw. Places run from 0 to 1, rightwards and upwards."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from abtest.model.case import Case
from abtest.model.results import CaseResult, Reading, Result
from abtest.report import axes, formats
from abtest.report.axes import Tick
from abtest.report.rows import delta_of

DRAWN = ("unchanged", "inconclusive", "improved", "regressed")
"""The verdicts that have times. The later are drawn over the earlier."""
_BINS = 48
_FEWEST_POINTS = 3
_LONGEST_TITLE = 40
_NOT_SIZES = ("dim", "axis", "seed")


class Point(NamedTuple):
    case_id: str
    verdict: str
    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class Panel:
    """Δ against size."""

    title: str
    x_label: str
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    zero: float
    band: tuple[float, float]
    """Inside the threshold."""
    points: Sequence[Point]
    short_title: str = ""


class Bar(NamedTuple):
    verdict: str
    cases: int
    left: float
    width: float
    bottom: float
    height: float


@dataclass(frozen=True)
class Histogram:
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    zero: float
    band: tuple[float, float]
    bars: Sequence[Bar]


def panels(result: Result, most: int) -> list[Panel]:
    """One for each workload and device, the worst first.

    Workloads with too few cases for a chart, and those beyond `most`, share the last.
    """
    groups: dict[str, list[CaseResult]] = {}
    several_devices = len(result.by_device) > 1
    for case in (case for case in result.cases if case.reading):
        title = formats.name(case.case)
        if several_devices:
            title += f" on {case.case.device}"
        groups.setdefault(title, []).append(case)
    ranked = sorted(groups, key=lambda title: _urgency(groups[title]), reverse=True)
    apart = [title for title in ranked if len(groups[title]) >= _FEWEST_POINTS]
    needs_shared_panel = len(apart) < len(groups) or len(groups) > most
    if needs_shared_panel:
        apart = apart[: most - 1]
    drawn = []
    for title in apart:
        cases = groups.pop(title)
        drawn.append(_panel(title, cases, result.rules.threshold_of(cases[0].case), _sizes(cases)))
    if len(rest := [case for cases in groups.values() for case in cases]) >= _FEWEST_POINTS:
        title = formats.counted(len(groups), "other workload" if apart else "workload")
        title = title if len(groups) > 1 else next(iter(groups))
        drawn.append(_panel(title, rest, result.rules.threshold / 100, None))
    short = _told_apart([panel.title for panel in drawn])
    return [replace(panel, short_title=text) for panel, text in zip(drawn, short, strict=True)]


def _told_apart(titles: Sequence[str]) -> list[str]:
    """Short enough to be shown whole. Long names tend to differ at their ends."""
    short = [t if len(t) <= _LONGEST_TITLE else f"…{t[1 - _LONGEST_TITLE :]}" for t in titles]
    counts = Counter(short)
    return [
        text if counts[text] == 1 else f"{number}. …{text[5 - _LONGEST_TITLE :]}"
        for number, text in enumerate(short, 1)
    ]


def _urgency(cases: Sequence[CaseResult]) -> tuple[bool, bool, float]:
    verdicts = {case.verdict for case in cases}
    return "regressed" in verdicts, "improved" in verdicts, max(abs(delta_of(c)) for c in cases)


def _measures(case: Case) -> dict[str, float]:
    """Whatever could stand for its size."""
    found = {name: value for name, value in case.params.items() if name not in _NOT_SIZES}
    if case.tensors:
        found.setdefault("numel", max(spec.numel for spec in case.tensors.values()))
    found |= {"FLOPs": case.flops, "bytes": case.bytes}
    return {k: v for k, v in found.items() if type(v) in (int, float) and 0 <= v < 1e30}


def _sizes(cases: Sequence[CaseResult]) -> tuple[str, list[float]] | None:
    """numel, else the work that a call does, else the parameter that reaches highest."""
    measures = [_measures(case.case) for case in cases]
    shared = (name for name in measures[0] if all(name in of_case for of_case in measures))
    columns = {name: [of_case[name] for of_case in measures] for name in shared}
    varied = {name: values for name, values in columns.items() if len(set(values)) > 1}
    if not varied:
        return None
    name = max(varied, key=lambda n: (n == "numel", n == "FLOPs", n == "bytes", max(varied[n])))
    # A logarithmic axis has no zero, so that goes a step below the smallest size.
    floor = min(value for value in varied[name] if value) / 2
    return name, [value or floor for value in varied[name]]


def _reading(case: CaseResult) -> Reading:
    assert case.reading
    return case.reading


def _panel(
    title: str,
    cases: Sequence[CaseResult],
    threshold: float,
    sizes: tuple[str, list[float]] | None,
) -> Panel:
    x_label, values = sizes or ("time on ref", [max(_reading(c).ref_s, 1e-12) for c in cases])
    x = axes.log_axis(values, axes.count_label if sizes else axes.seconds_label)
    changes = [_reading(case).change for case in cases]
    # One open case's interval can be vast, and would flatten all the others.
    ends = [
        min(max(end, (1 + change.delta) / 1.25 - 1), (1 + change.delta) * 1.25 - 1)
        for change in changes
        for end in change.ci
    ]
    y = axes.delta_axis(ends, threshold)
    points = [
        Point(case.case.id, case.verdict, x.place(size), *map(y.place, (change.delta, *change.ci)))
        for case, size, change in zip(cases, values, changes, strict=True)
    ]
    band = y.place(-threshold), y.place(threshold)
    return Panel(title, x_label, x.ticks, y.ticks, y.place(0), band, points)


def histogram(result: Result) -> Histogram | None:
    if len(timed := [case for case in result.cases if case.reading]) < _FEWEST_POINTS:
        return None
    threshold = result.rules.threshold / 100
    x = axes.delta_axis(map(delta_of, timed), threshold, stretched=True)
    bins: Mapping[int, Counter[str]] = {number: Counter() for number in range(_BINS)}
    for case in timed:
        bins[min(_BINS - 1, int(_BINS * x.place(delta_of(case))))][case.verdict] += 1
    tallest = max(counts.total() for counts in bins.values())
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    step = next(step for step in steps if 4 * step >= tallest)
    top, bars = step * math.ceil(tallest / step), []
    for number, counts in bins.items():
        below = 0
        for verdict in (verdict for verdict in DRAWN if counts[verdict]):
            count = counts[verdict]
            bars.append(Bar(verdict, count, number / _BINS, 1 / _BINS, below / top, count / top))
            below += count
    y_ticks = [Tick(count / top, f"{count:,}") for count in range(0, top + 1, step)]
    return Histogram(x.ticks, y_ticks, x.place(0), (x.place(-threshold), x.place(threshold)), bars)

"""Trends as text."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from abtest.commands.nightly.history.trends import (
    ChangePoint,
    History,
    MetricChange,
    MetricTrend,
    Moment,
    Trend,
)
from abtest.commands.nightly.report import from_to, open_lines, what, workload_title
from abtest.report import formats
from abtest.report.sections import Line

_BARS = "▁▂▃▄▅▆▇█"
_SPARK_WIDTH = 32
_LEAST_SPAN = 0.1  # Or noise alone would fill the height.
_SHOWN_POINTS, _SHOWN_CLOSED = 3, 5


def title_of(trend: Trend | MetricTrend) -> str:
    # The history keeps no code, and follows whatever `--stmt` was on each night.
    name = "the statement" if trend.workload == "stmt" else trend.workload
    return workload_title(name, trend.device)


def metric_title(trend: MetricTrend) -> str:
    return f"{title_of(trend)}: {trend.metric.name}"


def machine_notes(history: History) -> list[str]:
    notes = [
        f"Left out: {formats.counted(count, 'night')} on {name}. See --machine."
        for name, count in history.other_machines.items()
    ]
    mixed = f"These trends mix unlike machines: {'; '.join(history.machines)}."
    return [mixed, *notes] if len(history.machines) > 1 else notes


def heading(history: History) -> str:
    if not history.moments:
        return "No night has been measured yet."
    first, last = (history.moments[end].time[:10] for end in (0, -1))
    baseline = f" The baseline is {history.baseline.name}." if history.baseline else ""
    where = f", on {history.machines[0]}" if len(history.machines) == 1 else ""
    return f"{formats.counted(len(history.moments), 'night')}, {first} to {last}{where}.{baseline}"


def point_text(point: ChangePoint) -> str:
    return f"{formats.percent(point.delta)} {_when(point.moment)}"


def metric_point_text(trend: MetricTrend, point: MetricChange) -> str:
    return f"{from_to(point.before, point.after, trend.metric.unit)} {_when(point.moment)}"


def _when(moment: Moment) -> str:
    """Without the commit's title: any commit since the night before may be behind it."""
    return f"on {moment.time[:10]}, by {moment.version.name}"


def value_range(trend: MetricTrend) -> tuple[float, float]:
    """What a picture of it spans: two thresholds at the least, or noise would fill the height."""
    low, high = min(trend.start, *trend.values), max(trend.start, *trend.values)
    least = 2 * max(trend.metric.floor, abs(high) * trend.metric.threshold / 100)
    return low, max(high, low + (least or 1.0))


def worst_metrics_first(history: History) -> list[MetricTrend]:
    return sorted(history.metric_trends, key=lambda trend: -trend.thresholds_worse)


def most_moved_first(history: History) -> list[Trend]:
    return sorted(history.trends, key=lambda trend: -trend.levels[-1])


def closed_lines(history: History, most: int | None = None) -> Iterator[Line]:
    """The latest first."""
    closed = [
        regression for regression in reversed(history.regressions) if regression.status != "open"
    ]
    if closed:
        yield Line(formats.counted(len(closed), "closed regression"), "bold")
    for regression in closed[:most]:
        trouble = what(regression)
        outcome = (
            f"{regression.status}: {regression.note}" if regression.note else regression.status
        )
        yield Line(f"{regression.number}. {regression.opened}: {trouble} ({outcome}).", "dim", 2)


def history_lines(history: History, full: bool) -> Iterator[Line]:
    yield Line(heading(history), "bold")
    yield from (Line(note, "yellow") for note in machine_notes(history))
    yield from open_lines(history.open_regressions)
    yield from closed_lines(history, None if full else _SHOWN_CLOSED)
    width = min(_SPARK_WIDTH, len(history.moments))
    for trend in most_moved_first(history):
        level = formats.percent(trend.levels[-1]).rjust(7, "\xa0")
        spark = _spark([math.log1p(level) for level in trend.levels], width, _LEAST_SPAN)
        yield Line(f"{level}\xa0\xa0{spark}\xa0\xa0{title_of(trend)}")
        points = [
            (abs(math.log1p(point.delta)), point_text(point), point.delta > 0)
            for point in trend.change_points
        ]
        yield from _point_lines(points, full)
    if history.trends:
        yield Line("Each level is the workload's mean time against the first baseline.", "dim")
    yield from _metric_lines(history, width, full)


def _metric_lines(history: History, width: int, full: bool) -> Iterator[Line]:
    shown = [trend for trend in worst_metrics_first(history) if full or trend.is_notable]
    for trend in shown:
        low, high = value_range(trend)
        spark = _spark(trend.values, width, high - low, low)
        moved = from_to(trend.start, trend.values[-1], trend.metric.unit)
        yield Line("\xa0" * 9 + f"{spark}\xa0\xa0{metric_title(trend)}, {moved}")
        points = [
            (abs(point.after - point.before), metric_point_text(trend, point), point.is_worse)
            for point in trend.change_points
        ]
        yield from _point_lines(points, full)
    if shown:
        yield Line(
            "A metric's values are the workload's mean: at the first baseline, and now.", "dim"
        )
    steady = Counter(t.metric.name for t in history.metric_trends if not (full or t.is_notable))
    if steady:
        counts = (f"{name} in {formats.counted(n, 'workload')}" for name, n in steady.items())
        yield Line(f"Steady: {', '.join(counts)}.", "dim")


def _point_lines(points: Sequence[tuple[float, str, bool]], full: bool) -> Iterator[Line]:
    """Each has its size, its words, and whether it is for the worse."""
    shown = points if full else sorted(points, reverse=True)[:_SHOWN_POINTS]
    for size, text, is_worse in points:
        if (size, text, is_worse) in shown:
            yield Line(text, "red" if is_worse else "green", 9)
    if more := len(points) - len(shown):
        yield Line(f"and {formats.counted(more, 'smaller change point')}", "dim", 9)


def _spark(values: Sequence[float], width: int, least_span: float, bottom: float = math.inf) -> str:
    count = min(width, len(values))
    bounds = [bar * len(values) // count for bar in range(count + 1)]
    means = [statistics.fmean(values[start:end]) for start, end in pairwise(bounds)]
    low = min(bottom, *means)
    span = max(least_span, max(means) - low)
    bars = (_BARS[round((mean - low) / span * (len(_BARS) - 1))] for mean in means)
    return "".join(bars).rjust(width, "\xa0")

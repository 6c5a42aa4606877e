"""The history's page: a chart for each workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abtest.commands.nightly.history import report as words
from abtest.commands.nightly.history.trends import History, MetricTrend, Moment, Trend
from abtest.commands.nightly.report import open_lines
from abtest.report import formats
from abtest.report.axes import Axis, Tick, delta_axis
from abtest.report.html import render

_LEAST_HEIGHT = 0.05
_MARGIN = 0.06


@dataclass(frozen=True)
class _Chart:
    title: str
    latest: str
    line: str
    """An SVG path, in a square of 1,000."""
    marks: Sequence[tuple[float, float, str, bool]]
    """Each change point's place, its words, and whether it is for the worse."""
    y_ticks: Sequence[Tick]
    zero: float
    """Where the first baseline lies."""


def as_html(history: History) -> str:
    moments, span = history.moments, max(1, len(history.moments) - 1)
    across = {moment.version.night: place / span for place, moment in enumerate(moments)}
    labelled = sorted({int(share * span) for share in (0.1, 0.5, 0.9)}) if len(moments) > 1 else []
    others = words.worst_metrics_first(history)
    return render(
        "history.html",
        Path(__file__).parent,
        heading=words.heading(history),
        notes=words.machine_notes(history),
        open_lines=open_lines(history.open_regressions),
        closed_lines=words.closed_lines(history),
        x_ticks=[Tick(place / span, moments[place].time[:10]) for place in labelled],
        charts=[_chart(trend, across) for trend in words.most_moved_first(history)],
        metric_charts=[_metric_chart(trend, across) for trend in others if trend.is_notable],
        steady_charts=[_metric_chart(trend, across) for trend in others if not trend.is_notable],
    )


def _chart(trend: Trend, across: dict[int, float]) -> _Chart:
    axis = delta_axis((min(trend.levels), max(trend.levels)), _LEAST_HEIGHT)
    places = _places(trend.moments, trend.levels, axis, across)
    marks = [
        (*places[point.moment], words.point_text(point), point.delta > 0)
        for point in trend.change_points
    ]
    latest = formats.percent(trend.levels[-1])
    return _Chart(words.title_of(trend), latest, _path(places), marks, axis.ticks, axis.place(0))


def _metric_chart(trend: MetricTrend, across: dict[int, float]) -> _Chart:
    (low, high), unit = words.value_range(trend), trend.metric.unit
    margin = _MARGIN * (high - low)
    axis = Axis(float, low - margin, high + margin)
    # There is little room beside the axis, and the heading has the whole unit.
    short_unit = unit.partition("/")[0] if unit.startswith("bytes") or unit == "s" else ""
    ticks = [
        Tick(axis.place(value), formats.quantity(value, short_unit))
        for value in (low, (low + high) / 2, high)
    ]
    places = _places(trend.moments, trend.values, axis, across)
    marks = [
        (*places[point.moment], words.metric_point_text(trend, point), point.is_worse)
        for point in trend.change_points
    ]
    title, latest = words.metric_title(trend), formats.quantity(trend.values[-1], unit)
    return _Chart(title, latest, _path(places), marks, ticks, axis.place(trend.start))


def _places(
    moments: Sequence[Moment], values: Sequence[float], axis: Axis, across: dict[int, float]
) -> dict[Moment, tuple[float, float]]:
    pairs = zip(moments, values, strict=True)
    return {moment: (across[moment.version.night], axis.place(value)) for moment, value in pairs}


def _path(places: dict[Moment, tuple[float, float]]) -> str:
    corners = (f"{1000 * x:.1f} {1000 - 1000 * y:.0f}" for x, y in places.values())
    return f"M{'L'.join(corners)}h.1"

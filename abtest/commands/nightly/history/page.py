"""The history's page: a chart for each workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abtest.commands.nightly.history import report as words
from abtest.commands.nightly.history.trends import History, Trend
from abtest.commands.nightly.report import open_lines
from abtest.report.axes import Tick, delta_axis
from abtest.report.html import render

_LEAST_HEIGHT = 0.05


@dataclass(frozen=True)
class _Chart:
    trend: Trend
    line: str
    """An SVG path, in a square of 1,000."""
    marks: Sequence[tuple[float, float, str, bool]]
    """Each change point's place, its words, and whether it is a slowdown."""
    y_ticks: Sequence[Tick]
    zero: float


def as_html(history: History) -> str:
    moments, span = history.moments, max(1, len(history.moments) - 1)
    across = {moment.version.night: place / span for place, moment in enumerate(moments)}
    labelled = sorted({int(share * span) for share in (0.1, 0.5, 0.9)}) if len(moments) > 1 else []
    return render(
        "history.html",
        Path(__file__).parent,
        heading=words.heading(history),
        notes=words.machine_notes(history),
        open_lines=open_lines(history.open_regressions),
        closed_lines=words.closed_lines(history),
        x_ticks=[Tick(place / span, moments[place].time[:10]) for place in labelled],
        charts=[_chart(trend, across) for trend in words.most_moved_first(history)],
        title_of=words.title_of,
    )


def _chart(trend: Trend, across: dict[int, float]) -> _Chart:
    axis = delta_axis((min(trend.levels), max(trend.levels)), _LEAST_HEIGHT)
    places = {
        moment.version.night: (across[moment.version.night], axis.place(level))
        for moment, level in zip(trend.moments, trend.levels, strict=True)
    }
    line = "M" + "L".join(f"{1000 * x:.1f} {1000 - 1000 * y:.0f}" for x, y in places.values())
    marks = [
        (*places[point.moment.version.night], words.point_text(point), point.delta > 0)
        for point in trend.change_points
    ]
    return _Chart(trend, f"{line}h.1", marks, axis.ticks, axis.place(0))

"""The charts as one picture."""

import io
import math
import textwrap
import warnings
from typing import TYPE_CHECKING

from abtest.model.records import SIDES
from abtest.model.results import CaseResult, Result
from abtest.report import charts, formats, sections
from abtest.report.metrics import changed_metrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {
    "regressed": "#cf3430",
    "improved": "#0b8577",
    "unchanged": "#7d8797",
    "inconclusive": "#e3a822",
}
_BAND, _GRID, _INK = "#eceff4", "#e1e4ea", "#59626f"
_MOST_PANELS, _COLUMNS = 11, 3
_MANY_POINTS = 500
_MOST_METRICS = 3


def as_picture(result: Result, file_format: str) -> bytes:
    """`file_format` is "png" or "svg"."""
    from matplotlib import style

    # Between two dollar signs, matplotlib would read a name as a formula.
    settings = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "abtest"}
    picture = io.BytesIO()
    with style.context(["default", settings, {"font.size": 9}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        undated = {"Date": None} if file_format == "svg" else {}
        _figure(result).savefig(picture, format=file_format, dpi=130, metadata=undated)
    return picture.getvalue()


def _figure(result: Result) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    panels, histogram = charts.panels(result, _MOST_PANELS), charts.histogram(result)
    columns = 2 if len(panels) in (0, 1, 3) else _COLUMNS
    rows = math.ceil((len(panels) + 1) / columns)
    heading = _heading(result, 48 * columns)
    size = (4.2 * columns, 2.9 * rows + 0.17 * len(heading) + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle("\n".join(heading), x=0.01, ha="left", fontsize=10)
    for number, panel in enumerate(panels, 1):
        _draw_panel(figure.add_subplot(rows, columns, number), panel)
    if not histogram:
        timed = (case for case in result.cases if case.reading)
        lines = [_in_words(case) for case in timed] or ["No case was timed."]
        figure.text(0.5, 0.4, "\n\n".join(lines), ha="center", color=_INK)
        return figure
    _draw_histogram(figure.add_subplot(rows, columns, len(panels) + 1), histogram)
    keys = [Patch(color=colour, label=verdict) for verdict, colour in _COLOURS.items()]
    keys.append(Patch(color=_BAND, label="inside the threshold"))
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _in_words(case: CaseResult) -> str:
    """For a run of too few cases for a chart."""
    assert case.reading
    title = formats.clipped(formats.printable(formats.title(case.case)), 90)
    return f"{title}\n{case.verdict}: {sections.timing(case.reading)}"


def _heading(result: Result, width: int) -> list[str]:
    texts = [
        result.conclusion[1],
        *(line.text for line in changed_metrics(result, _MOST_METRICS)),
        "   ".join(sections.side_title(result, side) for side in SIDES),
        "   ".join(f"{key}={value}" for key, value in result.labels.items()),
    ]
    return [
        line
        for text in texts
        for line in textwrap.wrap(formats.printable(text), width, max_lines=4, placeholder="…")
    ]


def _frame(axes: "Axes", chart: charts.Panel | charts.Histogram, title: str) -> None:
    axes.set_title(formats.clipped(formats.printable(title), 44), loc="left", weight="bold")
    for axis, ticks in ((axes.xaxis, chart.x_ticks), (axes.yaxis, chart.y_ticks)):
        axis.set_ticks([tick.place for tick in ticks], [tick.label for tick in ticks])
    axes.set(xlim=(0, 1), ylim=(0, 1), axisbelow=True)
    axes.grid(color=_GRID, linewidth=0.6)
    axes.tick_params(length=0, colors=_INK)
    for spine in axes.spines.values():
        spine.set_visible(False)


def _draw_panel(axes: "Axes", panel: charts.Panel) -> None:
    axes.axhspan(*panel.band, color=_BAND, zorder=0)
    axes.axhline(panel.zero, color=_INK, linewidth=0.8)
    many = len(panel.points) > _MANY_POINTS
    for verdict in charts.DRAWN:
        if points := [point for point in panel.points if point.verdict == verdict]:
            _, _, x, y, low, high = zip(*points, strict=True)
            colour = _COLOURS[verdict]
            axes.vlines(x, low, high, colour, alpha=0.15 if many else 0.5, linewidth=1.2)
            axes.plot(x, y, "o", color=colour, markersize=1.5 if many else 4)
    _frame(axes, panel, panel.short_title)
    axes.set_xlabel(formats.clipped(formats.printable(panel.x_label), 40), color=_INK)
    axes.set_ylabel("Δ, with its 95% interval", color=_INK)


def _draw_histogram(axes: "Axes", histogram: charts.Histogram) -> None:
    axes.axvspan(*histogram.band, color=_BAND, zorder=0)
    axes.axvline(histogram.zero, color=_INK, linewidth=0.8)
    verdicts, _, left, width, bottom, height = zip(*histogram.bars, strict=True)
    colours = [_COLOURS[verdict] for verdict in verdicts]
    axes.bar(left, height, width, bottom, align="edge", color=colours)
    _frame(axes, histogram, "Distribution of Δ")
    axes.set_xlabel("Δ = new/ref − 1", color=_INK)
    axes.set_ylabel("cases", color=_INK)

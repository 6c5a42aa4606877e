"""Trends as text."""

import math
import statistics
from collections.abc import Iterator, Sequence
from itertools import pairwise

from abtest.commands.nightly.history.trends import ChangePoint, History, Trend
from abtest.commands.nightly.report import open_lines, version_title, what, workload_title
from abtest.report import formats
from abtest.report.sections import Line

_BARS = "▁▂▃▄▅▆▇█"
_SPARK_WIDTH = 32
_LEAST_SPAN = 0.1  # Or noise alone would fill the height.
_SHOWN_POINTS, _SHOWN_CLOSED = 3, 5


def title_of(trend: Trend) -> str:
    return workload_title(trend.workload, trend.device)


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
    version = version_title(point.moment.version)
    return f"{formats.percent(point.delta)} on {point.moment.time[:10]}, at {version}"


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
        trouble = what(regression, regression.delta)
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
        spark = _spark(trend.levels, width).rjust(width, "\xa0")
        yield Line(f"{level}\xa0\xa0{spark}\xa0\xa0{title_of(trend)}")
        largest = sorted(trend.change_points, key=lambda point: -abs(math.log1p(point.delta)))
        shown = largest if full else largest[:_SHOWN_POINTS]
        for point in trend.change_points:
            if point in shown:
                yield Line(point_text(point), "red" if point.delta > 0 else "green", 9)
        if more := len(largest) - len(shown):
            yield Line(f"and {formats.counted(more, 'smaller change point')}", "dim", 9)
    if history.trends:
        yield Line("Each level is the workload's mean time against the first baseline.", "dim")


def _spark(levels: Sequence[float], width: int) -> str:
    count = min(width, len(levels))
    bounds = [bar * len(levels) // count for bar in range(count + 1)]
    means = [math.log1p(statistics.fmean(levels[start:end])) for start, end in pairwise(bounds)]
    low, span = min(means), max(_LEAST_SPAN, max(means) - min(means))
    return "".join(_BARS[round((mean - low) / span * (len(_BARS) - 1))] for mean in means)

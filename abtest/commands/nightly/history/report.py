"""Trends as text."""

import math
import statistics
from collections.abc import Iterator, Sequence

from abtest.commands.nightly.history.trends import ChangePoint, History, Trend
from abtest.commands.nightly.report import open_lines, what
from abtest.report import formats
from abtest.report.sections import Line

_BARS = "▁▂▃▄▅▆▇█"
_SPARK_WIDTH = 32
_LEAST_SPAN = 0.1  # Or noise alone would fill the height.
_SHOWN_POINTS, _SHOWN_CLOSED = 3, 5


def title_of(trend: Trend) -> str:
    return trend.workload + f" on {trend.device}" * (trend.device != "cpu")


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
    where = f", on {history.machines[0]}" * (len(history.machines) == 1)
    return f"{formats.counted(len(history.moments), 'night')}, {first} to {last}{where}.{baseline}"


def point_text(point: ChangePoint) -> str:
    version = point.moment.version
    title = f" ({version.title})" * bool(version.title)
    return f"{formats.percent(point.delta)} on {point.moment.time[:10]}, at {version.name}{title}"


def most_moved_first(history: History) -> list[Trend]:
    return sorted(history.trends, key=lambda trend: -trend.levels[-1])


def closed_lines(history: History, most: int | None = None) -> Iterator[Line]:
    """The latest first."""
    if closed := [each for each in reversed(history.regressions) if each.status != "open"]:
        yield Line(formats.counted(len(closed), "closed regression"), "bold")
    for each in closed[:most]:
        note = f": {each.note}" * bool(each.note)
        text = f"{each.number}. {each.opened}: {what(each, each.delta)} ({each.status}{note})."
        yield Line(text, "dim", 2)


def history_lines(history: History, full: bool) -> Iterator[Line]:
    yield Line(heading(history), "bold")
    yield from (Line(note, "yellow") for note in machine_notes(history))
    yield from open_lines([each for each in history.regressions if each.status == "open"])
    yield from closed_lines(history, None if full else _SHOWN_CLOSED)
    width = min(_SPARK_WIDTH, len(history.moments))
    for trend in most_moved_first(history):
        level = formats.percent(trend.levels[-1]).rjust(7, "\xa0")
        spark = _spark(trend.levels, width).rjust(width, "\xa0")
        yield Line(f"{level}\xa0\xa0{spark}\xa0\xa0{title_of(trend)}")
        largest = sorted(trend.change_points, key=lambda point: -abs(math.log1p(point.delta)))
        shown = largest if full else largest[:_SHOWN_POINTS]
        for point in (each for each in trend.change_points if each in shown):
            yield Line(point_text(point), "red" if point.delta > 0 else "green", 9)
        if more := len(largest) - len(shown):
            yield Line(f"and {formats.counted(more, 'smaller change point')}", "dim", 9)
    if history.trends:
        yield Line("Each level is the workload's mean time against the first baseline.", "dim")


def _spark(levels: Sequence[float], width: int) -> str:
    count = min(width, len(levels))
    parts = (
        levels[n * len(levels) // count : (n + 1) * len(levels) // count] for n in range(count)
    )
    means = [math.log1p(statistics.fmean(part)) for part in parts]
    low, span = min(means), max(_LEAST_SPAN, max(means) - min(means))
    return "".join(_BARS[round((mean - low) / span * (len(_BARS) - 1))] for mean in means)

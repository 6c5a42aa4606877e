"""The metrics of a run, as rows and lines for any report."""

from collections.abc import Iterator
from typing import NamedTuple

from abtest.model.metrics import MetricReading
from abtest.model.results import CaseResult, Result
from abtest.report import formats
from abtest.report.rows import ID_SHOWN, MARKS, metric_notes
from abtest.report.sections import Line

NUMBERS = ("Δ", "95% interval", "ref", "new")
_VERDICT_ORDER = ("regressed", "failed", "inconclusive", "improved", "unchanged")


class MetricRow(NamedTuple):
    case: CaseResult
    reading: MetricReading

    @property
    def cells(self) -> dict[str, str]:
        return {
            "": MARKS.get(self.reading.verdict, "!"),
            "metric": formats.printable(self.reading.metric.name),
            **dict.fromkeys(NUMBERS, ""),
            **formats.metric_cells(self.reading),
            "case": formats.printable(formats.title(self.case.case)),
            "id": self.case.case.id[:ID_SHOWN],
        }

    @property
    def notes(self) -> list[str]:
        return metric_notes(self.case, self.reading)


def metric_rows(result: Result) -> list[MetricRow]:
    """The worst first. A metric that was only watched, and did not stand out, has no row."""
    rows = [
        MetricRow(case, reading)
        for case in result.cases
        for reading in case.metrics.values()
        if reading.is_notable
    ]
    return sorted(rows, key=_urgency)


def _urgency(row: MetricRow) -> tuple[int, bool, float]:
    reading = row.reading
    size = abs(reading.estimate.value) if reading.estimate else 0.0
    return _VERDICT_ORDER.index(reading.verdict), not reading.looks_worse, -size


def metric_counts(result: Result) -> Iterator[Line]:
    parts = []
    for name, counts in result.metric_summary.items():
        listed = (f"{counts[verdict]:,} {verdict}" for verdict in _VERDICT_ORDER if counts[verdict])
        parts.append(f"{name} {', '.join(listed)}")
    if parts:
        yield Line(f"Metrics: {'; '.join(parts)}.")


def changed_metrics(result: Result, most: int) -> Iterator[Line]:
    """For reports with no room for the table."""
    changed = [row for row in metric_rows(result) if row.reading.verdict != "unchanged"]
    for case, reading in changed[:most]:
        yield Line(f"{formats.title(case.case)}: {formats.metric_sentence(reading)}")
    if more := len(changed[most:]):
        yield Line(f"and {more:,} more, in the full table", "dim", 2)

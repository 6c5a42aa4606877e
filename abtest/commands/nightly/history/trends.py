"""The nightly job's history, as trends."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from abtest.commands.nightly.state import Regression, Version
from abtest.model.metrics import WATCHED, Metric
from abtest.model.results import JSON_SCHEMA, strict_json

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Moment:
    """A night on which something was measured."""

    version: Version
    time: str
    baseline: str
    machine: str


@dataclass(frozen=True)
class ChangePoint:
    moment: Moment
    """The first night at the new level."""
    delta: float


@dataclass(frozen=True)
class Trend:
    """One workload's core cases together. The sequences run in step."""

    workload: str
    device: str
    moments: Sequence[Moment]
    levels: Sequence[float]
    """Time against the first baseline, less 1, carried on across later baselines."""
    errors: Sequence[float]
    cases: Sequence[int]
    change_points: Sequence[ChangePoint]


@dataclass(frozen=True)
class MetricChange:
    """A change point of a metric. The levels are in its unit."""

    moment: Moment
    before: float
    after: float
    is_worse: bool


@dataclass(frozen=True)
class MetricTrend:
    """One workload's core cases together, in a metric other than time."""

    workload: str
    device: str
    metric: Metric
    moments: Sequence[Moment]
    start: float
    """The mean of the cases on the first baseline."""
    values: Sequence[float]
    """That mean on each night, carried on by paired differences."""
    change_points: Sequence[MetricChange]
    thresholds_worse: float
    """How far the latest night is from the start, so that unlike metrics can be ranked."""

    @property
    def is_notable(self) -> bool:
        """Every workload has the watched metrics, and in most they never move."""
        is_watched = any(self.metric.name == watched.name for watched in WATCHED)
        return bool(self.change_points) or abs(self.thresholds_worse) >= 1 or not is_watched


@dataclass(frozen=True)
class History:
    trends: Sequence[Trend]
    moments: Sequence[Moment]
    other_machines: Mapping[str, int]
    """How many nights of each were left out."""
    regressions: Sequence[Regression]
    baseline: Version | None
    case_columns: Callable[[], Mapping[str, Any]]
    metric_trends: Sequence[MetricTrend] = ()

    @property
    def machines(self) -> list[str]:
        return list(dict.fromkeys(moment.machine for moment in self.moments))

    @property
    def open_regressions(self) -> list[Regression]:
        return [regression for regression in self.regressions if regression.status == "open"]

    def rows(self) -> list[dict[str, Any]]:
        """One for each workload and night. Each metric adds columns, in its unit."""
        rows: dict[tuple[str, str, int], dict[str, Any]] = {}

        def row_of(trend: Trend | MetricTrend, moment: Moment) -> dict[str, Any]:
            key = (trend.workload, trend.device, moment.version.night)
            return rows.setdefault(key, _blank_row(trend.workload, trend.device, moment))

        for trend in self.trends:
            series = zip(trend.moments, trend.levels, trend.errors, trend.cases, strict=True)
            for moment, level, error, cases in series:
                row_of(trend, moment).update(cases=cases, level=level, error=error)
            for point in trend.change_points:
                row_of(trend, point.moment)["change_point"] = point.delta
        for other in self.metric_trends:
            changes = {point.moment: point.after - point.before for point in other.change_points}
            for moment, value in zip(other.moments, other.values, strict=True):
                cells = {
                    "value": value,
                    "unit": other.metric.unit,
                    "change_point": changes.get(moment),
                }
                named = {f"{other.metric.name}_{column}": cell for column, cell in cells.items()}
                row_of(other, moment).update(named)
        return list(rows.values())

    def to_dataframe(self, cases: bool = False) -> "pandas.DataFrame":
        """A row for each workload and night, or with `cases`, for each case and night."""
        import pandas

        return pandas.DataFrame(self.case_columns() if cases else self.rows())

    def to_json(self) -> dict[str, Any]:
        data = {
            "schema": JSON_SCHEMA,
            "baseline": self.baseline and self.baseline.spec,
            "machines": self.machines,
            "other_machines": self.other_machines,
            "nights": [_night_json(moment) for moment in self.moments],
            "regressions": [regression.summary() for regression in self.regressions],
            "trends": [_trend_json(trend) for trend in self.trends],
            "metric_trends": [_metric_trend_json(trend) for trend in self.metric_trends],
        }
        return dict(strict_json(data))


def _blank_row(workload: str, device: str, moment: Moment) -> dict[str, Any]:
    return {
        "night": moment.version.night,
        "time": moment.time,
        "version": moment.version.spec,
        "baseline": moment.baseline,
        "machine": moment.machine,
        "workload": workload,
        "device": device,
        "cases": 0,
        **dict.fromkeys(("level", "error", "change_point")),
    }


def _night_json(moment: Moment) -> dict[str, Any]:
    return {
        "night": moment.version.night,
        "version": moment.version.spec,
        "title": moment.version.title,
        "time": moment.time,
        "baseline": moment.baseline,
        "machine": moment.machine,
    }


def _trend_json(trend: Trend) -> dict[str, Any]:
    return {
        "workload": trend.workload,
        "device": trend.device,
        "nights": [moment.version.night for moment in trend.moments],
        "levels": [round(level, 5) for level in trend.levels],
        "change_points": [
            {
                "night": point.moment.version.night,
                "version": point.moment.version.spec,
                "delta": point.delta,
            }
            for point in trend.change_points
        ],
    }


def _metric_trend_json(trend: MetricTrend) -> dict[str, Any]:
    return {
        "workload": trend.workload,
        "device": trend.device,
        "metric": trend.metric.name,
        "unit": trend.metric.unit,
        "better": trend.metric.better,
        "nights": [moment.version.night for moment in trend.moments],
        "start": trend.start,
        "values": trend.values,
        "change_points": [
            {
                "night": point.moment.version.night,
                "version": point.moment.version.spec,
                "before": point.before,
                "after": point.after,
                "worse": point.is_worse,
            }
            for point in trend.change_points
        ],
    }

"""The nightly job's history, as trends."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from abtest.commands.nightly.state import Regression, Version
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
class History:
    trends: Sequence[Trend]
    moments: Sequence[Moment]
    other_machines: Mapping[str, int]
    """How many nights of each were left out."""
    regressions: Sequence[Regression]
    baseline: Version | None
    case_columns: Callable[[], Mapping[str, Any]]

    @property
    def machines(self) -> list[str]:
        return list(dict.fromkeys(moment.machine for moment in self.moments))

    @property
    def open_regressions(self) -> list[Regression]:
        return [regression for regression in self.regressions if regression.status == "open"]

    def rows(self) -> list[dict[str, Any]]:
        """One for each workload and night."""
        rows = []
        for trend in self.trends:
            changes = {point.moment.version.night: point.delta for point in trend.change_points}
            series = zip(trend.moments, trend.levels, trend.errors, trend.cases, strict=True)
            rows += [
                {
                    "night": moment.version.night,
                    "time": moment.time,
                    "version": moment.version.spec,
                    "baseline": moment.baseline,
                    "machine": moment.machine,
                    "workload": trend.workload,
                    "device": trend.device,
                    "cases": cases,
                    "level": level,
                    "error": error,
                    "change_point": changes.get(moment.version.night),
                }
                for moment, level, error, cases in series
            ]
        return rows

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
        }
        return dict(strict_json(data))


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

"""The trends of the metrics other than time. They are chained and cut as time's are."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import numpy.typing as npt

from abtest.commands.nightly.history.change_points import change_points
from abtest.commands.nightly.history.levels import Compared, Levels, levels_by_workload
from abtest.commands.nightly.history.trends import MetricChange, MetricTrend, Moment
from abtest.commands.nightly.storage import StoredCase, StoredMetric

_SMALLEST_CHANGE_IN_THRESHOLDS = 0.2  # As 1% is of time's usual threshold.


def metric_trends(
    cases: Sequence[StoredCase], stored: Sequence[StoredMetric], moments: Sequence[Moment]
) -> Iterator[MetricTrend]:
    by_night = {moment.version.night: moment for moment in moments}
    # One whose unit or direction has changed is another metric from then on.
    by_kind: dict[tuple[str, str, str], dict[int, list[StoredMetric]]] = {}
    for row in stored:
        if row.night in by_night:
            kind = (row.metric.name, row.metric.unit, row.metric.better)
            by_kind.setdefault(kind, {}).setdefault(row.night, []).append(row)
    for nights in by_kind.values():
        yield from _trends(cases, [_joined(rows) for rows in nights.values()], by_night)


def _joined(rows: Sequence[StoredMetric]) -> StoredMetric:
    """Those of one night that differ only in their thresholds. The finest stands for all."""
    if len(rows) == 1:
        return rows[0]
    return StoredMetric(
        rows[0].night,
        min((row.metric for row in rows), key=lambda metric: metric.threshold),
        np.concatenate([row.cases for row in rows]),
        np.hstack([row.ratios for row in rows]),
        np.hstack([row.amounts for row in rows]),
    )


def _trends(
    cases: Sequence[StoredCase], rows: Sequence[StoredMetric], moments: Mapping[int, Moment]
) -> Iterator[MetricTrend]:
    """Change points are found on the metric's scale, and told in its unit."""
    metric = rows[-1].metric
    nights = [
        Compared(moments[row.night].baseline, row.cases, row.ratios, row.amounts[1:])
        for row in rows
    ]
    scaled = levels_by_workload(cases, nights)
    threshold = metric.threshold / 100
    all_series = [levels.series for levels in scaled.values()]
    all_points = change_points(all_series, _SMALLEST_CHANGE_IN_THRESHOLDS * threshold)
    for (key, levels), points in zip(scaled.items(), all_points, strict=True):
        its_moments = [moments[rows[place].night] for place in levels.nights]
        is_own = np.array([(case.workload, case.device) == key for case in cases])
        if (start := _start(levels, rows, is_own)) is None:
            continue
        start, *values = map(_as_stored, [start, *(start + levels.in_unit).tolist()])
        bounds = [0, *(place for place, _ in points), len(values)]
        means = [_as_stored(statistics.fmean(values[a:b])) for a, b in pairwise(bounds)]
        changes = [
            MetricChange(its_moments[place], before, after, is_worse=change > 0)
            for (place, change), (before, after) in zip(points, pairwise(means), strict=True)
        ]
        thresholds_worse = float(levels.series.values[-1] / np.log1p(threshold))
        yield MetricTrend(*key, metric, its_moments, start, values, changes, thresholds_worse)


def _as_stored(value: float) -> float:
    """Only seven digits are kept, so 0.9 would otherwise come back as 0.89999998."""
    return float(f"{value:.7g}")


def _start(
    levels: Levels, rows: Sequence[StoredMetric], is_own: npt.NDArray[np.bool_]
) -> float | None:
    """Worked back from the first night with a value, on which a case without one counts as 0."""
    for place, gain in zip(levels.nights, levels.in_unit, strict=True):
        values = rows[place].amounts[0, is_own[rows[place].cases]]
        if not np.isnan(values).all():
            return float(np.nansum(values, dtype=float) / len(values) - gain)
    return None

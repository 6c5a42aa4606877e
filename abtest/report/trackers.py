"""Exports for services that follow results from run to run.

Each leads with new/ref: times drift between runs on a shared machine, but a paired ratio holds.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from abtest.model.metrics import MetricReading
from abtest.model.records import SIDES
from abtest.model.results import CaseResult, Change, Reading, Result
from abtest.report import formats, sections

# Bencher takes 64 characters for a measure's name, prefix included.
_LONGEST_METRIC_NAME = 50


class _Series(NamedTuple):
    """A case by one clock or one metric, or a total of cases."""

    name: str
    change: Change
    clock: str = "wall"
    case: CaseResult | None = None
    metric: MetricReading | None = None
    """With one, `change` is on its scale: a ratio above 1 is worse, even from a ref of 0."""

    @property
    def ratio(self) -> float:
        return 1 + self.change.delta

    @property
    def bounds(self) -> tuple[float, float]:
        return 1 + self.change.ci[0], 1 + self.change.ci[1]

    @property
    def reading(self) -> Reading | None:
        return self.case.clocks[self.clock] if self.case and not self.metric else None

    @property
    def ratio_name(self) -> str:
        return f"ratio-of-{self.metric_name}" if self.metric else self.measure("time-ratio")

    @property
    def value_name(self) -> str:
        """With a prefix, since a suite may well call a metric `latency`."""
        return f"value-of-{self.metric_name}"

    @property
    def metric_name(self) -> str:
        name = self.metric.metric.name if self.metric else ""
        return formats.clipped(formats.printable(name), _LONGEST_METRIC_NAME)

    def measure(self, name: str) -> str:
        return name if self.clock == "wall" else f"{self.clock}-{name}"


def _series(result: Result) -> Iterator[_Series]:
    for device, change in result.geomeans.items():
        yield _Series(f"geometric mean on {device}", change)
    for model in result.models:
        name = formats.clipped(formats.printable(model.name), 200)
        threads = "" if model.threads == 1 else f" threads={model.threads}"
        if model.change:
            yield _Series(f"total of {name} on {model.device}{threads}", model.change)
    for case in result.cases:
        # Every clock, because the one behind the verdict can differ from run to run.
        for clock, reading in case.clocks.items():
            yield _Series(formats.lasting_name(case.case), reading.change, clock, case)
        # A watch is too noisy to follow: a service would alert on it.
        for seen in case.metrics.values():
            if seen.is_notable and seen.estimate and seen.measured_by != "watch":
                name, change = formats.lasting_name(case.case), Change.of(seen.estimate)
                yield _Series(name, change, case=case, metric=seen)


def _json_list(items: Iterable[Mapping[str, Any]]) -> str:
    return "[\n" + ",\n".join(json.dumps(item, allow_nan=False) for item in items) + "\n]\n"


def as_bencher(result: Result) -> str:
    benchmarks: dict[str, dict[str, Any]] = {}
    for series in _series(result):
        low, high = series.bounds
        ratio: dict[str, Any] = {"value": series.ratio, "lower_value": low, "upper_value": high}
        if result.labels:
            # Not in the name, where a label such as a commit would start a new series every run.
            ratio["labels"] = dict(result.labels)
        measures = benchmarks.setdefault(series.name, {})
        measures[series.ratio_name] = ratio
        if series.metric:
            measures[series.value_name] = {"value": series.metric.new}
        if series.reading:
            measures[series.measure("latency")] = {"value": series.reading.new_s * 1e9}
    return json.dumps(benchmarks, indent=1, allow_nan=False) + "\n"


def as_github_benchmark(result: Result) -> str:
    """For its `customSmallerIsBetter` tool."""
    about = [sections.side_title(result, side) for side in SIDES]
    about += [f"{key}={value}" for key, value in result.labels.items()]

    def entry(series: _Series) -> dict[str, Any]:
        lines = list(about)
        if seen := series.reading:
            times = f"{formats.seconds(seen.ref_s)} → {formats.seconds(seen.new_s)}"
            lines.insert(0, f"{seen.verdict}: {times}")
        if series.metric:
            lines.insert(0, formats.metric_sentence(series.metric))
        clock = "" if series.clock == "wall" else f"{series.clock} clock"
        return {
            "name": " ".join(filter(None, [series.name, clock, series.metric_name])),
            "unit": "times as bad" if series.metric else "new/ref",
            "value": series.ratio,
            "range": "{:.4g}..{:.4g}".format(*series.bounds),
            "extra": "\n".join(map(formats.printable, lines)),
        }

    return _json_list(map(entry, _series(result)))


def as_pytorch_benchmark(result: Result) -> str:
    """Without the commit, job and runner, which PyTorch's upload action adds."""
    sides = {side: sections.side_name(result, side) for side in SIDES}
    about = sides | {f"label_{key}": value for key, value in result.labels.items()}
    return _json_list(record for series in _series(result) for record in _records(series, about))


def _records(series: _Series, about: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    benchmark: dict[str, Any] = {"name": "abtest", "extra_info": _strings(about)}
    model: dict[str, Any] = {"name": series.name, "type": "total", "origins": ["abtest"]}
    shared = {"benchmark": benchmark, "model": model}
    if series.case:
        case = series.case.case
        benchmark["mode"] = "inference" if case.mode == "fwd" else "training"
        benchmark["dtype"] = formats.printable(str(case.params.get("dtype", "")))
        benchmark["extra_info"] |= _strings({"device": case.device, "threads": case.threads})
        facts = {f"param_{name}": value for name, value in case.params.items()}
        facts |= {"workload": case.workload, "case_id": case.id}
        model |= {"type": "micro-benchmark", "extra_info": _strings(facts)}
        shared["inputs"] = {
            name: {"dtype": spec.dtype, "extra_info": _strings({"shape": spec.shape})}
            for name, spec in case.tensors.items()
        }
    low, high = series.bounds
    doubt: dict[str, Any] = {"ci_low": low, "ci_high": high, "p_value": series.change.p_value}
    metrics: dict[str, tuple[float | None, dict[str, Any]]] = {}
    metrics[series.ratio_name] = (series.ratio, doubt)
    if seen := series.reading:
        doubt["verdict"] = seen.verdict
        metrics[series.measure("latency-us")] = (seen.new_s * 1e6, {})
        metrics[series.measure("ref-latency-us")] = (seen.ref_s * 1e6, {})
    if measured := series.metric:
        doubt["verdict"], unit = measured.verdict, {"unit": measured.metric.unit}
        metrics[series.value_name] = (measured.new, unit)
        metrics[f"ref-{series.value_name}"] = (measured.ref, unit)
    for measure, (value, extra) in metrics.items():
        name = measure.replace("-", "_")
        metric = {"name": name, "benchmark_values": [value], "extra_info": _strings(extra)}
        yield shared | {"metric": metric}


def _strings(values: Mapping[str, Any]) -> dict[str, str]:
    """The database's `extra_info` maps strings to strings."""
    return {
        formats.printable(key): formats.printable(v) if isinstance(v, str) else json.dumps(v)
        for key, v in values.items()
    }

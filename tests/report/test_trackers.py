"""The schemas restate what docs/reports.md says that each format was checked against."""

import json
from dataclasses import replace

import pytest
from jsonschema import validate

from abtest.model.results import ModelTotal
from abtest.report.trackers import as_bencher, as_github_benchmark, as_pytorch_benchmark
from tests.report import runs

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def record(required, closed=True, **fields):
    schema = {"type": "object", "required": required, "properties": fields}
    return schema | {"additionalProperties": not closed}


def mapping(values, longest_key=10**6):
    keys = {"minLength": 1, "maxLength": longest_key}
    return {"type": "object", "additionalProperties": values, "propertyNames": keys}


def array(items):
    return {"type": "array", "items": items}


EXTRA = mapping(TEXT)
FLOAT32 = NUMBER | {"maximum": 3.4e38}
METRIC = record(["value"], closed=False, value=NUMBER, lower_value=NUMBER, upper_value=NUMBER)
SCHEMAS = {
    as_bencher: mapping(mapping(METRIC, 64), 1024),
    as_github_benchmark: array(
        record(
            ["name", "unit", "value"], name=TEXT, unit=TEXT, value=NUMBER, range=TEXT, extra=TEXT
        )
    ),
    as_pytorch_benchmark: array(
        record(
            ["benchmark", "model", "metric"],
            benchmark=record(["name"], name=TEXT, mode=TEXT, dtype=TEXT, extra_info=EXTRA),
            model=record(["name"], name=TEXT, type=TEXT, origins=array(TEXT), extra_info=EXTRA),
            inputs=mapping(record([], dtype=TEXT, extra_info=EXTRA)),
            metric=record(
                ["name", "benchmark_values"],
                name=TEXT,
                benchmark_values=array(FLOAT32),
                extra_info=EXTRA,
            ),
        )
    ),
}


def written(export, result):
    data = json.loads(export(result), parse_constant=pytest.fail)
    validate(data, SCHEMAS[export])
    return data


@pytest.mark.parametrize("export", SCHEMAS)
def test_awkward_long_and_empty_runs_keep_to_the_schema(export):
    assert written(export, runs.awkward())
    assert written(export, runs.copied(runs.on_a_gpu(), 2, lambda *_: "😀" * 2000))
    assert not written(export, replace(runs.mixed(), cases=[], geomeans={}))


@pytest.fixture
def slower():
    return next(case for case in runs.mixed().cases if case.verdict == "regressed")


def test_bencher_has_the_ratio_with_its_interval_and_nanoseconds(slower):
    data = written(as_bencher, runs.mixed())
    measures = data[f"slower n=10 [{slower.case.id}]"]
    ratio = measures["time-ratio"]
    assert 1.4 < ratio["lower_value"] < ratio["value"] < ratio["upper_value"] < 1.6
    assert ratio["labels"] == {"branch": "topic"}
    assert measures["latency"]["value"] == pytest.approx(1.5e6, rel=0.25)
    assert len(data) == 15 + 1
    assert data.keys() == written(as_bencher, replace(runs.mixed(), labels={"a": "b"})).keys()


def test_github_benchmark_follows_the_ratio(slower):
    total = ModelTotal("net", "cpu", 1, 9, 9, 0.1, slower.reading.change, ())
    entries = written(as_github_benchmark, replace(runs.mixed(), models=[total]))
    values = {entry["name"]: entry["value"] for entry in entries}
    assert len(values) == len(entries) == 15 + 2
    assert values[f"slower n=10 [{slower.case.id}]"] == pytest.approx(1.5, rel=0.03)
    assert values["total of net on cpu"] == pytest.approx(1.5, rel=0.03)
    assert all("branch=topic" in entry["extra"] for entry in entries)


def test_pytorch_has_a_record_for_each_metric(slower):
    records = written(as_pytorch_benchmark, runs.mixed())
    metrics = {
        r["metric"]["name"]: r["metric"] for r in records if slower.case.id in r["model"]["name"]
    }
    ratio, new, ref = (
        metrics[name]["benchmark_values"][0]
        for name in ("time_ratio", "latency_us", "ref_latency_us")
    )
    assert new / ref == pytest.approx(ratio)
    assert ref == pytest.approx(1000, rel=0.25)
    assert metrics["time_ratio"]["extra_info"]["verdict"] == "regressed"
    assert {r["benchmark"]["extra_info"]["label_branch"] for r in records} == {"topic"}


def test_a_gpu_case_has_a_series_for_each_clock():
    _, measures = written(as_bencher, runs.on_a_gpu()).values()
    assert measures["device-latency"]["value"] == pytest.approx(1.45 * 9e5, rel=0.05)
    assert set(measures) == {"time-ratio", "latency", "device-time-ratio", "device-latency"}
    assert len({entry["name"] for entry in written(as_github_benchmark, runs.on_a_gpu())}) == 3

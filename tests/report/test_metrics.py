"""Metrics in each report and export."""

import csv
import io
import json
from dataclasses import replace

import pytest

from abtest.model.case import Case
from abtest.model.metrics import Metric
from abtest.report import formats
from abtest.report.exports import as_csv, as_json
from abtest.report.html.case_data import case_data
from abtest.report.markdown import as_markdown
from abtest.report.plot import as_picture
from abtest.report.trackers import as_bencher, as_github_benchmark, as_pytorch_benchmark
from tests.fake import Truth, run_fake
from tests.report import runs
from tests.report.test_junit import parsed, reasons
from tests.report.test_trackers import SCHEMAS, written

LEAKS = {"leaks": Truth(1e-5, 0.5, leak={"new": 186})}


def leaking(**rules):
    return run_fake(LEAKS, watches=True, **rules).result


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (186.4, "bytes/call", "186 B/call"),
        (3 * 2**19, "bytes", "1.5 MiB"),
        (1023, "bytes", "1,023 B"),
        (0, "s", "0s"),
        (1_234_567, "instructions", "1,234,567"),
        (-0.91234, "dB", "-0.9123 dB"),
    ],
)
def test_a_value_is_shown_in_its_unit(value, unit, shown):
    assert formats.quantity(value, unit) == shown


def test_json_keeps_time_at_the_top_and_metrics_below():
    data = json.loads(as_json(leaking()))
    (case,) = data["cases"]
    leak = case["metrics"]["leak"]
    assert (case["verdict"], leak["verdict"]) == ("improved", "regressed")
    assert (leak["unit"], leak["ref"], leak["new"], leak["delta"]) == ("bytes/call", 0, 186, None)
    assert 170 < leak["ci"][0] < 186 < leak["ci"][1] < 200
    assert case["metrics"]["peak_memory"]["measured_by"] == "watch"
    assert data["metric_summary"]["leak"]["regressed"] == 1


def test_csv_has_columns_for_each_metric():
    (row,) = csv.DictReader(io.StringIO(as_csv(leaking())))
    assert (row["leak_verdict"], float(row["leak_new"]), row["leak_delta"]) == (
        "regressed",
        186,
        "",
    )
    assert float(row["leak_difference_low"]) < 186 < float(row["leak_difference_high"])


def test_markdown_is_not_green_and_puts_the_leak_before_the_speed_up():
    text = as_markdown(leaking())
    assert "## 🟡 abtest: 1 case regressed in leak" in text
    assert text.index("+186 B/call") < text.index("▼ 1 improved")


def test_junit_fails_for_a_metric_only_on_request():
    tolerated, counted = parsed(leaking()), parsed(leaking(fail_on=("leak",)))
    assert (reasons(tolerated, "failure"), reasons(counted, "failure")) == (
        [],
        ["regressed in leak"],
    )
    assert "leak regressed" in next(tolerated.iter("skipped")).get("message")


def test_the_plot_names_a_changed_metric():
    assert b"leak regressed" in as_picture(leaking(), "svg")


@pytest.mark.parametrize("export", SCHEMAS)
def test_trackers_follow_a_probed_metric_and_no_watched_one(export):
    text = json.dumps(written(export, runs.with_metrics()))
    assert "peak_memory" in text
    assert "first_call" not in text


def test_a_ratio_above_one_is_worse_whichever_way_a_metric_points():
    entries = written(as_github_benchmark, runs.with_metrics())
    ratios = {e["name"].split()[0]: e["value"] for e in entries if e["unit"] == "times as bad"}
    assert ratios["smaller"] < 1 < ratios["leaks"]
    assert ratios["scored"] == pytest.approx(0.9 / 0.6)


def test_a_metric_named_latency_leaves_the_time_as_it_is():
    case = Case("own", "", "pass", metrics=(Metric("latency", code="x"),))
    truths = {"own": Truth(own={"x": {"ref": 3, "new": 4}})}
    result = replace(run_fake(truths, cases=[case], watches=True).result, geomeans={})
    (measures,) = written(as_bencher, result).values()
    assert measures["value-of-latency"] == {"value": 4}
    assert measures["latency"]["value"] == pytest.approx(1e6, rel=0.25)
    values = {
        record["metric"]["name"]: record["metric"]["benchmark_values"]
        for record in written(as_pytorch_benchmark, result)
    }
    assert (values["ref_value_of_latency"], values["value_of_latency"]) == ([3], [4])


def test_on_the_page_a_leaking_case_has_the_script_that_shows_a_leak():
    assert "bytes kept a call" in "".join(case_data(leaking(), ())["texts"])

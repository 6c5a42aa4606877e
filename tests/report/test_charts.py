import io
import statistics
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from abtest.model.case import Case
from abtest.report import axes, charts
from abtest.report.plot import as_picture
from tests.fake import Truth, run_fake
from tests.made_up import result_of, several
from tests.report import runs


def test_panels_come_worst_first_with_each_point_on_its_side_of_the_band():
    slower, faster, same = panels = charts.panels(runs.mixed(), 12)
    assert [(p.title, p.x_label) for p in panels] == [
        (n, "n") for n in ("slower", "faster", "same")
    ]
    assert all(slower.band[1] < p.low < p.y < p.high for p in slower.points)
    assert all(p.high < faster.band[0] for p in faster.points)
    assert all(same.band[0] < p.y < same.band[1] for p in same.points)
    steps = [b.x - a.x for a, b in zip(slower.points, slower.points[1:], strict=False)]
    assert steps == pytest.approx([steps[0]] * 5)


def test_no_case_is_lost_when_there_are_too_many_workloads():
    panels = charts.panels(runs.copied(runs.mixed(), 10, "{}{}".format), 4)
    assert (panels[-1].title, panels[-1].x_label) == ("27 other workloads", "time on ref")
    assert (len(panels), sum(len(panel.points) for panel in panels)) == (4, 150)


@pytest.mark.parametrize(
    ("params", "size"),
    [
        ([{"numel": 0, "k": 99}, {"numel": 8, "k": 999}, {"numel": 9, "k": 9}], "numel"),
        ([{"k": 1, "n": 10}, {"k": 2, "n": 1000}, {"k": 3, "n": 9}], "n"),
        ([{"dim": 0, "on": True}, {"dim": 1, "on": False}, {"dim": 2}], "time on ref"),
        ([{"p": float("inf")}, {"p": float("nan")}, {"p": -1}], "time on ref"),
    ],
)
def test_what_stands_for_size(params, size):
    result = run_fake(
        {"a": Truth()}, cases=[Case("a", "", "pass", values) for values in params]
    ).result
    assert [panel.x_label for panel in charts.panels(result, 12)] == [size]


def test_two_points_get_no_chart_and_long_titles_differ():
    two = result_of(*several(2, "regressed", 2))
    assert (charts.panels(two, 12), charts.histogram(two)) == ([], None)
    assert b"regressed: +100%" in as_picture(two, "svg")
    for pattern in ("x" * 80 + "{}{}", "{}{}" + "x" * 80):
        titles = [
            p.short_title for p in charts.panels(runs.copied(runs.mixed(), 3, pattern.format), 12)
        ]
        assert len(set(titles)) == len(titles) == 9 and max(map(len, titles)) <= 40


def test_the_histogram_counts_every_timed_case():
    histogram = charts.histogram(runs.mixed())
    assert sum(bar.cases for bar in histogram.bars) == 15
    assert sum(bar.cases for bar in histogram.bars if bar.left > histogram.band[1]) == 6


@given(st.lists(st.floats(-1, 1e6), min_size=1), st.floats(0.001, 5))
def test_a_delta_axis_holds_its_values_and_labels_zero(deltas, threshold):
    axis = axes.delta_axis(deltas, threshold)
    assert all(0 < axis.place(delta) < 1 for delta in deltas)
    assert (axis.place(0), "0") in axis.ticks


@pytest.mark.parametrize("truth", [Truth(ratio=1.5), Truth(2e-5, stall_every=100)])
def test_samples_are_those_behind_the_estimate(truth):
    reading = run_fake({"a": truth})["a"].reading
    ratios = [new / ref for ref, new in zip(*reading.samples.values(), strict=True)]
    assert len(ratios) == reading.estimate.replicates
    assert reading.change.ci[0] < statistics.geometric_mean(ratios) - 1 < reading.change.ci[1]


def test_a_png_has_red_for_regressions():
    pixels = imread(io.BytesIO(as_picture(runs.mixed(), "png")))
    first_panel = pixels[: len(pixels) // 2, : pixels.shape[1] // 2]
    assert ((first_panel[..., 0] > 0.7) & (first_panel[..., 1] < 0.3)).sum() > 100


@pytest.mark.filterwarnings("error")
def test_users_text_is_no_formula_in_a_plot():
    result = replace(runs.awkward(), labels={"名前": "$\\nope$"})
    texts = list(ElementTree.fromstring(as_picture(result, "svg")).itertext())
    assert "$n^$" in texts
    assert "名前=$\\nope$" in texts


def test_a_run_with_no_times_still_has_a_plot():
    result = run_fake({"a": Truth(faults={"new": ("raised", "no")})}).result
    assert b"No case was timed." in as_picture(result, "svg")

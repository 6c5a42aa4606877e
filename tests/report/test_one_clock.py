"""A GPU case has two clocks, and all of its row is by one of them."""

import csv
import io
from dataclasses import replace

import pytest

from abtest.model.case import Case
from abtest.model.results import CaseResult, clock_behind
from abtest.report.exports import as_csv
from abtest.report.html.case_data import case_data
from abtest.report.junit import as_junit
from abtest.report.markdown import as_markdown
from abtest.report.terminal import full_text
from tests.made_up import reading, result_of

CASE = Case("op", "", "pass", device="cuda", flops=4e9, bytes=4e6)
CLOCKS = {
    "wall": reading("regressed", 2, ref_s=1e-3),
    "device": reading("regressed", 4, ref_s=1e-4),
}
CELLS = {
    "wall": ("+100%", "1.00ms", "2.00ms", "4→2"),
    "device": ("+300%", "100µs", "400µs", "40→10"),
}


def row_by(clock):
    case = CaseResult(CASE, "regressed", CLOCKS, clock)
    return replace(result_of(case), columns=("tflops", "gbps"))


@pytest.mark.parametrize(("clock", "other"), [("wall", "device"), ("device", "wall")])
def test_reports_for_people(clock, other):
    result, label = row_by(clock), f"timed by the {clock} clock"
    page = case_data(result, ["regressed"])
    on_page = dict(zip(page["fields"], page["cases"][0], strict=True))
    rows = [
        next(line for line in full_text(result).splitlines() if line.startswith("▲  ")),
        next(line for line in as_markdown(result).splitlines() if label in line).split(label)[0],
        " ".join([*on_page["cells"], *on_page["optional"]]),
    ]
    for row in rows:
        assert all(cell in row for cell in CELLS[clock])
        assert not any(cell in row for cell in CELLS[other])
    delta, ref, new, _ = CELLS[clock]
    junit = as_junit(result)
    assert f"regressed: {delta} (" in junit and f"{ref} → {new}" in junit
    assert all(label in text for text in (full_text(result), junit, " ".join(page["texts"])))


@pytest.mark.parametrize("clock", CLOCKS)
def test_exports_for_programs(clock):
    (case,) = row_by(clock).to_json()["cases"]
    assert case["clock"] == clock
    assert case.items() >= case["clocks"][clock].items()
    assert case["tflops"]["ref"] * case["ref_s"] == pytest.approx(4e-3)
    (row,) = csv.DictReader(io.StringIO(as_csv(row_by(clock))))
    for column in ("delta", "ref_s", "new_s", "ref_tflops", "new_gbps"):
        assert row[column] == row[f"{clock}_{column}"]


def test_an_open_row_shows_the_clock_by_which_it_looks_slower():
    clocks = {"wall": reading("inconclusive", 1.03), "device": reading("inconclusive", 2)}
    assert clock_behind("inconclusive", clocks, 0.05) == "device"
    assert clock_behind("inconclusive", clocks, 2.0) == "wall"

import csv
import io
import json

import pytest

from abtest.model.case import Case
from abtest.options.groups import WorkloadOptions
from abtest.report import formats
from abtest.report.exports import as_csv, as_json
from abtest.report.terminal import TextReport, full_text
from abtest.workloads.selection import select, select_cases
from tests.conftest import ROOT, abtest
from tests.fake import Truth, run_fake


@pytest.fixture(scope="module")
def result():
    cases = select_cases(select(WorkloadOptions()), ["cpu"], {})
    truths = {
        "topk": Truth(3e-6, 1.4),
        "std": Truth(),
        "sort": Truth(1e-6, 12_000),
        "matmul": Truth(2e-3, 0.3),
    }
    return run_fake(truths, cases=cases, budget=10**4).result


def shown(result, width):
    return [line.plain for line in TextReport(result, width).whole()]


@pytest.mark.parametrize("width", [80, 120, 200])
def test_the_report_fits_a_screen_and_shows_no_other_row_before_a_regression(result, width):
    lines = shown(result, width)
    assert max(map(len, lines)) <= width and len(lines) <= 44
    rows = [line.split() for line in lines if line[:1] in tuple("▲▼=") and "regressed" not in line]
    worst = max(case.reading.change.delta for case in result.cases)
    assert rows[0][1] == formats.percent(worst)
    assert {row[0] for row in rows} == {"▲"}
    assert "48 regressed (50%)" in " ".join(lines)
    assert any(line.startswith("Not shown:") for line in lines)


def test_the_full_table_has_every_case_and_column(result):
    lines = full_text(result).splitlines()
    header = next(line for line in lines if "interval" in line)
    expected = "Δ 95% interval p abs Δ ref new op dtype numel shape steps layout arguments"
    assert " ".join(header.split()).startswith(expected)
    assert sum(line[:1] in tuple("▲▼=?") and "regressed" not in line for line in lines) == 96


def test_users_text_stays_text():
    name, broken = "=SUM(A1) [bold]x[/] \x1b[2J", "@broken"
    cases = [
        Case(name, "", "pass", {"id": "-1+1", "limit": float("inf")}),
        Case(broken, "", "pass"),
    ]
    result = run_fake(
        {name: Truth(), broken: Truth(faults={"new": ("raised", "[/red]\nno")})}, cases=cases
    ).result
    text = "\n".join(shown(result, 80))
    assert "[bold]x[/] \\x1b[2J" in text
    assert "[/red]\\nno" in text
    first, second = csv.DictReader(io.StringIO(as_csv(result)))
    assert (first["workload"], first["param_id"], second["workload"]) == (
        f"'{name}",
        "'-1+1",
        "'@broken",
    )
    assert float(first["ci_low"]) < 0
    assert json.loads(as_json(result), parse_constant=pytest.fail)["cases"][0]["workload"] == name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (formats.seconds(0.00099996), "1.00ms"),
        (formats.seconds(3.14e-8), "31.4ns"),
        (formats.seconds(-0.25, "+"), "-250ms"),
        (formats.percent(0.0512), "+5.1%"),
        (formats.percent(3), "+300%"),
        (formats.percent(9999), "×10000"),
        (formats.p_value(3e-7), "3e-7"),
    ],
)
def test_numbers(text, expected):
    assert text == expected


def test_nothing_is_said_twice_or_without_meaning():
    flat = Case("op", "", "pass", {"numel": 151_571, "shape": [151_571]})
    assert formats.title(flat) == "op numel=151,571"
    assert formats.lasting_name(flat).startswith("op numel=151,571 151571 [")
    assert formats.seconds(0.0) == "0s"
    assert formats.title(Case("stmt", "", "a = f()\ng(a)")) == "a = f(); g(a)"


def test_a_stored_run_can_be_narrowed():
    stored = ROOT / "tests" / "store" / "format-2"
    part = abtest("report", stored, "-k", "sized and kind=a", "--json", "-").json
    assert [case["params"] for case in part["cases"]] == [{"kind": "a"}]
    assert (part["exit_code"], part["findings"]) == (0, [])
    assert part["geomean"]["cpu"]["delta"] == pytest.approx(part["cases"][0]["delta"])
    assert "none of the 3 cases matches" in abtest("report", stored, "-k", "absent").err

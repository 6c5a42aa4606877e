"""What must not pass, in the exit code and in every report."""

import csv
import io
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from abtest.commands.backends.results import Speedups
from abtest.commands.backends.steps import too_little_timed
from abtest.commands.nightly.exports import write_night
from abtest.commands.nightly.state import Night, State
from abtest.engine.unpaired import assess_unpaired
from abtest.model.case import Case
from abtest.model.results import Rules
from abtest.options.groups import ExportOptions
from abtest.report.exports import as_csv
from abtest.report.html.run_page import as_html
from abtest.report.junit import as_junit
from abtest.report.markdown import as_markdown
from abtest.report.terminal import TextReport
from tests.fake import Truth, alike, run_fake
from tests.made_up import case_result, reading, result_of, several

SLOWER = case_result("inconclusive", 5, name="culprit", reason="too few replicates")
FINE = several(30, "unchanged", 1)


def errors_in(junit):
    return [error.get("type") for error in ElementTree.fromstring(junit.encode()).iter("error")]


def test_a_slowdown_that_ran_out_of_budget_does_not_pass():
    run = run_fake({**alike(10), "dear": Truth(1.0, 5)}, budget=35)
    assert (run["dear"].verdict, run.result.summary["unchanged"]) == ("inconclusive", 10)
    code, sentence = run.result.conclusion
    assert (code, sentence.startswith("1 case looks slower")) == (3, True)


@pytest.mark.parametrize(
    ("case", "exit_code"),
    [
        (SLOWER, 3),
        (case_result("inconclusive", 1.06), 3),
        (case_result("inconclusive", 1.06, error=0.05), 0),
        (case_result("inconclusive", 1.045, error=0.01), 0),
        (case_result("inconclusive", 0.2), 0),
        (replace(SLOWER, allowed=True), 0),
        (replace(SLOWER, threshold=9), 0),
    ],
)
def test_to_look_slower_is_to_be_past_the_threshold_and_clear_of_zero(case, exit_code):
    assert result_of(case, *FINE).exit_code == exit_code


def test_a_workloads_own_threshold_says_what_looks_slower():
    cases = [Case("dear", "", "pass", threshold=900), Case("other", "", "pass")]
    dear = run_fake({"dear": Truth(1.0, 5), "other": Truth()}, cases=cases, budget=20)["dear"]
    assert (dear.threshold, dear.looks_slower) == (9, False)


def test_it_leads_the_headline_and_no_report_is_green():
    result = result_of(*FINE, SLOWER, case_result("inconclusive", name="unreached"))
    assert result.conclusion == (
        3,
        "1 case looks slower (5.0×) and was not settled; "
        "the answer is incomplete: 1 case never reached.",
    )
    for lines in (TextReport(result, 100).whole(), TextReport(result, 100).summary()):
        assert lines[0].plain == "Looks slower, not settled: 1 case"
        assert lines[1].plain.startswith("  culprit: +400%")
        assert "green" not in lines[-1].style
    markdown = as_markdown(result)
    assert "## 🟡 abtest: 1 case looks slower" in markdown
    assert markdown.index("culprit") < markdown.index("<details>")
    assert errors_in(as_junit(result)) == ["looks slower", "never reached"]
    page = as_html(result)
    assert '<h1 class="toned yellow">1 case looks slower' in page
    assert "culprit: +400%" in page
    assert [c["workload"] for c in result.to_json()["cases"] if c["looks_slower"]] == ["culprit"]
    rows = csv.DictReader(io.StringIO(as_csv(result)))
    assert [row["workload"] for row in rows if row["looks_slower"] == "True"] == ["culprit"]


def test_it_is_not_counted_a_second_time_as_inconclusive():
    sentence = "1 case looks slower (5.0×) and was not settled, so the answer is incomplete."
    assert result_of(SLOWER, strict=True).conclusion == (3, sentence)


def test_a_regression_does_not_hide_it():
    code, sentence = result_of(case_result("regressed", 1.1), SLOWER).conclusion
    assert (code, sentence.startswith("1 case regressed; 1 case looks slower")) == (1, True)


def test_the_device_clock_alone_can_look_slower():
    clocks = {"wall": reading("unchanged", 1), "device": reading("inconclusive", 2)}
    assert result_of(replace(SLOWER, clocks=clocks), *FINE).exit_code == 3


def test_pickles_that_look_slower_do_not_pass():
    def recorded(name, new_s, replicates):
        sides = {"ref": [[1.0] * 5] * replicates, "new": [[new_s] * 5] * replicates}
        return Case(name, "", "pass"), sides

    same = [recorded(f"same{number}", 1.0, 30) for number in range(20)]
    result = assess_unpaired([recorded("slow", 1.4, 1), *same], Rules())
    assert (result.summary["inconclusive"], result.exit_code) == (1, 3)


def test_backends_and_nights_do_not_pass_it_either(tmp_path):
    assert Speedups([], comparison=result_of(SLOWER, *FINE)).exit_code == 3
    night = Night(State("key"), gaps=["1 case looked worse."], drift=result_of(*FINE))
    write_night(night, ExportOptions(junit=tmp_path / "night.xml"))
    assert errors_in((tmp_path / "night.xml").read_text()) == ["incomplete"]


@pytest.mark.parametrize(
    "untimed", [several(9, "skipped"), several(9, "failed", failed_sides=("ref",))]
)
def test_cases_with_no_times_neither_dilute_the_open_share_nor_pass_strictly(untimed):
    assert result_of(*several(2, "inconclusive", 1), FINE[0], *untimed).exit_code == 3
    lenient, strict = (result_of(FINE[0], *untimed, strict=strict) for strict in (False, True))
    assert lenient.conclusion == (0, "Nothing regressed, but 9 of 10 cases could not be timed.")
    assert (strict.exit_code, "9 of 10 cases" in strict.conclusion[1]) == (3, True)
    assert (errors_in(as_junit(lenient)), errors_in(as_junit(strict))) == ([], ["incomplete"])
    assert result_of(*FINE[:9], *untimed, strict=True).conclusion == (0, "Nothing regressed.")


def test_backends_do_not_pass_on_next_to_nothing():
    results = [SimpleNamespace(status=status) for status in ("timed", "skipped", "skipped")]
    assert not any(too_little_timed(results, strict=False, uncompared=False))
    assert not any(too_little_timed(results[:2], strict=True, uncompared=False))
    assert any(too_little_timed(results, strict=True, uncompared=False))
    assert any(too_little_timed(results, strict=False, uncompared=True))


def test_a_run_of_no_cases_measured_nothing():
    assert result_of().exit_code == 2

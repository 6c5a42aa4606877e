"""The HTML report, in a real browser."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

import abtest
from abtest.commands.nightly.history import page as history_page
from abtest.model.results import ModelTotal, OpShare
from abtest.report import formats
from abtest.report.html.run_page import as_html
from benchmarks.simulated_nights import write_history
from tests.fake import Truth, alike, run_fake
from tests.report import runs


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not found:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's page. Any error in it, or request from it, fails the test."""
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request))

    def open_(result, fragment="", page_of=as_html):
        (path := tmp_path / "report.html").write_text(page_of(result), "utf-8", "backslashreplace")
        page.goto(path.as_uri() + fragment)
        return page

    yield open_
    page.close()
    assert problems == []


def column(page, number):
    return page.locator(f"#table td:nth-child({number})").all_inner_texts()


def test_findings_come_first_and_the_table_sorts_and_filters(opened):
    page = opened(runs.mixed())
    order = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    assert order == ["findings", "sizes", "distribution", "cases", "environments"]
    assert "numpy 2.2.6 2.3.5" in " ".join(page.inner_text("#environments").split())
    assert column(page, 1)[:7] == ["▲ regressed"] * 6 + ["✕ failed"]

    deltas = sorted(case.reading.change.delta for case in runs.mixed().cases if case.reading)
    for expected in (deltas[::-1], deltas):
        page.click("#table th:nth-child(2)")
        assert column(page, 2) == [*map(formats.percent, expected), ""]

    page.click("#table th:nth-child(3)")
    page.fill("#search", "SLOWER -n=40")
    assert column(page, 3) == [f"slower n={n}" for n in (10, 20, 80, 160, 320)]
    page.click("[data-verdict=improved]")
    assert page.inner_text("#count") == "No case matches."
    page.click(".finding.improved [data-finding]")
    assert column(page, 1) == ["▼ improved"] * 4
    page.click("#one-finding")
    assert page.inner_text("#count") == "1–16 of 16"


def test_a_point_opens_its_case_with_samples_and_a_reproducer_that_runs(opened):
    page = opened(runs.mixed())
    case = next(c for c in runs.mixed().cases if formats.title(c.case) == "slower n=10")
    dots = page.locator(".panel .dots").first
    dots.scroll_into_view_if_needed()
    first_dot = """path => {
        const {x, y} = path.getPointAtLength(0).matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    page.mouse.move(*dots.evaluate(first_dot))
    assert page.inner_text("#tip").startswith("slower n=10\n▲ regressed")
    page.mouse.click(*dots.evaluate(first_dot))
    assert page.inner_text("#detail h2") == "slower n=10"
    assert page.url.endswith(f"#case-{case.case.id}")
    assert page.locator("#detail circle").count() == 3 * case.replicates
    script = page.locator("#detail pre").last.text_content()
    assert subprocess.check_output([sys.executable, "-c", script]).endswith(b"us a call\n")
    page.keyboard.press("Escape")
    assert not page.is_visible("#detail")


def test_a_link_opens_a_gpu_case_with_both_clocks(opened):
    result = runs.on_a_gpu()
    text = opened(result, f"#case-{result.cases[0].case.id[:8]}").inner_text("#detail")
    assert all(part in text for part in ("kernel slower", "wall clock", "by the device clock"))


def test_it_says_all_that_the_terminal_does(opened):
    result = runs.mixed()
    first, *others = result.cases
    odd = replace(first, outputs="differ", outputs_detail="at index 3", memory_grew=True)
    change = first.reading.change
    text = opened(
        replace(
            result,
            cases=[replace(odd, peak_bytes={"ref": 2**20, "new": 2**23}), *others],
            shortfalls=["No GPU is visible."],
            trust=run_fake(alike(4), test_variance=True).result.trust,
            models=[ModelTotal("net", "cpu", 1, 9, 9, 0.1, change, [OpShare("mm", 9, 1, change)])],
            columns=["memory"],
        )
    ).inner_text("main")
    said = [
        *("Incomplete: No GPU", "Outputs differ in 1 case", "at index 3", "1.0 MiB → 8.0 MiB"),
        *(
            "raised no false alarm",
            "net (cpu): total op time",
            "ValueError: no",
            "branch topic",
            "1.0→8.0",
        ),
    ]
    assert [part for part in said if part not in text] == []


def test_users_text_stays_text_and_within_a_narrow_screen(opened):
    page, text = opened(runs.awkward()), formats.printable(runs.AWKWARD)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for part in (".finding h3", ".chip", "#table", "#environments"):
        assert text in page.text_content(part)
    assert text in page.get_attribute(".panel h3", "title")
    page.click("#table td")
    assert text in page.text_content("#detail h2")
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_light_and_dark(opened):
    page = opened(run_fake({"a": Truth(faults={"new": ("raised", "no")})}).result)

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.click("#theme")
    assert not is_dark()


def test_ten_thousand_cases_make_a_small_document(opened):
    page = opened(runs.copied(runs.mixed(), 625))
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.click("#next")
    assert page.inner_text("#count") == "51–100 of 10,000"
    page.fill("#search", "faster copy=624")
    assert page.inner_text("#count") == "1–4 of 4"


def test_the_history_shows_the_most_moved_first_filters_and_keeps_text_as_text(opened, tmp_path):
    def log_time(night, case):
        return 0.4 if night >= 10 and case.workload != "calm" else 0.0

    name = runs.AWKWARD.removesuffix("\udc80")
    state = write_history(tmp_path / "s", 20, ["calm", name], 4, log_time, None, lambda n: name)
    page = opened(abtest.history(state), page_of=history_page.as_html)
    assert page.locator(".trend h3").all_text_contents() == [formats.printable(name), "calm"]
    assert page.locator(".trend circle.red").count() == 1
    assert "on 2025-01-10, by demo==10" in page.text_content(".trend .points")
    page.fill("#search", "CALM")
    assert page.locator(".trend:visible h3").all_text_contents() == ["calm"]
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_metrics_have_a_table_with_the_worst_first(opened):
    page = opened(runs.with_metrics())
    rows = page.locator("#metrics tr").all_inner_texts()[1:]
    assert ["+186 B/call" in rows[0], "onerror" in rows[1], "-50.0%" in rows[2]] == [True] * 3
    assert page.evaluate("window.ran") is None

import re
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from abtest.commands.nightly.exports import write_night
from abtest.commands.nightly.state import Alert, Night, State, Version
from abtest.options.groups import ExportOptions
from abtest.report import formats
from abtest.report.markdown import Section, as_markdown, code, escape, fitted, table
from abtest.report.markdown.syntax import bullets
from abtest.report.sections import Line
from tests.fake import Truth, run_fake
from tests.report import runs

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
LIVE = re.compile(r"[@#$]|://|www\.|GH-\d|:\w+:")
PIECES = [*"\\`*_[]()<>&~|#@$:!-+=. \n1aé", "www.", "GH-1", "&amp;", "://", "``", "    "]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


def inlines(markdown):
    return [token.children for token in GITHUB.parse(markdown) if token.type == "inline"]


def shown(children):
    """What a reader sees. It fails on any markup, and on what GitHub would act on."""
    assert {child.type for child in children} <= {"text", "code_inline"}
    assert not [c.content for c in children if c.type == "text" and LIVE.search(c.content)]
    return "".join(child.content for child in children)


@given(texts.filter(lambda text: text.strip(" ")))
@example(runs.AWKWARD)
@example("1. a")
@example("---")
def test_any_text_reads_the_same_alone_and_in_a_table(text):
    expected = formats.printable(text).strip()
    assert GITHUB.parse(escape(text))[0].type == "paragraph_open"
    assert list(map(shown, inlines(escape(text)))) == [expected]
    cells = inlines(table(["a", "b", "c"], [[text, code(text), "last"]]))
    assert list(map(shown, cells[3:])) == [expected, expected, "last"]


def test_the_report_leads_with_the_conclusion_and_findings():
    text = as_markdown(runs.mixed())
    parts = [
        "6 cases regressed, 1 case failed on the new side only.",
        "branch: topic",
        "slower is 5",
        "ValueError: no",
        "### ▲ 6 regressed",
        "<summary>▼ 4 improved",
        "| `numpy` | `2.2.6` | `2.3.5` |",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "Left out" not in text
    assert "kernel slower; device clock +4" in as_markdown(runs.on_a_gpu())


def test_the_parts_of_a_functions_share_are_listed_below_it():
    indents = (0, 4, 6, 4, 0)
    items = bullets(Line(f"at {indent}", "", indent) for indent in indents)
    assert list(items) == ["- at 0\n  - at 4\n    - at 6\n  - at 4", "- at 0"]


@pytest.mark.parametrize(("fail_on", "is_folded"), [(("time",), True), (("all",), False)])
def test_metrics_that_do_not_fail_the_run_give_way_to_the_cases_that_do(fail_on, is_folded):
    truths = {"slower": Truth(ratio=2), "leaks": Truth(leak={"new": 200})}
    text = as_markdown(run_fake(truths, watches=True, fail_on=fail_on).result)
    assert ("<summary>Metrics that got worse" in text) == is_folded
    assert ("### Metrics that got worse" in text) != is_folded


def test_users_text_stays_text_throughout_a_report():
    text = as_markdown(runs.awkward())
    own_html = re.compile(r"</?(sub|details|summary)>|<!-- abtest -->")
    seen = [shown(children) for children in inlines(own_html.sub("", text))]
    assert sum(formats.printable(runs.AWKWARD) in text for text in seen) >= 9


def test_a_nights_alerts_stay_text_and_fit_a_comment_with_its_run(tmp_path):
    night = Night(State("key"), Version("git:abc", 2, runs.AWKWARD))
    night.alerts = [Alert("regression", runs.AWKWARD)] * 500
    night.step = runs.copied(runs.mixed(), 150)
    write_night(night, ExportOptions(markdown=(path := tmp_path / "night.md")))
    summary, _, run = path.read_text().partition("<!-- abtest -->")
    assert f"Night 2: abc ({formats.printable(runs.AWKWARD)})" in map(shown, inlines(summary))
    assert "900 regressed" in run and path.stat().st_size <= 65_536


@pytest.mark.parametrize("name", ["{}{}", "{}" + "😀|" * 400 + "{}"], ids=["short", "long"])
def test_a_huge_run_fits_a_comment_and_says_what_is_missing(name):
    result = runs.copied(runs.mixed(), 150, name.format)
    result = replace(result, warnings=["w" * 10**5] * 200, findings=result.findings * 300)
    text = as_markdown(result)
    assert 60_000 < len(text.encode()) <= 65_536
    regressed = text.partition("### ▲ 900 regressed")[2].partition("600 improved")[0]
    left_out = int(re.search(r"Left out for length: (\d+) of 900", regressed)[1])
    assert 0 < regressed.count("\n| +") == 900 - left_out
    assert all(part in text for part in ("slower is", "ValueError: no", "`2.3.5`"))


@given(st.lists(st.lists(st.integers(0, 300), max_size=30), max_size=5), st.integers(1000, 3000))
def test_any_sections_fit_any_limit(lengths, limit):
    sections = [Section("t", ["é" * n for n in sizes], "head", folded=True) for sizes in lengths]
    assert len(fitted("top", sections, "bottom", limit).encode()) <= limit

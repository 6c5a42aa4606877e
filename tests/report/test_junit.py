from dataclasses import replace
from xml.etree import ElementTree

import pytest

from abtest.report import formats
from abtest.report.junit import as_junit
from tests.fake import Truth, run_fake
from tests.report import runs

# The part of Jenkins' junit-10.xsd that is used: children, required and optional attributes.
OUTCOME = (set(), set(), {"type", "message"})
SCHEMA = {
    "testsuites": ({"testsuite"}, set(), {"name", "time", "tests", "failures", "errors"}),
    "testsuite": ({"properties", "testcase"}, {"name", "tests", "failures", "errors"}, {"skipped"}),
    "properties": ({"property"}, set(), set()),
    "property": (set(), {"name", "value"}, set()),
    "testcase": ({"failure", "error", "skipped", "system-out"}, {"name"}, {"classname", "time"}),
    "system-out": (set(), set(), set()),
    **dict.fromkeys(("failure", "error", "skipped"), OUTCOME),
}
RAISES = ("raised", "no")


def parsed(result):
    root = ElementTree.fromstring(as_junit(result).encode())
    for element in root.iter():
        children, required, optional = SCHEMA[element.tag]
        assert {child.tag for child in element} <= children
        assert required <= set(element.attrib) <= required | optional
    return root


def reasons(root, tag):
    return [element.get("type") for element in root.iter(tag)]


def test_each_case_is_a_test_with_a_name_of_its_own():
    root = parsed(runs.mixed())
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("17", "7", "0")
    assert len({test.get("name") for test in root.iter("testcase")}) == 17
    assert root.find(".//property[@name='label.branch']").get("value") == "topic"
    assert root.find(".//failure").get("message").startswith("regressed: +")


@pytest.mark.parametrize(
    ("truth", "rules", "changes", "exit_code", "failures", "errors"),
    [
        (Truth(ratio=0.5), {}, {}, 0, [], []),
        (Truth(ratio=2), {}, {}, 1, ["regressed"], []),
        (Truth(ratio=2), {"allow": ["odd"]}, {}, 0, [], []),
        (Truth(), {}, {"outputs": "differ"}, 1, ["gave different outputs"], []),
        (Truth(), {"allow": ["odd"]}, {"outputs": "differ"}, 0, [], []),
        (Truth(faults={"new": RAISES}), {}, {}, 1, ["failed on the new side only"], []),
        (Truth(faults={"ref": RAISES}), {}, {}, 0, [], []),
        (Truth(faults={"ref": RAISES, "new": RAISES}), {}, {}, 3, [], ["failed on both sides"]),
        (Truth(), {}, {"verdict": "inconclusive"}, 0, [], []),
        (Truth(), {"strict": True}, {"verdict": "inconclusive"}, 3, [], ["inconclusive"]),
        (Truth(), {}, {"verdict": "inconclusive", "clocks": {}}, 3, [], ["never reached"]),
        (Truth(), {}, {"outputs_in_doubt": True}, 3, [], ["with outputs in doubt"]),
    ],
)
def test_failures_and_errors_are_the_exit_codes_reasons(
    truth, rules, changes, exit_code, failures, errors
):
    run = run_fake({"odd": truth, "plain": Truth()}, **rules)
    result = replace(run.result, cases=[replace(run["odd"], **changes), run["plain"]])
    root = parsed(result)
    assert result.exit_code == exit_code
    assert (reasons(root, "failure"), reasons(root, "error")) == (failures, errors)
    assert all(reason in result.conclusion[1] for reason in failures + errors)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"shortfalls": ["No GPU is visible."]}, "No GPU"),
        ({"interrupted": True}, "Interrupted"),
        ({"stopped": "a side changed"}, "a side changed"),
    ],
)
def test_a_run_that_is_not_whole_is_an_error(changes, said):
    (error,) = parsed(replace(run_fake({"a": Truth()}).result, **changes)).iter("error")
    assert said in error.get("message")


def test_users_text_stays_text():
    root, text = parsed(runs.awkward()), formats.printable(runs.AWKWARD)
    assert root.find(".//testcase[failure]").get("classname").endswith(text)
    assert text in root.find(".//failure[@type='failed on the new side only']").text

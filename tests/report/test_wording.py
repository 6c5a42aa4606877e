import json
import pickle
import re
from dataclasses import replace
from typing import get_args

import pytest

from abtest.model.reasons import Code, FaultKind, Reason, reasons_from_json, reasons_to_json
from abtest.model.records import Failure, Fault
from abtest.report import wording
from abtest.report.html.run_page import as_html
from abtest.report.wording import Voice, failure_reason, retold, worded
from tests.conftest import ROOT
from tests.fake import Truth, run_fake
from tests.made_up import case_result, result_of

IN_SETUP = Fault("raised", "KeyError: 1 (in setup)", "KeyError", "1", "setup")
DIFFERENCE = worded("part_differs", path="result", ref="'sits on ref'", new="'hunter2'")
LATER = worded("at_call", call=1200, difference=DIFFERENCE)
UNWORDED = ("failed", "no_result", "unreadable", "no_room", "other")
"""The first is put together from its faults, and the others come with their text."""


def test_every_code_has_words_and_is_in_the_manual():
    codes = set(get_args(Code))
    assert codes == {*wording.TEMPLATES, *get_args(FaultKind), *UNWORDED}
    manual = (ROOT / "docs" / "runs.md").read_text().partition("## Codes")[2]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == codes - {"other"}


@pytest.mark.parametrize(
    "carried",
    [
        lambda reason: pickle.loads(pickle.dumps(reason)),
        lambda reason: reasons_from_json(json.loads(json.dumps(reasons_to_json(reason)))),
    ],
    ids=["pickle", "json"],
)
def test_a_reason_keeps_its_code_and_fields_on_the_way(carried):
    arrived = carried(LATER)
    assert arrived == "at call 1,200, the result is 'sits on ref' on ref and 'hunter2' on new"
    assert (arrived.code, arrived.fields["call"]) == ("at_call", 1200)
    assert arrived.fields["difference"].code == "part_differs"


def test_a_secret_is_scrubbed_from_the_fields_too():
    scrubbed = LATER.scrubbed(lambda text: text.replace("hunter2", "***"))
    assert "hunter2" not in json.dumps(reasons_to_json(scrubbed))
    assert scrubbed.fields["difference"].fields["new"] == "'***'"


def test_another_voice_renames_the_sides_and_leaves_a_users_text_alone():
    said = retold(LATER, Voice(on_ref="by default", on_new="here"))
    assert said == "at call 1,200, the result is 'sits on ref' by default and 'hunter2' here"
    failure = failure_reason(Failure("id", {"ref": IN_SETUP}))
    assert failure == "ref side: KeyError: 1 (in setup)"
    voice = Voice(ref_failed="eager: ", unnamed_places=["setup"])
    assert retold(failure, voice) == "eager: KeyError: 1"


def test_json_has_the_codes_beside_the_texts():
    truths = {
        "bad": Truth(faults={"new": ("hung", "hung")}),
        "cold": Truth(first_call_s=1),
    }
    data = run_fake(truths).result.to_json()
    bad, cold = data["cases"]
    assert (bad["reason"], type(bad["reason"])) == ("new side: hung", str)
    reason = bad["codes"]["reason"]
    assert (reason["code"], reason["text"]) == ("failed", bad["reason"])
    assert reason["fields"]["faults"]["new"]["code"] == "hung"
    assert [caveat["code"] for caveat in cold["codes"]["caveats"]] == ["slow_first_call"]
    assert cold["codes"]["outputs_detail"]["code"] == "checking_off"
    assert data["codes"] == {"stopped": None}


def test_a_reason_is_escaped_on_the_page_like_any_text():
    reason = Reason("a\x1b[31m<b>", "left_out")
    result = replace(result_of(case_result("skipped", reason=reason)), stopped=reason)
    assert "\x1b" not in as_html(result)

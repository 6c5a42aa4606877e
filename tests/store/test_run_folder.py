import json
import shutil
from pathlib import Path

import pytest

from abtest import AbtestError, bisect, load
from abtest.model.reasons import Reason
from abtest.model.records import Outputs, Skip
from abtest.report.wording import worded
from abtest.store.run_folder import Ending, RunFolder


@pytest.fixture
def run():
    """A real run, stored in format 1. Every later release must open it as it is."""
    return Path(shutil.copytree(Path(__file__).parent / "format-1", "run"))


def test_format_1_opens_whole(run):
    result = load(run)
    verdicts = {case.case.workload: case.verdict for case in result.cases}
    assert verdicts == {
        "steady": "unchanged",
        "slower": "regressed",
        "broken": "failed",
        "absent": "skipped",
    }
    replicates = (run / "samples.jsonl").read_text().count('"replicate"')
    assert sum(case.replicates for case in result.cases) == replicates > 0


def test_a_newer_format_is_refused(run):
    (run / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(AbtestError, match=r"format 99.*Upgrade abtest"):
        load(run)


def test_damage_before_the_last_line_is_not_passed_over(run):
    (run / "samples.jsonl").write_text("{oops\n" + (run / "samples.jsonl").read_text())
    with pytest.raises(AbtestError, match="line 1, is damaged"):
        load(run)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_says_how_to_go_on(run):
    (run / "samples.jsonl").unlink()
    (run / "samples.jsonl").symlink_to("/dev/full")
    with pytest.raises(AbtestError, match=r"No space left.*--resume"):
        RunFolder(run).append(Skip("id", Reason("why")))


def test_format_2_opens_whole():
    result = load(Path(__file__).parent / "format-2")
    outcomes = [(case.verdict, case.outputs, bool(case.peak_bytes)) for case in result.cases]
    assert outcomes == [
        ("unchanged", "unchecked", True),
        ("regressed", "unchecked", True),
        ("unchanged", "differ", True),
    ]
    (finding,) = result.findings
    assert (finding.where, finding.example.params) == ("kind = b", {"kind": "b"})


def test_a_bisection_in_format_1_opens_whole():
    folder = Path(shutil.copytree(Path(__file__).parent / "bisection-format-1", "bisection"))
    state = json.loads((folder / "bisect.json").read_text())
    moved = {"working_folder": str(Path.cwd()), "from_": str(Path(__file__).parent / "format-2")}
    (folder / "bisect.json").write_text(json.dumps(state | {"options": state["options"] | moved}))
    result = bisect(resume=folder)
    assert [(c.parent, c.commit, round(c.change.delta)) for c in result.culprits] == [
        ("./mid", "./new", 2)
    ]
    assert result.comparisons == 4


def test_format_3_opens_whole():
    result = load(folder := Path(__file__).parent / "format-3")
    verdicts = {case.case.params["kind"]: case.verdict for case in result.cases}
    assert (verdicts, result.labels) == ({"a": "unchanged", "b": "regressed"}, {"job": "fixture"})
    replicates = (folder / "samples.jsonl").read_text().count('"replicate"')
    assert sum(case.replicates for case in result.cases) == replicates > 0


def test_format_4_opens_whole():
    steady, temporaries = load(Path(__file__).parent / "format-4").cases
    assert (steady.verdict, steady.outputs, steady.measured_by) == ("unchanged", "match", "quick")
    assert (temporaries.verdict, temporaries.measured_by) == ("regressed", "plain")
    assert "page faults" in temporaries.caveats[0]
    assert steady.calls_in_a_row > 100


def test_format_5_opens_whole():
    wrong, broken, absent, changes = load(Path(__file__).parent / "format-5").cases
    assert (wrong.outputs, wrong.outputs_detail.code) == ("differ", "part_differs")
    assert wrong.outputs_detail.fields == {"path": "result['total']", "ref": "1", "new": "2"}
    assert broken.reason == "new side: ValueError: no (in stmt)"
    assert broken.reason.fields["faults"]["new"].fields["error"] == "ValueError"
    assert (absent.verdict, absent.reason.code) == ("skipped", "cannot_run")
    (caveat,) = changes.caveats
    assert (caveat.code, caveat.fields) == ("changes_inputs", {"names": ["items"]})


def test_format_6_opens_whole():
    result = load(Path(__file__).parent / "format-6")
    cases = {case.case.workload: case for case in result.cases}
    leak, score = cases["leaks"].metrics["leak"], cases["scored"].metrics["score"]
    assert (leak.verdict, leak.ref, round(leak.new), leak.calls) == ("regressed", 0, 153, 1_111_598)
    assert (score.verdict, score.ref, score.new) == ("regressed", 0.9, 0.6)
    assert cases["rewritten"].case.on("new").stmt == "sum(list(range(100)))"
    assert cases["python -c pass"].metrics.keys() == {"cpu_time", "peak_memory"}
    assert cases["import json"].case.whole_process
    assert [finding.metric for finding in result.metric_findings] == ["leak", "score"]


def test_reasons_that_were_stored_as_text_get_their_codes(run):
    cases = {case.case.workload: case for case in load(run).cases}
    assert cases["absent"].reason.code == "cannot_run"
    fault = cases["broken"].reason.fields["faults"]["new"]
    assert fault.fields == {"error": "AssertionError", "message": "", "place": "stmt"}
    details = [case.outputs_detail for case in load(Path(__file__).parent / "format-2").cases]
    assert [detail.code for detail in details] == ["no_result", "no_result", "values_differ"]


def test_old_and_new_records_can_share_a_folder(run):
    folder = RunFolder(run)
    steady = next(case for case in folder.cases() if case.workload == "steady")
    no_room = "there was no room to compare results that differ: OSError(28)"
    old = {"type": "outputs", "case_id": steady.id, "status": "unchecked", "detail": no_room}
    with (run / "samples.jsonl").open("a") as samples:
        print(json.dumps(old), file=samples)
    folder.ready_for_more({})
    folder.append(Outputs(steady.id, "unchecked", worded("inputs_differ", names=["x"])))
    *_, earlier, later = folder.records(folder.cases())
    assert (earlier.detail.code, later.detail.fields) == ("no_room", {"names": ["x"]})
    assert any(case.outputs_in_doubt for case in load(run).cases)


def test_the_reason_for_a_stop_has_its_code_in_any_format(run):
    folder, reason = RunFolder(run), worded("lanes_lost", device="cpu")
    folder.write_ending(Ending(interrupted=False, stopped=reason))
    assert load(run).to_json()["codes"]["stopped"]["fields"] == {"device": "cpu"}
    (run / "ending.json").write_text(json.dumps({"interrupted": False, "stopped": str(reason)}))
    assert (load(run).stopped, load(run).stopped.code) == (reason, "lanes_lost")

"""The verdicts that are kept for large runs."""

from pathlib import Path

import pytest

from abtest.run.conclude import stored_result
from abtest.store.run_folder import RunFolder
from tests.conftest import abtest, write_suite


@pytest.fixture
def run(sides, monkeypatch):
    monkeypatch.setattr("abtest.store.judged._KEPT_FROM_CASES", 1)
    abtest(*sides, "--suite", write_suite(a="lib.slower()"), "--stretch", 0, "--out", "run")
    return Path("run")


def test_a_second_report_reads_no_sample_and_says_the_same(run, monkeypatch):
    first = stored_result(run).to_json()
    monkeypatch.delattr(RunFolder, "records")
    assert stored_result(run).to_json() == first


def test_other_rules_and_other_samples_are_judged_anew(run):
    assert stored_result(run).cases[0].verdict == "regressed"
    assert stored_result(run, {"threshold": 10_000}).cases[0].verdict == "unchanged"
    (run / "samples.jsonl").write_text("")
    assert stored_result(run).cases[0].unreached


def test_a_damaged_copy_is_made_again(run, own_home):
    first = stored_result(run).to_json()
    (kept,) = (own_home / "judged").iterdir()
    kept.write_bytes(kept.read_bytes()[:100])
    assert stored_result(run).to_json() == first

"""Long calls that run on both sides at once."""

from pathlib import Path

import pytest

from abtest.model.case import Case
from abtest.model.records import Replicate
from tests.conftest import abtest
from tests.fake import Noise, Truth, alike, run_fake

COARSE = Noise(block=0.12)
"""As long calls scatter when they take turns."""


def run(truths, seed=0, overlaps=True, **more):
    return run_fake(truths, seed, noise=COARSE, overlaps=overlaps, budget=1e5, **more)


def overlapped(fake_run):
    return [r for r in fake_run.records if isinstance(r, Replicate) and r.overlapped]


def test_equal_long_calls_settle_in_a_few_calls():
    at_once, in_turns = (run(alike(20, call_s=0.3), overlaps=how) for how in (True, False))
    assert at_once.result.summary["unchanged"] == 20
    assert at_once.machine.clock < in_turns.machine.clock / 3
    for case in at_once.result.cases:
        assert abs(case.reading.change.delta) < 0.05 and case.replicates >= 2
        assert case.reading.ref_s == pytest.approx(0.3, rel=0.5)


@pytest.mark.parametrize("ratio", [1.1, 0.9])
def test_a_change_is_measured_in_turns_whatever_size_it_has_at_once(ratio):
    truths = alike(10, call_s=0.3, ratio=ratio, overlapped={"new": ratio})
    for case in run(truths).result.cases:
        assert case.verdict == ("regressed" if ratio > 1 else "improved")
        assert case.reading.change.delta == pytest.approx(ratio - 1, abs=0.06)


def test_a_difference_that_only_shows_at_once_is_no_alarm():
    done = run(alike(10, call_s=0.3, overlapped={"new": 1.3}))
    assert done.result.summary["regressed"] == 0
    assert 0 < len(overlapped(done)) <= 10


def test_a_slowdown_that_waits_for_the_clock_is_halved_at_once_and_still_found():
    truths = alike(20, call_s=0.3, ratio=1.1, overlapped={"new": 1.05 / 1.1})
    assert run(truths).result.summary["regressed"] == 20


def test_a_call_that_ends_by_the_clock_cannot_pass_for_one_that_does_the_work():
    done = run(alike(10, call_s=0.3, ratio=1.15, overlapped={"ref": 0.5, "new": 0.5 / 1.15}))
    assert done.result.summary["regressed"] == 10 and overlapped(done)


def test_without_queued_time_one_try_is_all():
    done = run({"case": Truth(call_s=0.3)}, machine={"tells_queued_time": False})
    assert len(overlapped(done)) == 1 and done["case"].replicates > 6


@pytest.mark.parametrize(
    ("truth", "fields"),
    [
        (Truth(call_s=0.005), {}),
        (Truth(call_s=0.3, counts={"new": {"sleeps": 1}}), {}),
        (Truth(call_s=0.3), {"restore": "x.reverse()"}),
        (Truth(call_s=0.3), {"threads": 2}),
    ],
    ids=["short", "sleeps", "restore", "threads"],
)
def test_only_long_computations_on_one_thread_overlap(truth, fields):
    done = run({"case": truth}, cases=[Case("case", "", "pass", **fields)])
    assert done["case"].replicates > 2 and not overlapped(done)


def test_real_calls_that_cannot_run_at_once_go_back_to_turns(sides):
    Path("exclusive.py").write_text(
        "import fcntl, itertools, lib\n"
        "lock, calls = open('lock', 'w'), itertools.count()\n"
        "def f():\n"
        "    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
        "    lib.spin(0.05)\n"
        "    fcntl.flock(lock, fcntl.LOCK_UN)\n"
    )
    flags = ["--path", ".", "--setup", "import exclusive", "--stmt", "exclusive.f()"]
    outcome = abtest(*sides, *flags, "--json", "-")
    case = outcome.cases["stmt"]
    assert (outcome.code, case["verdict"]) == (0, "unchanged")
    assert "BlockingIOError" in " ".join(case["caveats"])

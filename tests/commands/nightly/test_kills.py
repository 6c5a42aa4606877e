"""The nightly job under `kill -9`. `benchmarks.faults.kills` tries every other place too."""

import shutil
import subprocess
import sys

import pytest

from benchmarks.common import MEASURED
from benchmarks.faults.kills import killed_everywhere, night_with_a_regression
from tests.conftest import abtest


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.timeout(600)
def test_no_alert_is_lost_to_a_kill_wherever_the_job_writes_its_state():
    with night_with_a_regression() as (job, lost):
        kills, last = killed_everywhere(lambda: job, "nightly/storage.py")
        assert kills >= 3 and lost([last.returncode]) == "", last.stderr
        assert abtest(*job).code == 0


def test_a_bisection_that_was_cut_short_is_resumed():
    with night_with_a_regression() as (job, lost):
        kills, last = killed_everywhere(lambda: job, "bisection/folder.py")
        assert kills > 1 and lost([last.returncode]) == "", last.stderr


def test_a_bisection_that_was_cut_short_is_done_on_another_machine(own_home):
    with night_with_a_regression() as (job, lost):
        killing = [sys.executable, MEASURED / "killed.py", "places", "bisection/folder.py", *job]
        assert subprocess.run(killing, capture_output=True).returncode < 0
        state = shutil.move(own_home / "nightly", "state")
        shutil.rmtree(own_home)
        assert lost([abtest(*job, "--state", state).code]) == ""

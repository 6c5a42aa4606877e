"""Instructions, counted for real. Valgrind starts slowly, so most tests share a pair of parents."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from abtest.bench.cluster.connection import ClusterHardware, NodeOffer
from abtest.bench.cluster.survey import survey
from abtest.engine.job import Probing
from abtest.engine.probe import Prober
from abtest.errors import AbtestError
from abtest.lanes import valgrind
from abtest.lanes.local import LocalExecutor, WorkerSettings
from abtest.lanes.parents import Launch, new_seed
from abtest.lanes.placement import Place
from abtest.model.case import Case
from abtest.model.metrics import INSTRUCTIONS
from abtest.model.records import Stretch
from tests.conftest import abtest

needs_valgrind = pytest.mark.skipif(not valgrind.find(), reason="needs Valgrind")
PROCESS = Stretch(0.0, fresh=False, unbroken=True, frozen=True, under_valgrind=True)
WORK = "def work(steps):\n    total = 0\n    for step in range(steps):\n        total += step\n"


@pytest.fixture(scope="module")
def probe(envs):
    """The new side has imported more, and has a longer environment, so its heap is another."""
    ref, new = (env / "bin" / "python" for env in envs)
    unrelated = {"UNRELATED": "x" * 777, "VALGRIND_OPTS": "--leak-check=full"}
    launches = {
        "ref": Launch("ref", ref, {}, preload=["threading"]),
        "new": Launch("new", new, unrelated, preload=["decimal", "subprocess", "threading"]),
    }
    place = Place((min(os.sched_getaffinity(0)),), None)
    with LocalExecutor(launches, {"ref": {}, "new": {}}, WorkerSettings(), 2**33) as executor:

        def take(stmt, side="ref", setup="", timeout=60, fresh=False, **more):
            process = replace(PROCESS, fresh=fresh)
            worker = executor.fork(place, 0, side, place.cpus, timeout, process, new_seed())
            case = Case("counted", WORK + setup, stmt, **more)
            try:
                return Prober(worker, case, side, Probing((INSTRUCTIONS,), PROCESS, 0), None).run()
            finally:
                worker.close()

        yield take


def count(probed):
    assert not probed.faults
    return probed.values["instructions"]


@pytest.fixture(scope="module")
def usual(probe):
    return count(probe("work(2000)"))


@needs_valgrind
def test_equal_code_counts_the_same_whatever_was_imported_and_set_up(probe, usual):
    setup = "work(100_000)\nkept = [str(n) for n in range(3333)][::3]"
    assert count(probe("work(2000)", "new", setup)) == pytest.approx(usual, rel=0.001)
    assert 2000 * 50 < usual < 2000 * 2000


@needs_valgrind
def test_code_that_hashes_by_address_counts_the_same_in_new_interpreters(probe):
    setup = "import copy\nnested = {'a': [1, {'b': (3, [4])}], 'c': {'d': [5.0]}}"
    counts = [count(probe("copy.deepcopy(nested)", setup=setup, fresh=True)) for _ in range(3)]
    # The first may have had modules to compile.
    assert counts[2] == pytest.approx(counts[1], rel=0.001)


@needs_valgrind
def test_half_a_percent_more_steps_are_half_a_percent_more_instructions(probe, usual):
    assert count(probe("work(2010)", "new")) / usual == pytest.approx(1.005, abs=0.001)


@needs_valgrind
def test_neither_the_loop_nor_restore_is_counted(probe):
    assert count(probe("pass")) < 1
    assert count(probe("pass", restore="work(2000)")) < 100


@needs_valgrind
def test_work_that_only_some_calls_do_is_counted(probe, usual):
    setup = "import itertools\nsteps = itertools.cycle([2000, 2000, 2000, 6000])"
    assert count(probe("work(next(steps))", setup=setup)) / usual == pytest.approx(1.5, abs=0.05)


@needs_valgrind
def test_other_threads_are_counted(probe, usual):
    stmt = "thread = threading.Thread(target=work, args=[20_000]); thread.start(); thread.join()"
    assert 10 < count(probe(stmt, setup="import threading")) / usual < 12


@needs_valgrind
@pytest.mark.parametrize(
    ("setup", "stmt"),
    [
        ("", "subprocess.run(['/bin/true'])"),
        (
            "server = subprocess.Popen([python, '-Sc', 'while 1: print(eval(input()), flush=1)'], "
            "stdin=-1, stdout=-1, bufsize=0)",
            "server.stdin.write(b'sum(range(1000))\\n'); server.stdout.read(100)",
        ),
    ],
    ids=["a child for each call", "a child that lasts"],
)
def test_work_in_a_child_process_is_refused_and_not_read_as_none(probe, setup, stmt):
    probed = probe(stmt, "new", f"import subprocess\n{setup}", params={"python": sys.executable})
    assert not probed.values and "child processes" in probed.faults["instructions"].reason


@needs_valgrind
def test_a_statement_that_raises_or_hangs_is_a_fault_with_its_cause(probe):
    raised = probe("1 / (3 - len(calls)); calls.append(0)", setup="calls = []")
    assert raised.faults["instructions"].reason.endswith("division by zero (in stmt)")
    hung = probe("time.sleep(1000)", setup="import time", timeout=0.1)
    assert hung.faults["instructions"].reason.startswith("under Valgrind, hung: no answer in 1 s")


@needs_valgrind
@pytest.mark.timeout(600)
def test_a_run_reports_the_count(sides):
    flags = ["--setup", WORK, "--stmt", "work(2000)", "--fail-on", "instructions"]
    outcome = abtest(*sides, *flags, "--no-findings", "--json", "-")
    reading = outcome.json["cases"][0]["metrics"]["instructions"]
    assert (outcome.code, reading["verdict"], reading["measured_by"]) == (0, "unchanged", "probes")
    assert reading["ref"] > 2000 * 50 and abs(reading["delta"]) < 0.001


def test_without_valgrind_a_run_and_doctor_say_how_to_get_it(sides, tmp_path):
    started = "open('started', 'w')"
    run = abtest(*sides, "--stmt", started, "--metric", "instructions", PATH=tmp_path)
    assert (run.code, Path("started").exists()) == (2, False)
    assert "needs Valgrind, which is missing. Install it with `apt install valgrind`" in run.text
    assert "valgrind missing --metric instructions needs it" in abtest("doctor", PATH=tmp_path).text


def test_valgrind_is_missed_before_any_environment_is_made(sides, tmp_path):
    flags = ["--stmt", "pass", "--metric", "instructions", "--dry-run"]
    outcome = abtest(*sides, *flags, PATH=tmp_path)
    assert (outcome.code, "needs Valgrind" in outcome.text) == (2, True)


def test_a_cluster_names_the_nodes_that_lack_valgrind(monkeypatch):
    monkeypatch.setenv("PATH", "")
    bare = NodeOffer("1", "bare", 1, 0, survey())
    ready = NodeOffer("2", "ready", 1, 0, {**bare.facts, "has_valgrind": True})
    ClusterHardware([0], [], ("cpu",), [], nodes=[ready]).require_valgrind()
    with pytest.raises(AbtestError, match=r"missing on bare\. Install"):
        ClusterHardware([0], [], ("cpu",), [], nodes=[ready, bare]).require_valgrind()

"""The coordinator is killed, timed out or starved of disk."""

import contextlib
import json
import os
import random
import resource
import signal
import time
from pathlib import Path

import psutil
import pytest

from abtest import load
from abtest.lanes.cpus import allowed_cpus
from tests.conftest import (
    ROOT,
    abtest,
    finish,
    is_gone,
    make_env,
    site_of,
    start_abtest,
    wait_until,
)
from tests.environments.conftest import builds, index  # noqa: F401
from tests.environments.projects import Repo, project
from tests.faults.helpers import (
    gated_setup,
    hold_after,
    many_cases,
    marked_processes,
    release,
    replicates,
)


def test_twenty_kills_lose_no_replicate_double_none_and_leave_no_process(sides, tmp_path):
    rng, run, kept, with_samples = random.Random(0), Path("run"), [], 0
    (scratch := tmp_path / "scratch").mkdir()
    suite = many_cases(100, setup=gated_setup())
    start = [*sides, "--suite", suite, "--out", run, "--no-findings"]
    one_lane = ["--cpus", allowed_cpus()[0]]
    for _ in range(20):
        hold_after(len(kept) + 9)  # Twenty times this is less than the run needs.
        began = (run / "run.json").exists()
        running = start_abtest(*(["--resume", run] if began else start), *one_lane, TMPDIR=scratch)
        # Some moments fall in the start-up, however long that takes here, and the rest after it.
        if rng.random() < 0.7:
            wait_until(lambda kept=kept: len(replicates(run)) > len(kept))
        time.sleep(rng.uniform(0, 0.4))
        running.kill()
        assert finish(running).code == -9
        wait_until(lambda: not marked_processes(scratch), 10)
        now = replicates(run)
        assert now[: len(kept)] == kept
        if len(now) > len(kept):
            with_samples += 1
        kept = now
    release()
    outcome = abtest("--resume", run, "--json", "-", TMPDIR=scratch)
    every = replicates(run)
    assert with_samples >= 10 and every[: len(kept)] == kept
    assert len(set(every)) == len(every) == sum(c["replicates"] for c in outcome.json["cases"])
    assert (outcome.code, outcome.json["summary"]["unchanged"]) == (0, 100)
    assert list(scratch.iterdir()) == []


def test_a_folder_whose_run_never_began_can_be_used_again(sides):
    Path("run").mkdir()
    for name in (".lock", "samples.jsonl", "cases.jsonl"):
        Path("run", name).touch()
    assert "start it again" in abtest("--resume", "run").err
    assert abtest(*sides, "--suite", many_cases(1), "--out", "run").code == 0


@pytest.mark.parametrize("whole_job", [False, True])
def test_a_time_out_leaves_the_reports_and_blames_no_side(sides, whole_job):
    hold_after(100)
    suite = many_cases(200, setup=gated_setup())
    running = start_abtest(*sides, "--suite", suite, "--out", "run", "--junit", "j.xml")
    wait_until(lambda: len(replicates(Path("run"))) > 3)
    if whole_job:  # As systemd does, but with the coordinator last, which is the hardest order.
        for process in psutil.Process(running.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
        time.sleep(0.3)
    for _ in range(3):
        running.terminate()
        time.sleep(0.03)
    outcome = finish(running)
    assert outcome.code in (130, -signal.SIGTERM) and "this is what was known" in outcome.text
    assert "Interrupted" in Path("run/report.txt").read_text() and Path("j.xml").exists()
    assert '"failure"' not in Path("run/samples.jsonl").read_text()
    assert json.loads(Path("run/results.json").read_text())["exit_code"] == 130


def test_a_full_disk_stops_the_run_whole_and_it_can_go_on(sides):
    hold_after(1)
    running = start_abtest(*sides, "--suite", many_cases(12, setup=gated_setup()), "--out", "run")
    wait_until(lambda: replicates(Path("run")))
    room = Path("run/samples.jsonl").stat().st_size + 3001
    resource.prlimit(running.pid, resource.RLIMIT_FSIZE, (room, room))
    release()
    outcome = finish(running)
    assert (outcome.code, "continue with --resume" in outcome.text) == (2, True)
    assert Path("run/samples.jsonl").read_bytes().endswith(b"\n")
    kept = replicates(Path("run"))
    with Path("run/samples.jsonl").open("a") as samples:
        samples.write('{"type":"replicate","case_id":"to')
    assert sum(case.replicates for case in load("run").cases) == len(kept)
    assert abtest("--resume", "run").code == 0
    assert replicates(Path("run"))[: len(kept)] == kept


def test_no_room_to_compare_results_that_differ_is_no_pass(sides):
    setup = "import lib, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))"
    outcome = abtest(
        *sides, "--setup", setup, "--stmt", "lib.steady() or [float(lib.__version__)] * 999"
    )
    assert (outcome.code, "1 case with outputs in doubt" in outcome.text) == (3, True)


def test_a_full_disk_is_not_blamed_on_the_commit_nor_costs_the_other_exports(envs, index, builds):  # noqa: F811
    Repo("repo", project() | {"generate.py": "with open('/dev/full', 'w') as f: f.write('x')"})
    outcome = abtest("--ref", envs[0], "--new", "git:main", "--repo", "repo", "--stmt", "pass")
    assert (outcome.code, "a disk is full" in outcome.err) == (2, True)
    stored = ROOT / "tests/store/format-3"
    assert abtest("report", stored, "--json", "/dev/full", "--markdown", "r.md").code == 2
    assert "regressed" in Path("r.md").read_text()


def test_a_time_out_while_the_reports_are_written_loses_none(sides):
    os.mkfifo("pipe")
    exports = ["--json", "pipe", "--markdown", "r.md"]
    running = start_abtest(*sides, "--suite", many_cases(1), "--out", "run", *exports)
    wait_until(Path("run/report.txt").exists)
    running.terminate()
    time.sleep(0.2)
    assert running.poll() is None and json.loads(Path("pipe").read_text())["exit_code"] == 0
    assert finish(running).code == 0 and Path("r.md").exists()


def test_a_run_that_cannot_go_on_says_why_and_is_left_as_it_was(envs, tmp_path):
    new = make_env(tmp_path / "new")
    abtest("--ref", envs[0], "--new", new, "--suite", many_cases(1), "--out", "run")

    def refused(words):
        before = {file: file.read_bytes() for file in Path("run").iterdir()}
        outcome = abtest("--resume", "run")
        assert {file: file.read_bytes() for file in Path("run").iterdir()} == before
        return outcome.code == 2 and words in outcome.text

    (site_of(new) / "lib.py").write_text("def steady(): pass")
    assert refused("has changed since the run began")
    new.rename(tmp_path / "elsewhere")
    assert refused("new environment is gone")
    assert load("run").cases[0].reading
    Path("run/run.json").write_text('{"format": 99}')
    assert refused("Upgrade abtest")


@pytest.mark.parametrize("killed", [False, True])
def test_a_workloads_daemon_that_ignores_sigterm_ends_with_the_run(sides, killed):
    setup = """
import lib, os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if not (child := os.fork()):
    os.setsid()
    if not os.fork():
        os.closerange(0, 99)
        with open('daemons', 'a') as file:
            print(os.getpid(), file=file)
        time.sleep(600)
    os._exit(0)
os.waitpid(child, 0)
"""
    statement = "time.sleep(600)" if killed else "lib.steady()"
    running = start_abtest(*sides, "--setup", setup, "--stmt", statement)
    wait_until(lambda: Path("daemons").exists() and Path("daemons").read_text())
    daemon = psutil.Process(int(Path("daemons").read_text().split()[0]))
    running.kill() if killed else None
    assert finish(running).code == (-9 if killed else 0)
    wait_until(lambda: is_gone(daemon), 10)


def test_memory_that_a_workloads_child_leaks_counts_as_its_own(sides):
    leak = (
        "import time\nheld = []\nfor _ in range(150): held.append(b'x' * 2**23); time.sleep(0.01)"
    )
    statement = f"if lib.SIDE == 'new': subprocess.run([sys.executable, '-c', {leak!r}])"
    work = ["--setup", "import lib, subprocess, sys", "--stmt", statement, "--json", "-"]
    case = abtest(*sides, *work, "--max-memory", "200Mi").cases["stmt"]
    assert (case["failed_sides"], "out of memory" in case["reason"]) == (["new"], True)

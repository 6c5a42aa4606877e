"""What an import leaves running belongs to the worker, and not to the parent that it came from."""

from pathlib import Path

import pytest

from abtest.model.records import Replicate
from abtest.store.run_folder import RunFolder
from tests.conftest import abtest

LEAVES_RUNNING = {
    "thread": "threading.Thread(target=threading.Event().wait, daemon=True).start()",
    "child": "child = subprocess.Popen(['cat'], stdin=subprocess.PIPE)",
    "timer": "signal.setitimer(signal.ITIMER_REAL, 1000)",
}


@pytest.mark.parametrize("company", LEAVES_RUNNING)
def test_a_module_that_leaves_something_running_is_imported_by_each_worker(sides, company):
    source = (
        f"import os, signal, subprocess, threading\n{LEAVES_RUNNING[company]}\npid = os.getpid()"
    )
    Path("leaves.py").write_text(source)
    setup = "import leaves, lib, os; assert leaves.pid == os.getpid()"
    done = abtest(*sides, "--path", ".", "--setup", setup, "--stmt", "lib.steady()", "--json", "-")
    assert done.cases["stmt"]["verdict"] == "unchanged"


def test_a_wait_while_the_counters_are_read_belongs_to_the_block(sides):
    # The worker reads `get_stats` before and after each block.
    slow_read = "gc.get_stats = lambda read=gc.get_stats: time.sleep(0.005) or read()"
    setup = f"import gc, lib, time; {slow_read}"
    done = abtest(*sides, "--setup", setup, "--stmt", "lib.steady()", "--out", "run", "--json", "-")
    folder = RunFolder(Path("run"))
    records = folder.records(folder.cases())
    timing = next(record for record in records if isinstance(record, Replicate)).sides["ref"]
    assert min(timing.waited) * timing.loops >= 0.01
    assert done.cases["stmt"]["verdict"] == "unchanged"

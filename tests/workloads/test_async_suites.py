"""Deferred work from end to end: in suite files, asv and pytest, and in their reproducers."""

import subprocess
import sys
from pathlib import Path

import pytest

from abtest import api
from abtest.model.case import Case
from abtest.report.reproducer import script_parts
from tests.conftest import abtest, write_suite

# On the new side, each call's work sleeps 20 times as long.
WORK = """
import asyncio, os, time
SECONDS = 0.02 if os.environ.get("SIDE") == "new" else 0.001

async def fetch(loop=None):
    assert loop in (None, asyncio.get_running_loop())
    time.sleep(SECONDS)
    return 7

def generate():
    time.sleep(SECONDS)
    yield 7
"""
ASV = """
class Client:
    number = 1
    async def setup(self):
        self.loop = asyncio.get_running_loop()
    async def time_fetch(self):
        return await fetch(self.loop)
    async def teardown(self):
        assert self.loop is asyncio.get_running_loop()
"""
PYTEST = """
def test_coroutine_function(benchmark):
    assert benchmark(fetch) == 7

async def test_asynchronous(benchmark):
    assert await benchmark(fetch, asyncio.get_running_loop()) == 7

def test_generator(benchmark):
    assert list(benchmark(generate)) == [7]
"""
SIDES = [
    "--ref",
    sys.executable,
    "--new",
    sys.executable,
    "--new-var",
    "SIDE=new",
    "--stretch",
    "0",
]


def reproduced_seconds(case):
    Path("script.py").write_text("\n\n".join(script_parts(case)))
    command = ["env", "SIDE=new", sys.executable, "script.py"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(printed.partition(" us a call")[0].split()[-1].lstrip(".")) / 1e6


@pytest.mark.parametrize(
    ("file", "text", "count"),
    [("bench.py", ASV, 1), ("test_speed.py", PYTEST, 3)],
    ids=["asv", "pytest"],
)
def test_existing_benchmarks_are_awaited_and_so_are_their_reproducers(file, text, count):
    Path(file).write_text(WORK + text)
    result = api.compare(
        ref=sys.executable, new=sys.executable, new_var=["SIDE=new"], suite=file, stretch=0
    )
    assert [(case.verdict, case.outputs) for case in result.cases] == [
        ("regressed", "match")
    ] * count
    for case in result.cases:
        assert reproduced_seconds(case.case) >= 0.02


def test_a_suite_file_and_stmt_may_await():
    setup = WORK + "loop = asyncio.get_running_loop(); await fetch()"
    suite = write_suite(setup=setup, awaited="await fetch(loop)", bare="fetch(loop)")
    flags = ["--suite", suite, "--setup", WORK, "--stmt", "await fetch()", "--json", "-"]
    cases = abtest(*SIDES, *flags).json["cases"]
    assert [(case["verdict"], case["outputs"]) for case in cases] == [("regressed", "match")] * 3


@pytest.mark.parametrize(
    ("setup", "stmt", "restore"),
    [
        ("", "fetch()", ""),
        ("", "asyncio.run(fetch())", ""),
        ("", "asyncio.create_task(fetch())", ""),
        ("", "rows = {'a': generate()}", ""),
        ("", "await fetch(loop)", "loop = asyncio.get_running_loop(); await asyncio.sleep(0)"),
        ("await fetch(); loop = asyncio.get_running_loop()", "fetch(loop)", ""),
        ("loop = asyncio.new_event_loop()", "fetch(loop)", ""),
        ("import concurrent.futures as f; pool = f.ThreadPoolExecutor()", "pool.submit(generate)", ""),
    ],
)  # fmt: skip
def test_a_reproducer_does_the_work_that_was_measured(setup, stmt, restore):
    assert reproduced_seconds(Case("w", WORK + setup, stmt, restore=restore)) >= 0.02


def test_the_reproducer_of_plain_array_code_stays_short():
    case = Case("w", "import numpy as np; a = np.ones(9)", "a.sum()")
    assert "async" not in "".join(script_parts(case))

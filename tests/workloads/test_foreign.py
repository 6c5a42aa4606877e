"""asv suites and pytest-benchmark tests, run as their authors wrote them."""

import sys
import textwrap
from pathlib import Path

import pytest

from tests.conftest import abtest

ASV = """
import os, random, lib
from .common import Base, note
DATA = random.random()

def time_plain():
    lib.slower()
    return DATA + (lib.SIDE == "new")

class Sizes(Base):
    params = [[1, 2], ["a", int]]
    param_names = ["n", "kind"]
    def setup(self, n, kind):
        if (n, kind) == (2, int):
            raise NotImplementedError("not that one")
        self.ready = True
    def time_it(self, n, kind):
        assert self.ready and self.inherited
        lib.steady()
    def teardown(self, n, kind):
        note("teardown")

class Cached:
    number = 1
    def setup_cache(self):
        note("cache " + lib.SIDE)
        open("data", "w").close()
        return [7]
    def setUp(self, cache):
        self.once = list(cache)
    def time_consumes(self, cache):
        assert self.once.pop() == 7 and os.path.exists("data")
        lib.steady()
"""
COMMON = """
import os
class Base:
    inherited = True
def note(text):
    print(text, file=open(os.environ["LOG"], "a"), flush=True)
"""
CONFTEST = """
import os, pytest
@pytest.fixture
def resource():
    state = {"open": True}
    yield state
    state["open"] = False
def time_series(): ...
def pytest_benchmark_update_json(config, benchmarks, output_json): ...
"""
TESTS = """
import os, time, pytest
NEW = os.environ.get("SIDE") == "new"

def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end: pass

@pytest.mark.benchmark(group="g")
@pytest.mark.parametrize("factor", [1, 4], ids=["same", "a::b [slow]"])
def test_spin(benchmark, resource, factor):
    def work(seconds):
        assert resource["open"]
        spin(seconds * (factor if NEW else 1))
        return 42
    assert benchmark(work, seconds=0.001) == 42

class TestPedantic:
    def test_fresh(self, benchmark):
        benchmark.pedantic(lambda items: (items.pop(), spin(0.001)), setup=lambda: (([1],), {}), rounds=5)

def test_checks_its_result(benchmark):
    assert benchmark(lambda: spin(0.001) or NEW) is False

@pytest.mark.skip(reason="not today")
def test_skipped(benchmark): ...

def test_no_benchmark():
    raise SystemExit
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))


def verdicts(outcome):
    return {(c["workload"], *c["params"].values()): c["verdict"] for c in outcome.json["cases"]}


@pytest.fixture
def asv():
    write(
        {
            "project/asv.conf.json": '{\n// "benchmark_dir": "old",\n"benchmark_dir": "speed",\n}',
            "project/lib.py": "raise RuntimeError('the checkout must not hide what is installed')",
            "project/speed/__init__.py": "",
            "project/speed/common.py": COMMON,
            "project/speed/bench.py": ASV,
            "project/speed/broken.py": "import not_there",
        }
    )


def test_an_asv_suite_runs_unchanged(sides, asv):
    outcome = abtest(*sides, "--suite", "project", "--json", "-", LOG=Path("log").absolute())
    assert verdicts(outcome) == {
        ("bench.time_plain",): "regressed",
        **{("bench.Sizes.time_it", *p): "unchanged" for p in [(1, "a"), (1, "int"), (2, "a")]},
        ("bench.Sizes.time_it", 2, "int"): "skipped",
        ("bench.Cached.time_consumes",): "unchanged",
        ("broken",): "failed",
    }
    assert outcome.cases["bench.time_plain"]["outputs"] == "differ"
    assert "No module named 'not_there'" in outcome.cases["broken"]["reason"]
    notes = Path("log").read_text().splitlines()
    assert (notes.count("cache ref"), notes.count("cache new")) == (1, 1)
    assert notes.count("teardown") >= 12
    assert sorted(path.name for path in Path().iterdir()) == ["log", "project"]


def test_k_and_a_single_file_narrow_a_suite(sides, asv):
    def listed(*flags):
        lines = abtest(*sides, "--dry-run", *flags).out.splitlines()
        return [
            line.split(" cpu ")[1] for line in lines if " cpu bench" in line or " cpu br" in line
        ]

    assert listed("--suite", "project/speed", "-k", "SIZES and time_ and not (n=2 or int)") == [
        "bench.Sizes.time_it n=1 kind=a"
    ]
    assert len(listed("--suite", "project/speed/bench.py")) == 6
    assert "no case matches 'nothing'" in abtest(*sides, "--suite", "project", "-k", "nothing").err


def test_pytest_benchmark_tests_run_unchanged():
    settings = "[pytest]\naddopts = --benchmark-disable --cov\nfilterwarnings = error\n"
    write({"t/conftest.py": CONFTEST, "t/test_speed.py": TESTS, "t/pytest.ini": settings})
    sides = ["--ref", sys.executable, "--new", sys.executable, "--new-var", "SIDE=new"]
    outcome = abtest(*sides, "--suite", "t", "--threshold", "60", "--json", "-")
    assert verdicts(outcome) == {
        ("test_speed.py::test_spin", 1): "unchanged",
        ("test_speed.py::test_spin", 4): "regressed",
        ("test_speed.py::TestPedantic::test_fresh",): "unchanged",
        ("test_speed.py::test_checks_its_result",): "failed",
        ("test_speed.py::test_skipped",): "skipped",
    }
    assert outcome.cases["test_speed.py::test_spin"]["outputs"] == "match"
    assert outcome.cases["test_speed.py::test_checks_its_result"]["failed_sides"] == ["new"]
    assert "not today" in outcome.cases["test_speed.py::test_skipped"]["reason"]


def test_a_folder_that_cannot_be_run_says_why(sides):
    write({"t/test_speed.py": TESTS, "other/notes.py": "x = 1"})
    assert "No module named 'pytest'" in abtest(*sides, "--suite", "t").err
    assert (
        "no suite (.toml) file, asv benchmark or pytest" in abtest(*sides, "--suite", "other").err
    )

"""asv suites and pytest-benchmark tests, run as their authors wrote them."""

import sys
import textwrap
from collections import Counter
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


def test_marked_tests_and_the_fixtures_names_work_as_with_the_plugins():
    tests = """
        import os, time, pytest
        NEW = os.environ.get("SIDE") == "new"

        @pytest.mark.benchmark
        @pytest.mark.parametrize("seconds", [0.001])
        def test_marked(seconds):
            time.sleep(seconds * (5 if NEW else 1))

        @pytest.mark.benchmark(group="g")
        @pytest.mark.parametrize("n", [2], ids=["two"])
        def test_names(codspeed_benchmark, n):
            it = codspeed_benchmark
            assert (it.name, it.fullname) == ("test_names[two]", "test_it.py::test_names[two]")
            assert (it.param, it.params, it.group) == ("two", {"n": 2}, "g")
            it(time.sleep, 0.001)
    """
    settings = "[pytest]\nrequired_plugins = pytest-benchmark\naddopts = --benchmark-skip\n"
    write({"t/test_it.py": tests, "t/pytest.ini": settings})
    sides = ["--ref", sys.executable, "--new", sys.executable, "--new-var", "SIDE=new"]
    outcome = abtest(*sides, "--suite", "t", "--threshold", "60", "--stretch", "0", "--json", "-")
    assert verdicts(outcome) == {
        ("test_it.py::test_marked", 0.001): "regressed",
        ("test_it.py::test_names", 2): "unchanged",
    }


def test_tests_from_inside_a_package_reach_the_one_that_each_side_installed():
    test = "from ...work import work\nfrom ..sizes import N\ndef test_it(benchmark): benchmark(work, N)"
    write({"copy/pkg/tests/__init__.py": "", "copy/pkg/tests/sizes.py": "N = 0.001"})
    write({"copy/pkg/tests/speed/__init__.py": "", "copy/pkg/tests/speed/test_it.py": test})
    flags = ["--suite", "copy/pkg/tests/speed", "--threshold", "60", "--stretch", "0"]
    for side, factor in (("ref", 1), ("new", 5)):
        work = f"import time\ndef work(n): time.sleep(n * {factor})"
        write({f"{side}/pkg/__init__.py": "", f"{side}/pkg/work.py": work})
        write({f"{side}/pkg/tests/__init__.py": "", f"{side}/pkg/tests/sizes.py": "N = None"})
        flags += [f"--{side}", sys.executable, f"--{side}-var", f"PYTHONPATH={Path.cwd() / side}"]
    outcome = abtest(*flags, "--json", "-")
    assert verdicts(outcome) == {("test_it.py::test_it",): "regressed"}


def test_asv_names_are_read_as_its_runner_reads_them(sides):
    suite = """
        import lib
        PARAMS, PARAM_NAMES, STATE = [1, 2], ["n"], []

        def skip_benchmark(function):  # As if it were imported.
            function.skip_benchmark = True
            return function

        def setup(*args):
            STATE.append("set up")

        def time_plain(): lib.steady()
        def time_sized(n): lib.steady()
        @skip_benchmark
        def time_skipped(): ...

        class Cached:
            def setup_cache(self): return STATE[-1]
            def time_it(self, cache): lib.steady()
    """
    write({"speed/__init__.py": "", "speed/bench.py": suite})
    outcome = abtest(*sides, "--suite", "speed", "--json", "-")
    assert verdicts(outcome) == {
        ("bench.time_plain",): "unchanged",
        ("bench.time_sized", 1): "unchanged",
        ("bench.time_sized", 2): "unchanged",
        ("bench.time_skipped",): "skipped",
        ("bench.Cached.time_it",): "unchanged",
    }
    assert outcome.cases["bench.time_sized"]["params"].keys() == {"n"}


NOTING_TESTS = """
import os, random, time, pytest
NEW = os.environ.get("SIDE") == "new"
DATA = random.random()

def note(text):
    with open(os.environ["LOG"], "a") as log:
        print(text, file=log)

note("collected")

@pytest.fixture(scope="session")
def noted():
    note("set up")
    yield
    note("torn down")

@pytest.mark.parametrize("number", range(3))
def test_sleep(benchmark, noted, number):
    note(f"data {DATA}")
    benchmark(time.sleep, 0.001)
"""


def notes_of_a_run(files, *flags):
    write(files)
    sides = ["--ref", sys.executable, "--new", sys.executable, "--new-var", "SIDE=new"]
    flags = ["--suite", "t", "--threshold", "500", "--json", "-", *flags]
    outcome = abtest(*sides, *flags, LOG=Path("log").absolute())
    return outcome, Counter(Path("log").read_text().splitlines())


def test_parents_collect_the_tests_and_each_replicate_sets_its_own_fixtures_up():
    many = NOTING_TESTS.replace("range(3)", "range(12)").replace(
        '"collected"', "f'in {os.getpid()}'"
    )
    many += "    note(f'forked by {os.getppid()}')\n"
    outcome, notes = notes_of_a_run({"t/test_speed.py": many}, "--stretch", "0")
    assert set(verdicts(outcome).values()) == {"unchanged"}
    parents = {note.split()[-1] for note in notes if note.startswith("forked by")}
    collectors = {note.split()[-1] for note in notes if note.startswith("in ")}
    assert len(parents) >= 4 and parents <= collectors
    assert notes["set up"] == notes["torn down"] >= 12 * 2 * 2


def test_data_made_on_import_is_the_same_whatever_else_was_collected():
    only_ref_draws = "import os, random\nif not os.environ.get('SIDE'): random.random()\n"
    files = {"t/test_a.py": only_ref_draws + NOTING_TESTS, "t/test_b.py": NOTING_TESTS}
    files["t/test_a.py"] = files["t/test_a.py"].replace('f"data {DATA}"', '"other"')
    _, notes = notes_of_a_run(files, "--stretch", "0.1")
    assert len([note for note in notes if note.startswith("data")]) == 1


def test_probes_tear_their_fixtures_down_too():
    one = NOTING_TESTS.replace("range(3)", "range(1)")
    outcome, notes = notes_of_a_run({"t/test_speed.py": one}, "--stretch", "0", "--metric", "leak")
    (case,) = outcome.cases.values()
    assert case["metrics"]["leak"]["measured_by"] == "probes"
    assert notes["set up"] == notes["torn down"]


def test_a_conftest_that_acts_on_sessions_has_each_one_finished():
    conftest = """
    import os
    def note(text):
        with open(os.environ["LOG"], "a") as log:
            print(text, file=log)
    def pytest_sessionstart(): note("started")
    def pytest_sessionfinish(): note("finished")
    """
    files = {"t/conftest.py": conftest, "t/test_speed.py": NOTING_TESTS}
    outcome, notes = notes_of_a_run(files, "--stretch", "0")
    assert set(verdicts(outcome).values()) == {"unchanged"}
    assert notes["started"] == notes["finished"] >= notes["set up"]


def test_a_file_that_one_side_cannot_import_fails_only_its_own_cases():
    broken = NOTING_TESTS + "if NEW:\n    import not_there\n"
    files = {"t/test_broken.py": broken, "t/test_speed.py": NOTING_TESTS}
    outcome, _ = notes_of_a_run(files, "--stretch", "0")
    assert Counter(verdicts(outcome).values()) == {"failed": 3, "unchanged": 3}
    assert "No module named 'not_there'" in outcome.cases["test_broken.py::test_sleep"]["reason"]


def test_a_conftest_that_cannot_be_imported_says_what_it_lacks():
    write({"t/conftest.py": "import not_there", "t/test_speed.py": NOTING_TESTS})
    sides = ["--ref", sys.executable, "--new", sys.executable]
    outcome = abtest(*sides, "--suite", "t")
    assert outcome.code != 0 and "No module named 'not_there'" in outcome.text, outcome.text


def test_the_settings_of_a_pytest_suite_do_not_reach_a_statement_beside_it():
    files = {"t/test_speed.py": NOTING_TESTS, "t/pytest.ini": "[pytest]\nfilterwarnings = error\n"}
    stmt = ["--setup", "import warnings", "--stmt", "warnings.warn('old', DeprecationWarning)"]
    outcome, _ = notes_of_a_run(files, *stmt, "--stretch", "0")
    assert Counter(verdicts(outcome).values()) == {"unchanged": 4}


def test_a_projects_watchdog_adds_no_thread_to_its_benchmarks():
    tests = NOTING_TESTS.replace(
        'f"data {DATA}"', "f\"threads {len(os.listdir('/proc/self/task'))}\""
    )
    files = {"t/test_speed.py": tests, "t/pytest.ini": "[pytest]\nfaulthandler_timeout = 30\n"}
    _, notes = notes_of_a_run(files, "--stretch", "0")
    assert {note for note in notes if note.startswith("threads")} == {"threads 1"}


def test_a_folder_that_cannot_be_run_says_why(sides):
    write({"t/test_speed.py": TESTS, "other/notes.py": "x = 1"})
    assert "No module named 'pytest'" in abtest(*sides, "--suite", "t").err
    assert (
        "no suite (.toml) file, asv benchmark or pytest" in abtest(*sides, "--suite", "other").err
    )

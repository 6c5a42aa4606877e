"""Real workers, misbehaving for real."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from abtest.lanes.cpus import allowed_cpus, physical_cores
from tests.conftest import abtest, finish, is_gone, start_abtest, wait_until, write_suite

SETUP = (
    "import lib, ctypes, os, subprocess, sys, threading, time\nnew = lib.SIDE == 'new'\nheld = []"
)


def run(sides, *flags, setup=SETUP, **statements):
    return abtest(*sides, "--suite", write_suite(setup=setup, **statements), "--json", "-", *flags)


def test_each_fault_costs_its_own_case_and_names_side_and_reason(sides):
    outcome = run(
        sides,
        *("--timeout", "5", "--max-memory", "400Mi"),
        fine="lib.steady()",
        raises="if new: 1 / 0",
        segfaults="if new: ctypes.string_at(0)",
        aborts="if new: print('last words', file=sys.stderr, flush=True); os.abort()",
        hangs="if new: time.sleep(600)",
        exits="if not new: os._exit(7)",
        quits="sys.exit(0)",
        hoards="while new: held.append(b'x' * 2**24); time.sleep(0.005)",
        reads="input()",
        late="held.append(1); assert not new or len(held) < 100",
        floods="print('x' * 10**5); print('y' * 10**5, file=sys.stderr); lib.steady()",
        forks="if not held: held.append(os.fork())\nlib.steady()",
    )
    cases = outcome.cases
    for name, failed, words in [
        ("raises", ["new"], "ZeroDivisionError: division by zero (in stmt)"),
        ("segfaults", ["new"], "SIGSEGV"),
        ("aborts", ["new"], "last words"),
        ("hangs", ["new"], "no answer in 5 s"),
        ("exits", ["ref"], "exited with code 7"),
        ("quits", ["ref", "new"], "SystemExit"),
        ("hoards", ["new"], "out of memory"),
        ("reads", ["ref", "new"], "EOFError"),
        ("late", ["new"], "AssertionError"),
    ]:
        assert (name, cases[name]["verdict"], cases[name]["failed_sides"]) == (
            name,
            "failed",
            failed,
        )
        assert words in cases[name]["reason"]
    assert {cases[name]["verdict"] for name in ("fine", "floods", "forks")} == {"unchanged"}
    assert outcome.code == 1
    assert "xxxx" not in outcome.err


@pytest.mark.parametrize("body", ["raise ImportError('broken')", "import os; os.abort()"])
def test_a_module_that_fails_on_import_costs_only_the_cases_that_need_it(sides, body):
    Path("fragile.py").write_text(f"import lib\nif lib.SIDE == 'new':\n    {body}\n")
    write_suite("a.toml", setup="import fragile", needs_it="pass")
    write_suite("b.toml", fine="lib.steady()")
    cases = abtest(*sides, "--suite", ".", "--json", "-").cases
    assert (cases["needs_it"]["failed_sides"], cases["fine"]["verdict"]) == (["new"], "unchanged")


@pytest.mark.parametrize(("name", "is_shared"), [("jemalloc_bg_thd", True), ("pool", False)])
def test_only_jemallocs_own_thread_leaves_an_import_to_the_parent(sides, name, is_shared):
    Path("threaded.py").write_text(
        "import os, pathlib, threading\n"
        "thread = threading.Thread(target=threading.Event().wait, daemon=True)\nthread.start()\n"
        f"pathlib.Path(f'/proc/self/task/{{thread.native_id}}/comm').write_text({name!r})\n"
        "importer = os.getpid()\n"
    )
    setup = "import threaded, os\nprint(threaded.importer != os.getpid(), file=open('log', 'a'))"
    run(sides, "--stretch", "0", "--threshold", "500", setup=setup, op="pass")
    assert Path("log").read_text().split()[0] == str(is_shared)


@pytest.mark.parametrize("name", ["submodule", "lazy"])
def test_a_parent_loads_the_names_that_a_setup_takes_from_a_package(sides, name):
    Path("package").mkdir()
    Path("package/submodule.py").write_text("import os\nimporter = os.getpid()\n")
    Path("package/__init__.py").write_text(
        "import importlib\n"
        "def __getattr__(name):\n"
        "    if name != 'lazy': raise AttributeError(name)\n"
        "    return importlib.import_module('package.submodule')\n"
    )
    setup = (
        f"from package import {name} as taken\nimport os\n"
        "print(taken.importer != os.getpid(), file=open('log', 'a'))"
    )
    run(sides, "--stretch", "0", "--threshold", "500", setup=setup, op="pass")
    assert Path("log").read_text().split()[0] == "True"


def test_a_name_that_one_side_lacks_costs_only_the_cases_that_need_it(sides):
    Path("growing.py").write_text("import lib\nif lib.SIDE == 'ref':\n    old = 1\n")
    write_suite("a.toml", setup="from growing import old", needs_it="pass")
    write_suite("b.toml", setup="import growing, lib", fine="lib.steady()")
    cases = abtest(*sides, "--suite", ".", "--stretch", 0, "--json", "-").cases
    assert (cases["needs_it"]["failed_sides"], cases["fine"]["verdict"]) == (["new"], "unchanged")


def test_a_module_that_starts_a_thread_is_imported_after_the_fork(sides):
    Path("pooled.py").write_text(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pool = ThreadPoolExecutor(1)\npool.submit(int).result()\n"
    )
    outcome = run(
        sides,
        "--timeout",
        "5",
        setup="import pooled, lib",
        op="pooled.pool.submit(lib.slower).result()",
    )
    assert outcome.cases["op"]["verdict"] == "regressed"


def test_work_in_threads_children_and_the_collector_counts(sides):
    cases = run(
        sides,
        setup=SETUP + "\nimport gc\ndef busy():\n    while True: os.urandom(2**22)",
        thread="t = threading.Thread(target=lib.slower); t.start(); t.join()",
        child="subprocess.run(['sleep', '0.03' if new else '0.005'])",
        cycles="a = [[] for _ in range(2000)]\nif new: gc.collect(); gc.collect()\nheld[:] = held or [[n] for n in range(20000)]",
    ).cases
    assert {name: case["verdict"] for name, case in cases.items()} == dict.fromkeys(
        cases, "regressed"
    )


def test_an_idle_side_with_threads_is_frozen_and_both_share_one_core(sides, tmp_path):
    setup = SETUP + f"\nopen({str(tmp_path / 'pids')!r}, 'a').write(f'{{os.getpid()}} ')"
    setup += "\nthreading.Thread(target=time.sleep, args=[99]).start()"
    check = f"""
time.sleep(0.02)
if held:  # At the first call, the other side may not have loaded yet.
    other = next(p for p in open({str(tmp_path / "pids")!r}).read().split()[::-1] if int(p) != os.getpid())
    assert 'stopped' in open(f'/proc/{{other}}/status').read()
    assert os.sched_getaffinity(0) == os.sched_getaffinity(int(other)) == {{{allowed_cpus()[0]}}}
held.append(1)
"""
    assert (
        run(sides, "--cpus", allowed_cpus()[0], setup=setup, op=check).cases["op"]["reason"] is None
    )


@pytest.mark.skipif(len(physical_cores((), allowed_cpus())) < 2, reason="needs two cores")
@pytest.mark.all_cores
def test_threads_get_as_many_cores(sides):
    setup = (
        SETUP + "\nassert len(os.sched_getaffinity(0)) == int(os.environ['OMP_NUM_THREADS']) == 2"
    )
    assert run(sides, "--threads", "2", setup=setup, op="lib.steady()").code == 0


def test_a_statement_that_changes_its_input_is_noticed_unless_it_is_restored(sides):
    setup = (
        "import lib, random; original = [random.random() for _ in range(999)]; data = original[:]"
    )
    work = [*sides, "--setup", setup, "--json", "-", "--stmt"]
    assert "changes data" in abtest(*work, "data.sort(); lib.steady()").cases["stmt"]["caveats"][0]
    restore = ["--restore", "data[:] = original; lib.spin(0.005 * (lib.SIDE == 'new'))"]
    case = abtest(*work, "assert data == original; data.sort(); lib.steady()", *restore).cases[
        "stmt"
    ]
    assert case["verdict"] == "unchanged"
    assert not any("changes" in caveat for caveat in case["caveats"])


def test_both_sides_get_the_same_random_numbers_and_hashes(sides, tmp_path):
    log = tmp_path / "seen"
    setup = f"import lib, random; print(random.random(), hash('a'), file=open({str(log)!r}, 'a'), flush=True)"
    assert run(sides, setup=setup, op="lib.steady()").code == 0
    lines = log.read_text().splitlines()
    assert lines[::2] == lines[1::2]
    assert [len({line.split()[column] for line in lines}) > 1 for column in (0, 1)] == [False, True]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("moment", ["import", "stmt"])
def test_no_process_outlives_the_coordinator(sides, number, moment):
    on_import = "stay()\n" if moment == "import" else ""
    Path("stubborn.py").write_text(
        "import signal, subprocess, time\n"
        "def stay():\n"
        "    signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "    subprocess.Popen(['sleep', '600'])\n"
        "    open('ready', 'w').close()\n"
        "    time.sleep(600)\n" + on_import
    )
    coordinator = start_abtest(
        *sides, "--path", ".", "--setup", "import stubborn", "--stmt", "stubborn.stay()"
    )
    wait_until(Path("ready").exists)
    family = psutil.Process(coordinator.pid).children(recursive=True)
    assert len(family) >= 2
    os.kill(coordinator.pid, number)
    assert finish(coordinator).code == (130 if number == signal.SIGINT else -9)
    wait_until(lambda: all(map(is_gone, family)), seconds=10)


def test_a_parent_that_dies_is_replaced(sides):
    once = (
        "\nif new and not os.path.exists('done'):\n    open('done', 'w'); os.kill(os.getppid(), 9)"
    )
    assert run(sides, setup=SETUP + once, op="lib.slower()").cases["op"]["verdict"] == "regressed"


def test_each_worker_puts_its_data_at_other_offsets(sides, tmp_path):
    log = tmp_path / "offsets"
    setup = (
        f"{SETUP}\nblock, small = ctypes.create_string_buffer(100_000), bytes(40)\n"
        "offsets = ctypes.addressof(block) % 4096, id(small) % 4096\n"
        f"print(os.getppid(), *offsets, file=open({str(log)!r}, 'a'))"
    )
    # No case settles at this threshold, so each parent is forked several times.
    flags = ["--threshold", "0.0001", "--stretch", "0", "--budget", "6", "--no-findings"]
    run(sides, *flags, setup=setup, steady="lib.steady()")
    forks = [line.split() for line in log.read_text().splitlines()]
    parents = {parent for parent, _, _ in forks}
    assert len(forks) >= 2 * len(parents)
    # Left alone, about one fork in seven has an offset that is new for its parent.
    assert len({(parent, block) for parent, block, _ in forks}) > len(forks) / 3
    assert len({(parent, small) for parent, _, small in forks}) > len(forks) / 3

"""Each kind of reproducer is run in both environments, and must show what was planted."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from abtest.model.case import HELPERS, Case
from abtest.model.findings import Amount, Finding
from abtest.model.metrics import Metric
from abtest.report.reproducer import reproducer

ABOUT = {side: {"name": f"{side} env", "imports": {}} for side in ("ref", "new")}
IS_NEW = "import lib; is_new = lib.SIDE == 'new'"


def script_for(case, metric="time", paths=()):
    finding = Finding("cases", "w", "cpu", "fwd", 1, "", 0.1, (0, 0.2), [], 1, 1, case, (1, 2))
    if metric != "time":
        amount = Amount("bytes", "lower", [1, 1], [2, 2], [1, 2])
        finding = replace(finding, metric=metric, amount=amount, example_s=())
    script = Path("script.py").absolute()
    script.write_text(reproducer(finding, ABOUT, paths))
    assert "_abtest_worker" not in script.read_text()
    return script


def run(prefix, script, *arguments):
    command = [prefix / "bin" / "python", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def number(prefix, script, *arguments):
    done = run(prefix, script, *arguments)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[0])


def shown(envs, case, metric, paths=()):
    script = script_for(case, metric, paths)
    return [number(prefix, script) for prefix in envs]


def process(helper, text):
    """As workloads/processes.py writes it."""
    module = {"cold_import": "interpreter", "Command": "command"}[helper]
    setup = f"from {HELPERS}.{module} import {helper}\nabtest_process = {helper}({text!r})"
    return Case("w", setup, "abtest_process.run()", whole_process=True)


def test_a_native_leak_shows_and_a_cache_that_fills_does_not(envs):
    setup = f"{IS_NEW}; import ctypes, collections; malloc = ctypes.CDLL(None).malloc\n"
    setup += "cache = collections.deque(maxlen=3)"
    case = Case("w", setup, "cache.append(bytes(10**4)); is_new and malloc(5000)")
    ref, new = shown(envs, case, "leak")
    assert ref < 6
    assert 5000 <= new < 5100


def test_a_peak_shows_with_that_of_a_child_process(envs):
    setup = f"{IS_NEW}; import subprocess, sys\n"
    setup += "child = [sys.executable, '-Sc', 'import time; b = b\"x\" * 2**26; time.sleep(0.1)']"
    case = Case("w", setup, "b'x' * 2**25; is_new and subprocess.run(child)")
    ref, new = shown(envs, case, "peak_memory")
    assert 30 < ref < 34
    assert new > ref + 60


def test_a_first_call_shows_with_cold_caches_each_time(envs):
    setup = f"""{IS_NEW}; import os, time
def compiled():
    if not os.path.exists(cache := os.environ["TRITON_CACHE_DIR"]):
        time.sleep(0.6 * is_new)
        os.makedirs(cache)"""
    script = script_for(Case("w", setup, "compiled()"), "first_call")
    assert number(envs[0], script) < 0.3
    assert min(number(envs[1], script) for _ in range(2)) > 0.55


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_instructions_show_a_change_of_half_a_percent(envs):
    longer = {"new": {"setup": "data = b'a' * 100_500"}}
    case = Case("w", "data = b'a' * 100_000", "data.isalpha()", side_code=longer)
    script = script_for(case, "instructions")
    ref, new = (number(envs[0], script, side) for side in ("ref", "new"))
    assert new / ref == pytest.approx(1.005, abs=0.001)


def test_without_valgrind_a_script_says_how_to_get_it(envs, monkeypatch):
    script = script_for(Case("w", "", "pass"), "instructions")
    monkeypatch.setenv("PATH", "")
    assert "apt install valgrind" in run(envs[0], script).stderr


@pytest.mark.parametrize("stmt", ["[size] * 2", "(size for _ in 'ab')", "await both(size)"])
def test_an_own_metric_shows_the_first_calls_finished_result(envs, stmt):
    setup = f"{IS_NEW}; size = n + is_new\nasync def both(item): return [item, item]"
    metrics = (Metric("other", code="1 / 0"), Metric("total", "items", code="sum(result) * k"))
    case = Case("w", setup, stmt, {"n": 3, "k": 10}, metrics=metrics)
    assert shown(envs, case, "total") == [60, 80]


def test_one_script_runs_either_sides_own_code(envs):
    new = {"setup": "import sys\nassert not sys.argv[1:]\ntext = '''a\nb'''", "stmt": "text * n"}
    case = Case(
        "w", "word = 'a'", "word * n", {"n": 5}, side_code={"new": new},
        metrics=(Metric("length", code="len(result)"),),
    )  # fmt: skip
    script = script_for(case, "length")
    assert [number(envs[0], script, side) for side in ("ref", "new")] == [5, 15]
    assert "with ref or new as its argument" in script.read_text()
    assert "Say which to run" in run(envs[0], script).stderr


def test_a_side_is_timed_with_its_own_statement(envs):
    case = Case("w", "import time", "pass", side_code={"new": {"stmt": "time.sleep(0.01)"}})
    script = script_for(case)
    assert number(envs[0], script, "ref") < 1000 < 10_000 < number(envs[0], script, "new")


def test_a_cold_import_shows_its_time_and_its_memory(envs, tmp_path):
    (tmp_path / "heavy.py").write_text(
        f"{IS_NEW}; import time; time.sleep(0.4 * is_new)\n"
        "kept = b'x' * (2**26 * is_new); print(end='9999')"
    )
    case = process("cold_import", "heavy")
    ref_ms, new_ms = shown(envs, case, "time", [tmp_path])
    assert ref_ms < 200 < 400 < new_ms
    ref, new = shown(envs, case, "peak_memory", [tmp_path])
    assert 60 < new - ref < 68


def test_a_command_runs_the_environments_python_and_finds_its_lib_before_a_paths(envs, tmp_path):
    (tmp_path / "lib.py").write_text("raise SystemExit('the checkout was imported')")
    (tmp_path / "tool.py").write_text(
        f"{IS_NEW}; import time\nwhile is_new and time.process_time() < 0.5: pass"
    )
    case = process("Command", "python -m tool | cat # '{braces}'")
    ref_ms, new_ms = shown(envs, case, "cpu_time", [tmp_path])
    assert ref_ms < 250 < 490 < new_ms


def test_a_commands_peak_is_that_of_its_processes_together(envs):
    Path("hold.py").write_text(
        f"{IS_NEW}; import os, time\nchild = is_new and os.fork()\n"
        "kept = b'x' * 2**26; time.sleep(0.4)\nchild and os.wait()"
    )
    ref, new = shown(envs, process("Command", "python hold.py"), "peak_memory")
    assert 60 < new - ref < 72


def test_a_command_that_fails_shows_no_number(envs):
    done = run(envs[0], script_for(process("Command", "echo broken >&2; exit 3")))
    assert (done.stdout, done.stderr) == ("", "broken\nIt failed, with exit code 3.\n")


def test_a_helper_that_is_imported_under_another_name_keeps_it(envs):
    setup = f"from {HELPERS}.once import scratch_folder as where"
    case = Case("w", setup, "where.__name__", metrics=(Metric("length", code="len(result)"),))
    assert number(envs[0], script_for(case, "length")) == len("scratch_folder")

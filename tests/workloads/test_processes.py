"""`--import` and `--command`, with real processes."""

import json
import subprocess
from pathlib import Path

import psutil
import pytest

from abtest.errors import AbtestError
from abtest.workloads.processes import process_workloads
from tests.conftest import abtest, is_gone, make_env, site_of

# By CPU time, since the time for which other programs have the core is taken off.
BURN = """
import time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
"""
PACKAGE = {
    "burn.py": BURN,
    "app/__init__.py": "from . import fast, slow",
    "app/fast.py": "from burn import burn; burn(0.002)",
    "app/slow.py": "import importlib, lib\nif lib.SIDE == 'new': importlib.import_module('heavy')",
    "heavy/__init__.py": "from . import one, two",
    "heavy/one.py": "from burn import burn; burn(0.015)",
    "heavy/two.py": "from burn import burn; burn(0.015)",
}
TOOL = """\
import lib, subprocess, sys
if lib.SIDE == "new":
    from burn import burn; burn(0.05)
    subprocess.run([sys.executable, "-Sc", "b'x' * 2**25"])
print("on", lib.SIDE)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    prefixes = [make_env(folder / side, side) for side in ("ref", "new")]
    for prefix in prefixes:
        for name, text in PACKAGE.items():
            (site_of(prefix) / name).parent.mkdir(exist_ok=True)
            (site_of(prefix) / name).write_text(text)
        (prefix / "bin" / "tool").write_text(f"#!{prefix}/bin/python\n{TOOL}")
        (prefix / "bin" / "tool").chmod(0o755)
    return prefixes


@pytest.fixture
def both(installed):
    return ["--ref", installed[0], "--new", installed[1], "--threshold", "40", "--json", "-"]


def test_an_import_is_timed_without_start_up_and_its_cause_is_named(both, installed):
    Path("app.py").write_text("raise SystemExit('the working folder must not hide it')")
    outcome = abtest(*both, "--import", "app", PYTHONDONTWRITEBYTECODE=1)
    case = outcome.cases["import app"]
    assert (outcome.code, case["verdict"]) == (1, "regressed")
    # An interpreter's start would bring this below 3.
    assert case["new_s"] > 4 * case["ref_s"] > 4 * 0.002
    (finding,) = outcome.json["findings"]
    cause = finding["profile"][0]
    assert (cause["name"], cause["ref_s"]) == ("heavy, imported by app.slow", 0)
    assert cause["new_s"] > 0.01
    assert list(case["metrics"]) == ["peak_memory"]
    assert not list(site_of(installed[1]).rglob("heavy/__pycache__"))


def test_a_console_tool_has_its_times_its_childs_memory_and_its_output_judged(both):
    outcome = abtest(*both, "--command", "tool", "--no-findings")
    case = outcome.cases["tool"]
    assert (outcome.code, case["verdict"], case["outputs"]) == (1, "regressed", "differ")
    assert case["outputs_detail"] == (r"standard output is 'on ref\n' on ref and 'on new\n' on new")
    assert case["metrics"]["cpu_time"]["verdict"] == "regressed"
    memory = case["metrics"]["peak_memory"]
    assert memory["verdict"] == "regressed" and 2**24 < memory["difference"] < 2**26
    assert [caveat["code"] for caveat in case["codes"]["caveats"]] == ["shared_core"]


def test_a_command_sees_its_sides_python_and_the_users_variables(both, installed, monkeypatch):
    for name in ("OMP_NUM_THREADS", "PYTHONHASHSEED"):
        monkeypatch.delenv(name, raising=False)
    script = "import json, os, sys; print(json.dumps([sys.prefix, dict(os.environ)]))"
    # It then fails, since one run is enough.
    command = f"python -c '{script}' > ${{SIDE:-ref}}.json; false"
    abtest(*both, "--new-var", "SIDE=new", "--command", command, MINE="a b", MKL_NUM_THREADS=1)
    for side, prefix in zip(("ref", "new"), installed, strict=True):
        python, variables = json.loads(Path(f"{side}.json").read_text())
        assert python == variables["VIRTUAL_ENV"] == str(prefix)
        assert (variables["MINE"], variables["MKL_NUM_THREADS"]) == ("a b", "1")
        assert not {"OMP_NUM_THREADS", "PYTHONHASHSEED"} & variables.keys()


def test_what_fails_is_failed_and_says_why(both):
    on_new = 'python -c \'import lib; assert lib.SIDE == "ref", "broken"\''
    commands = [on_new, "no_such_tool", "kill -SEGV $$"]
    flags = [f"--command={command}" for command in commands]
    outcome = abtest(*both, *flags, "--import", "absent,os")
    assert outcome.code == 1
    assert {case["verdict"] for case in outcome.cases.values()} == {"failed"}
    reasons = {name: case["reason"] for name, case in outcome.cases.items()}
    assert reasons[on_new] == "new side: exited with code 1: AssertionError: broken"
    assert reasons["no_such_tool"].startswith("both sides: exited with code 127")
    assert reasons["kill -SEGV $$"] == "both sides: was ended by SIGSEGV"
    assert reasons["import absent"].endswith("ModuleNotFoundError: No module named 'absent'")
    assert "os is imported as Python starts" in reasons["import os"]


def test_a_timeout_ends_the_commands_processes_and_no_others(both):
    command = "setsid sleep 600 & echo $! >> pids; echo $$ >> pids; exec sleep 600"
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            outcome = abtest(*both, "--command", command, "--timeout", "2")
            assert bystander.poll() is None
        finally:
            bystander.kill()
    assert "hung: no answer in 2 s" in outcome.cases[command]["reason"]
    pids = list(map(int, Path("pids").read_text().split()))
    assert len(pids) >= 4
    assert all(not psutil.pid_exists(pid) or is_gone(psutil.Process(pid)) for pid in pids)


@pytest.mark.parametrize("name", ["a-b", "a.", "import", "a; b", "a/b.py"])
def test_what_is_not_a_modules_name_is_refused(name):
    with pytest.raises(AbtestError, match="takes a module's name"):
        process_workloads([name], [])

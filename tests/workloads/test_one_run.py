"""One run of a measured process, and the variables that it gets."""

import os
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest

from abtest.worker.helpers import origin
from abtest.worker.helpers.command import Command
from abtest.worker.helpers.interpreter import cold_import
from abtest.worker.helpers.one_run import ProcessFailed, run_once

MIB = 2**20
# Each child holds its memory until the other has its own, and then long enough to be seen.
TWO_AT_ONCE = """
import os, time
shared = b"s" * 2**26
child = os.fork()
own = b"x" * 2**26
open(f"ready{bool(child)}", "w").close()
while not os.path.exists(f"ready{not child}"): time.sleep(0.01)
time.sleep(1.5)
child and os.wait()
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("ABTEST_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.setattr(origin, "_remembered", [origin.Origin(os.environ, [str(Path.cwd())])])


def shell(command):
    return run_once(["/bin/sh", "-c", command], os.environ, ".")


def python(code):
    return run_once([sys.executable, "-Sc", code], os.environ, ".")


def test_the_peak_is_not_that_of_the_process_that_starts_it():
    _ballast = b"x" * 128 * MIB
    assert shell("true").peak_bytes == 8 * MIB


def test_processes_that_run_at_once_add_up_and_share_what_they_share():
    assert 190 * MIB < python(TWO_AT_ONCE).peak_bytes < 230 * MIB


def test_cpu_time_has_the_children_and_not_the_waiting():
    work = "import time\nwhile time.process_time() < 0.1: pass"
    run = shell(f"{sys.executable} -Sc '{work}'; sleep 0.3")
    assert 0.1 <= run.cpu_s < run.wall_s - 0.25


def test_a_daemon_is_not_waited_for_and_is_killed():
    run = shell("setsid sleep 600 & echo $!")
    assert run.left_running and not psutil.pid_exists(int(run.stdout.text()))
    assert not shell("sleep 0.01 & wait").left_running


def test_long_outputs_that_differ_only_at_the_end_differ():
    texts = [shell(f"head -c 3000000 /dev/zero; echo {end}").stdout.text() for end in "aab"]
    assert texts[0] == texts[1] != texts[2]
    assert len(texts[0]) < 1.1 * MIB


def test_standard_input_is_empty_and_a_closed_pipe_ends_its_writer():
    run = shell("cat; yes | head -1")
    assert (run.stdout.text(), run.stderr.text()) == ("y\n", "")


def test_an_import_that_exits_is_not_taken_for_a_quick_one():
    Path("quits.py").write_text("raise SystemExit")
    with pytest.raises(ProcessFailed, match="exited before the code had finished"):
        cold_import("quits")


def test_an_import_that_leaves_a_thread_ends_and_has_only_its_own_time():
    Path("threaded.py").write_text(
        "import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()"
    )
    process, began = cold_import("threaded"), time.perf_counter()
    process.run()
    assert 0 < process.latest.seconds < time.perf_counter() - began < 600


def test_bytecode_is_compiled_before_timing_whatever_the_user_has_set():
    origin.origin().variables["PYTHONDONTWRITEBYTECODE"] = "1"
    Path("cached.py").write_text("import os; print(os.path.exists(__cached__))")
    assert cold_import("cached").import_times().keys() == {"cached"}
    assert Command("python -c 'import cached'").run() == "True\n"
    assert not Path("__pycache__").exists()


def test_path_comes_after_what_is_installed_for_a_command(tmp_path):
    (tmp_path / "extra").mkdir()
    for name in ("psutil", "only_here"):
        (tmp_path / "extra" / f"{name}.py").write_text("MINE = True")
    origin.origin().paths.append(str(tmp_path / "extra"))
    script = 'import only_here, psutil; print(hasattr(psutil, only_here.MINE and "MINE"))'
    assert Command(f"python -c '{script}'").run() == "False\n"


@pytest.mark.parametrize(
    ("command", "notes"),
    [
        ("python -c pass", {"hidden_package": "./psutil"}),
        ("A=1 python3 tools/run.py", {}),
        ("python -I -c pass", {}),
        ("other/bin/python -c pass", {"other_python": "other/bin/python"}),
        ("tools/tool", {"other_python": "other/bin/python"}),
    ],
)
def test_a_command_that_cannot_tell_the_sides_apart_is_pointed_out(command, notes):
    venv.create("other", symlinks=True)
    Path("tools").mkdir()
    for name in ("psutil.py", "not_installed.py", "tools/run.py"):
        Path(name).touch()
    Path("tools/tool").write_text(f"#!{Path.cwd()}/other/bin/python\n")
    Path("tools/tool").chmod(0o755)
    found = Command(command).notes
    assert {name: text.removeprefix(f"{Path.cwd()}/") for name, text in found.items()} == notes


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("A=1 sh -c 'echo $A; cat /proc/$PPID/comm' < /dev/null 2>&1", "1\npython"),
        ("sh -c 'echo a' > /dev/null; echo after", "after"),
        ("sh -c 'echo a' > /dev/null && echo after", "after"),
        ("sh -c 'echo a' > /dev/null\necho after", "after"),
        ("time sh -c 'echo a' 2> /dev/null", "a"),
    ],
)
def test_only_a_lone_program_takes_the_shells_place(command, output):
    """Its parent is then the launcher."""
    assert Command(command).run().startswith(output)

"""What a user's shell and system see of abtest."""

import os
import pty
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import abtest as api
from abtest.lanes import cpus
from tests.conftest import ROOT, abtest


def test_the_wheel_holds_every_file_that_the_package_reads(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    held = set(zipfile.ZipFile(wheel).namelist())
    own = (f for folder in ("abtest", "envs") for f in (ROOT / folder).rglob("*.*"))
    names = {str(f.relative_to(ROOT)) for f in own if f.suffix != ".pyc"}
    assert {name.replace("envs/", "abtest/envs/") for name in names} <= held
    assert abtest("--version").out == f"abtest {Path(wheel).name.split('-')[1]}\n"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("abtest nig", "nightly"),
        ("abtest --thres", "--threshold"),
        ("abtest tune --log", "--log-generations"),
    ],
)
def test_bash_completes(typed, expected):
    Path("completion").write_text(abtest("completion", "bash").out)
    script = f"source completion; COMP_WORDS=({typed}); COMP_CWORD={typed.count(' ')}; "
    script += '_shtab_abtest; echo "${COMPREPLY[@]}"'
    assert subprocess.run(
        ["bash", "-c", script], capture_output=True, text=True
    ).stdout.split() == [expected]


@pytest.mark.parametrize("no_color", [False, True])
def test_a_terminal_gets_colour_unless_no_color_is_set(no_color, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1") if no_color else monkeypatch.delenv("NO_COLOR", False)
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "abtest", "report", ROOT / "tests/store/format-1", "--quiet"]
    subprocess.run(command, stdout=terminal, cwd=ROOT)
    shown = os.read(reader, 9999).decode()
    os.close(reader), os.close(terminal)
    assert "regressed" in shown and ("31m" in shown) != no_color


def test_a_system_that_cannot_pin_or_fork_after_imports_still_answers_and_says_so(
    envs, monkeypatch
):
    monkeypatch.setattr(cpus, "CAN_PIN", False)
    monkeypatch.setattr(cpus, "CAN_FORK_AFTER_IMPORTS", False)
    Path("mark.py").write_text("import os\nIMPORTED_IN = os.getpid()")
    setup = "import lib, mark, os\nassert mark.IMPORTED_IN == os.getpid()"
    result = api.compare(*envs, setup=setup, stmt="lib.slower()", path=".", threshold=40)
    assert result.cases[0].verdict == "regressed"
    assert [warning.split()[3] for warning in result.warnings] == ["pin", "fork"]

"""The Python functions' keywords, and the flags that they stand for."""

import inspect
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import abtest
from abtest.cli.catalog import ALL_FLAGS, COMMANDS
from abtest.options.run import RunOptions
from tests.conftest import ROOT

STORED = ROOT / "tests/store/format-3"
FUNCTIONS = {
    "run": "compare", "report": "load", "hunt": "hunt", "bisect": "bisect", "nightly": "nightly",
    "history": "history", "backends": "backends", "tune": "tune", "select": "select",
}  # fmt: skip


@pytest.mark.parametrize("command", FUNCTIONS)
def test_a_signature_names_each_flag_of_its_command_and_no_other(command):
    named = set(inspect.signature(getattr(abtest, FUNCTIONS[command])).parameters)
    positional = {"options", "paths", "path", "workloads"} - set(COMMANDS[command].flags)
    python_only = {"min_calls"} if command == "report" else set()
    flags_only = {"keyword"} if command == "report" else {"dry_run", "forecast"}
    assert named - positional - python_only == set(COMMANDS[command].flags) - flags_only


@pytest.mark.parametrize(("keyword", "value"), [("pop_size", 3), ("op", "sort"), ("k", "sort")])
def test_another_commands_option_is_a_warning_at_the_callers_line(keyword, value):
    with pytest.warns(UserWarning, match=f"'{keyword}' is no option of abtest.load") as caught:
        result = abtest.load(STORED, **{keyword: value})
    assert caught[0].filename == __file__
    assert result.to_json() == abtest.load(STORED).to_json()


def test_its_own_options_give_no_warning():
    with warnings.catch_warnings(action="error"):
        assert abtest.load(STORED, threshold=2, min_calls=0, op=None).rules.threshold == 2


@pytest.mark.parametrize(("keyword", "hint"), [("stretch", ""), ("treshold", "'threshold'")])
def test_what_the_release_did_not_accept_is_refused(keyword, hint):
    with pytest.raises(abtest.AbtestError, match=f"'{keyword}' for abtest.load.*{hint}"):
        abtest.load(STORED, **{keyword: 1})


def test_a_type_checker_sees_the_keywords():
    calls = ["abtest.compare('a', 'b', op=['sort'], threshold=2)", "abtest.select('f', op='sort')"]
    Path("program.py").write_text("\n".join(["import abtest", *calls]))
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=silent",
        Path("program.py").absolute(),
    ]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line for line in said.splitlines() if ": error: " in line]
    assert len(errors) == 1 and 'Unexpected keyword argument "op" for "select"' in errors[0]


def test_a_flag_means_the_same_under_every_command():
    for command in COMMANDS.values():
        for name, about in command.flags.items():
            assert (about.read, about.default) == (ALL_FLAGS[name].read, ALL_FLAGS[name].default)


def test_options_remember_which_were_given():
    options = RunOptions.read({"threshold": "2%", "op": "sort", "seed": None}).changed(cases=3)
    assert options.given == {"threshold", "op", "cases"}
    rest = options.without(["op", "budget"])
    assert (rest.given, rest.workloads.op, rest.workloads.cases) == ({"threshold", "cases"}, (), 3)

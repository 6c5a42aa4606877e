"""A command is its folder, and one line of api.py."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from abtest.bisection.options import VersionOptions
from abtest.options import groups
from abtest.options.flags import OptionGroup, flag_of, flags_of
from tests.conftest import ROOT

USE_ALL_THAT_IS_LEFT = """
import importlib, abtest
from abtest.cli.catalog import COMMANDS
from abtest.cli.parser import parser_of
for name, command in COMMANDS.items():
    parser_of(name).format_help(), importlib.import_module(command.module).main
print(*COMMANDS, *abtest.__all__)
"""


def python(*arguments):
    variables = os.environ | {"PYTHONPATH": str(Path.cwd())}
    return subprocess.check_output([sys.executable, *arguments], env=variables, text=True)


@pytest.fixture
def package():
    return Path(shutil.copytree(ROOT / "abtest", "abtest"))


@pytest.mark.parametrize("name", ["tune", "hunt", "bisect", "nightly"])
def test_a_command_goes_with_its_folder_and_one_line(package, name):
    shutil.rmtree(package / "commands" / name)
    api, lines = re.subn(rf".*commands\.{name}\..*\n", "", (package / "api.py").read_text())
    (package / "api.py").write_text(api)
    left = python("-c", USE_ALL_THAT_IS_LEFT).split()
    assert lines == 1 and name not in left and {"run", "compare", "backends"} <= set(left)


def test_the_manuals_new_command_runs(package):
    manual = (ROOT / "docs/development.md").read_text()
    files = re.findall(r"```python\n# (abtest/commands/\S+)\n(.*?)```", manual, re.S)
    for name, code in files:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(code)
    Path(files[0][0]).with_name("__init__.py").touch()
    shown = python("-m", "abtest", "slowest", str(ROOT / "tests/store/format-3"), "--top", "1")
    assert len(shown.splitlines()) == 1 and "%" in shown


def test_the_manual_says_where_each_shared_flag_is_handled():
    manual = (ROOT / "docs/development.md").read_text()
    rows = re.findall(r"^\| (`--.*?) \| (.*) \|$", manual, re.M)
    listed = {flag for flags, _ in rows for flag in re.findall(r"`(--[\w-]+)`", flags)}
    shared = [
        group for group in OptionGroup.__subclasses__() if group.__module__ == groups.__name__
    ]
    assert listed == set(map(flag_of, flags_of([*shared, VersionOptions])))
    for _, places in rows:
        for place in re.findall(r"`(.*?)`", places):
            assert (ROOT / "abtest" / place).exists()


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from abtest.cli.parser import parser_of; parser_of('run'); print(*sys.modules)"
    )
    loaded = {name.partition(".")[0] for name in python("-c", code).split()}
    assert loaded.isdisjoint({"numpy", "scipy", "rich", "cattrs", "psutil", "jinja2"})

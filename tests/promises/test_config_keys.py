"""Every config that the release read is still read. It took any key in any table."""

import json
from pathlib import Path

import pytest

from abtest import AbtestError
from abtest.cli.config import read_options
from abtest.cli.parser import parse
from tests.promises.released import offered

COMMAND_LINES = {
    **{
        name: [name] for name in ("run", "hunt", "bisect", "nightly", "history", "backends", "tune")
    },
    "report": ["report", "run"],
    "select": ["select", "log.json"],
    "env create": ["env", "create"],
}
TABLES = {
    "pr.12": ["run", "--pr", "12"],
    **{name: COMMAND_LINES[name] for name in offered("config")["command tables"]},
}


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value)


def refusals(words, settings, table="", file="abtest.toml"):
    """Each setting is tried alone."""
    parsed, messages = parse(words), []
    header = f"[{table}]\n" if table else ""
    for key, value in settings.items():
        Path(file).write_text(f'{header}"{key}" = {as_toml(value)}\n')
        try:
            read_options(parsed)
        except AbtestError as error:
            messages.append(f"{key}: {error}")
    return messages


@pytest.mark.parametrize("command", COMMAND_LINES)
def test_every_command_reads_past_every_key(command, samples):
    assert refusals(COMMAND_LINES[command], samples) == []


@pytest.mark.parametrize("table", TABLES)
def test_every_table_takes_every_key(table, samples):
    assert refusals(TABLES[table], samples, table) == []
    assert refusals(["run"], samples, table) == []


@pytest.mark.parametrize("table", ["", *TABLES])
def test_pyproject_takes_every_key_and_table(table, samples):
    words, name = TABLES.get(table, ["run"]), f"tool.abtest.{table}".rstrip(".")
    assert refusals(words, samples, name, "pyproject.toml") == []
    assert refusals(words, {"threshold": "much"}, name, "pyproject.toml")


def test_a_key_may_be_spelled_like_its_flag(samples):
    settings = {"k": "sort"}
    for name, sample in samples.items():
        dashed = name.rstrip("_").replace("_", "-")
        settings |= dict.fromkeys([dashed, f"--{dashed}", name.upper()], sample)
        if isinstance(sample, bool):
            settings |= dict.fromkeys([f"no-{dashed}", f"no_{name}"], True)
    settings["recipe"] = {"build-requires": ["wheel"]}
    assert refusals(["run"], settings) == []


def test_every_key_is_checked_and_not_just_passed_over(samples):
    nonsense = {key: [[[True]]] for key in samples}
    assert [message.partition(":")[0] for message in refusals(["run"], nonsense)] == list(samples)

"""Every command line that the release took is still taken."""

import pytest

from abtest.cli.config import read_options
from abtest.cli.parser import parse
from tests.promises.command_line import describe_command
from tests.promises.released import lost, offered

COMMANDS = offered("commands")
LEAVE_AT_ONCE = ("-h", "--help", "--version")
# What a command cannot be parsed without.
ARGUMENTS = {
    "report": ["run"],
    "select": ["log.json"],
    "completion": ["bash"],
    "env snapshot": ["live", "frozen"],
    "env diff": ["ref", "new"],
    "env lock": ["ref"],
    "env remove": ["ref"],
}


def as_typed(sample):
    if isinstance(sample, list):
        return as_typed(sample[0])
    if isinstance(sample, dict):
        return ",".join(f"{name}={value}" for name, value in sample.items())
    return str(sample)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_flags_with_their_arity_and_defaults(command):
    assert lost(COMMANDS[command], describe_command(command)) == []


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "env"])
def test_each_flag_takes_its_value_with_dashes_or_underscores(command, samples, tmp_path):
    (config := tmp_path / "empty.toml").touch()
    values = {name.rstrip("_"): as_typed(sample) for name, sample in samples.items()}
    values |= {"k": "sort", "config": str(config), "note": "on purpose", "days": "3"}
    start = [*command.split(), *ARGUMENTS.get(command, ())]
    flags = COMMANDS[command]["flags"]
    is_configurable = "--config" in flags.get("one value", ())
    assert parse(start)
    for arity, spellings in flags.items():
        for flag in (spelling for spelling in spellings if spelling not in LEAVE_AT_ONCE):
            name = flag.lstrip("-").replace("-", "_")
            value = [] if arity == "no value" else [values[name]]
            parsed = parse([*start, flag, *value])
            if is_configurable:
                read_options(parsed)
            if flag.startswith("--") and "_" in name:
                assert parse([*start, f"--{name}", *value]) == parsed


def test_run_is_the_default_command():
    assert parse(["--ref", "a", "--new", "b"]) == parse(["run", "--ref", "a", "--new", "b"])


@pytest.mark.parametrize("words", [["--version"], ["-h"], ["help"], ["help", "bisect"]], ids=str)
def test_help_and_the_version_exit_0(words, capsys):
    with pytest.raises(SystemExit) as ending:
        parse(words)
    assert (ending.value.code, "abtest" in capsys.readouterr().out) == (0, True)

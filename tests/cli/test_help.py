"""`--help`, `--help-all` and completion."""

import shlex

import pytest

from abtest.cli.catalog import COMMANDS
from abtest.cli.parser import parse
from abtest.options.flags import flag_of
from tests.conftest import abtest


def help_of(name, flag, capsys):
    with pytest.raises(SystemExit):
        parse([name, flag])
    return capsys.readouterr().out


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_short_and_the_rest_is_under_help_all(name, capsys):
    assert len(help_of(name, "--help", capsys).splitlines()) <= 60
    whole = help_of(name, "--help-all", capsys)
    assert [flag for flag in map(flag_of, COMMANDS[name].flags) if flag not in whole] == []
    for example in COMMANDS[name].examples:
        assert parse(shlex.split(example)[1:]).command_name == name


def test_completion_offers_values():
    script = abtest("completion", "bash").out
    assert all(value in script for value in ("topk", "fwd_bwd", "peak_memory", "bfloat16"))

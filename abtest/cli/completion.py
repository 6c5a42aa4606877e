"""`abtest completion`"""

import argparse

import shtab

from abtest.cli.catalog import COMMANDS
from abtest.cli.parser import parser_of
from abtest.model.case import ITEM_BYTES
from abtest.model.metrics import ALL, BUILT_IN, TIME
from abtest.options.flags import Given
from abtest.report.rows import OPTIONAL
from abtest.workloads.catalog import catalog, collections

_Values = dict[str, list[str]]


def main(parsed: argparse.Namespace, given: Given) -> int:
    values = _values()
    whole = _completing(parser_of("run"), values)
    commands = whole.add_subparsers()
    for name, command in COMMANDS.items():
        parser = _completing(parser_of(name), values)
        commands.add_parser(name, help=command.summary, parents=[parser], add_help=False)
    print(shtab.complete(whole, parsed.shell))
    return 0


def _completing(parser: argparse.ArgumentParser, values: _Values) -> argparse.ArgumentParser:
    for action in parser._actions:
        if action.dest in values:
            action.choices = values[action.dest]
        elif any(word in str(action.metavar) for word in ("FILE", "DIR", "PATH", "ENV", "RUN")):
            action.complete = shtab.FILE  # type: ignore[attr-defined]
    return parser


def _values() -> _Values:
    """For the flags that take one of a few names."""
    metrics = [metric.name for metric in BUILT_IN]
    return {
        "op": list(catalog()),
        "op_collection": list(collections()),
        "dtype": list(ITEM_BYTES),
        "device": ["cpu", "cuda"],
        "mode": ["fwd", "bwd", "fwd_bwd"],
        "cache": ["cold", "warm"],
        "columns": list(OPTIONAL),
        "metric": metrics,
        "fail_on": [TIME, ALL, *metrics],
    }

"""`abtest completion`"""

import argparse

import shtab

from abtest.cli.catalog import COMMANDS
from abtest.cli.parser import parser_of
from abtest.options.flags import Given


def main(parsed: argparse.Namespace, given: Given) -> int:
    whole = _completing_paths(parser_of("run"))
    commands = whole.add_subparsers()
    for name, command in COMMANDS.items():
        parser = _completing_paths(parser_of(name))
        commands.add_parser(name, help=command.summary, parents=[parser], add_help=False)
    print(shtab.complete(whole, parsed.shell))
    return 0


def _completing_paths(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    for action in parser._actions:
        if any(word in str(action.metavar) for word in ("FILE", "DIR", "PATH", "ENV", "RUN")):
            action.complete = shtab.FILE  # type: ignore[attr-defined]
    return parser

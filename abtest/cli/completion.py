"""`abtest completion`"""

import argparse

import shtab

from abtest.cli.parser import COMMANDS, parser_of


def main(parsed: argparse.Namespace) -> int:
    whole = _completing_paths(parser_of("run"))
    commands = whole.add_subparsers()
    for name, about in COMMANDS.items():
        own = _completing_paths(parser_of(name))
        commands.add_parser(name, help=about, parents=[own], add_help=False)
    print(shtab.complete(whole, parsed.shell))
    return 0


def _completing_paths(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    for action in parser._actions:
        if any(word in str(action.metavar) for word in ("FILE", "DIR", "PATH", "ENV", "RUN")):
            action.complete = shtab.FILE  # type: ignore[attr-defined]
    return parser

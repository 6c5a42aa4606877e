"""Parse the command line."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from abtest.cli.catalog import COMMANDS
from abtest.errors import AbtestError, suggestion
from abtest.options.command import add_flags
from abtest.version import __version__

_DEFAULT_COMMAND = "run"


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        keywords["allow_abbrev"] = False
        super().__init__(*arguments, **keywords)

    def error(self, message: str) -> NoReturn:
        raise AbtestError(f"{message}. See `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    words = [_with_hyphens(word) for word in arguments]
    if words and words[0] == "help":
        words = [*words[1:], "--help"]
    name = _DEFAULT_COMMAND
    if words and not words[0].startswith("-"):
        name = words.pop(0)
    if name not in COMMANDS:
        raise AbtestError(f"Unknown command {name!r}.{suggestion(name, COMMANDS)}")
    parser, parsed = parser_of(name), argparse.Namespace(command_name=name)
    if COMMANDS[name].mixes_words_and_flags:
        parsed, unknown = parser.parse_known_intermixed_args(words, parsed)
    else:
        parsed, unknown = parser.parse_known_args(words, parsed)
    if unknown and unknown[0].startswith("-"):
        typed = unknown[0].partition("=")[0]
        known = {flag for flag in parser._option_string_actions if flag.startswith("--")}
        raise AbtestError(f"`abtest {name}` has no flag {typed}.{suggestion(typed, known)}")
    if unknown:
        parser.error(f"unexpected argument {unknown[0]!r}")
    return parsed


def _with_hyphens(word: str) -> str:
    """`--num_gpus=1` is `--num-gpus=1`."""
    return re.sub(r"^--\w[\w-]*(?==|$)", lambda flag: flag[0].replace("_", "-"), word)


def parser_of(name: str) -> argparse.ArgumentParser:
    command = COMMANDS[name]
    if name == _DEFAULT_COMMAND:
        parser = _front_page()
    else:
        parser = _Parser(f"abtest {name}", description=command.summary)
    parser.usage, parser.epilog = command.usage, command.epilog
    if command.add_arguments:
        command.add_arguments(parser)
    if command.flags:
        add_flags(parser, command.flags, command.shown_defaults)
    return parser


def _front_page() -> _Parser:
    """The default command's help is also that of `abtest` itself."""
    listing = "\n".join(f"  {name:12}{command.summary}" for name, command in COMMANDS.items())
    parser = _Parser(
        "abtest",
        description=f"Did this change make anything slower?\n\ncommands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"abtest {__version__}")
    return parser

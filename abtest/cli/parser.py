"""Parse the command line."""

import argparse
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from abtest.cli.catalog import COMMANDS
from abtest.errors import AbtestError, suggestion
from abtest.options.command import Command, add_common_flags, add_flags
from abtest.version import __version__

_DEFAULT_COMMAND = "run"
_HELP_WIDTH = 78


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
    parser = _described(command)
    if command.common:
        parser.add_argument(
            "-h",
            "--help",
            action=_ShortHelp,
            const=command,
            nargs=0,
            help="show examples and the common flags",
        )
    spellings = ["--help-all"] if command.common else ["-h", "--help", "--help-all"]
    parser.add_argument(*spellings, action="help", help="show every flag")
    if name == _DEFAULT_COMMAND:
        parser.add_argument("--version", action="version", version=f"abtest {__version__}")
    if command.add_arguments:
        command.add_arguments(parser)
    if command.flags:
        add_flags(parser, command.flags, command.shown_defaults)
    return parser


class _ShortHelp(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *ignored: Any) -> None:
        short = _described(self.const)
        add_common_flags(short, self.const)
        short.epilog = "\n\n".join(
            filter(None, [f"`{parser.prog} --help-all` shows every flag.", short.epilog])
        )
        short.print_help()
        parser.exit()


def _described(command: Command) -> _Parser:
    """The default command's help is also that of `abtest` itself."""
    is_default = command.name == _DEFAULT_COMMAND
    parts = ["Did this change make anything worse?" if is_default else _filled(command.summary)]
    if command.examples:
        lines = (f"  {line}\n      {purpose}" for line, purpose in command.examples.items())
        parts.append("\n".join(["examples:", *lines]))
    if is_default:
        lines = (f"  {name:12}{each.summary}" for name, each in COMMANDS.items())
        parts.append("\n".join(["commands:", *lines]))
    return _Parser(
        "abtest" if is_default else f"abtest {command.name}",
        usage=command.usage,
        description="\n\n".join(parts),
        epilog=command.epilog and _filled(command.epilog),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )


def _filled(text: str) -> str:
    return textwrap.fill(text, _HELP_WIDTH, subsequent_indent="  ")

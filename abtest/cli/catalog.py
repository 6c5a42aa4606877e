"""Every command, found by its folder, and so every flag."""

import importlib
import pkgutil
from argparse import ArgumentParser

import abtest.commands
from abtest.options.command import Command
from abtest.options.flags import Flag


def _add_shell(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


# It has no folder, since it must know all the others.
_COMPLETION = Command(
    name="completion",
    summary="print a shell's completion script",
    module="abtest.cli.completion",
    listed_at=1000,
    add_arguments=_add_shell,
)


def _find_commands() -> dict[str, Command]:
    found = [_COMPLETION]
    for folder in pkgutil.iter_modules(abtest.commands.__path__):
        found += importlib.import_module(f"abtest.commands.{folder.name}.options").COMMANDS
    found.sort(key=lambda command: command.listed_at)
    return {command.name: command for command in found}


COMMANDS = _find_commands()
ALL_FLAGS: dict[str, Flag] = {
    name: about for command in COMMANDS.values() for name, about in command.flags.items()
}

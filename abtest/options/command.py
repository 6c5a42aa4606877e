"""What a command tells the command line about itself."""

import argparse
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from abtest.options.flags import Flag, OptionGroup, flag_of, flags_of
from abtest.options.groups import ExportOptions
from abtest.options.run import RUN_GROUPS

EXIT_CODES = (
    "exit codes: 0 nothing regressed, 1 a regression, 2 bad input, "
    "3 incomplete or looks slower, 130 interrupted"
)


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    module: str
    """Holds `main(parsed, given)`. It is imported only to be run, so that `--help` is quick."""
    listed_at: int
    """Its place in `abtest --help`."""
    flags: Mapping[str, Flag] = field(default_factory=dict)
    usage: str | None = None
    epilog: str | None = None
    shown_defaults: Mapping[str, object] = field(default_factory=dict)
    """For flags whose default under this command is not the usual one."""
    add_arguments: Callable[[argparse.ArgumentParser], None] | None = None
    """Those that are not options, such as a file to read."""
    mixes_words_and_flags: bool = False
    config_table: str | None = None
    """A table of the config file that is for this command alone."""
    configurable: Callable[[argparse.Namespace], Collection[str]] | None = None
    """The flags that the config file may set, if not all of them."""
    common: Sequence[str] = ()
    """The flags that `--help` shows, if it leaves the others to `--help-all`."""
    examples: Mapping[str, str] = field(default_factory=dict)
    """Commands, and what each is for."""


def flags_for(
    keywords: type, own_groups: Sequence[type[OptionGroup]] = (), also: Collection[str] = ()
) -> dict[str, Flag]:
    """A command's flags are its function's `keywords`, and those that it `also` takes."""
    names = {*keywords.__annotations__, *also}
    known = flags_of([*own_groups, *RUN_GROUPS, ExportOptions])
    return {name: about for name, about in known.items() if name in names}


def add_common_flags(parser: argparse.ArgumentParser, command: Command) -> None:
    """For the short help, which parses nothing."""
    section = parser.add_argument_group("common flags")
    for name in command.common:
        _add_flag(section, name, command.flags[name], command.shown_defaults.get(name))


def _add_flag(section: Any, name: str, about: Flag, own_default: object) -> None:
    spellings = [about.short, flag_of(name)] if about.short else [flag_of(name)]
    section.add_argument(*spellings, dest=name, help=_help(about, own_default), **_how_given(about))


def add_flags(
    parser: argparse.ArgumentParser,
    flags: Mapping[str, Flag],
    shown_defaults: Mapping[str, object] | None = None,
) -> None:
    """Values stay as typed, and absent flags stay None, so that the config can fill them in."""
    sections: dict[str, Any] = {}
    for name, about in sorted(flags.items(), key=lambda item: _place(item[1].heading)):
        if about.heading not in sections:
            sections[about.heading] = parser.add_argument_group(about.heading)
        _add_flag(sections[about.heading], name, about, (shown_defaults or {}).get(name))
    parser.add_argument(
        "--config",
        metavar="FILE",
        help="defaults for the flags (default: abtest.toml or pyproject.toml)",
    )


def _place(heading: str) -> int:
    """A command's own flags come first."""
    shared = [*(group.heading for group in RUN_GROUPS), ExportOptions.heading]
    return shared.index(heading) if heading in shared else -1


def _how_given(about: Flag) -> dict[str, Any]:
    if not about.metavar:
        return {"action": argparse.BooleanOptionalAction}
    if about.takes_several:
        return {"action": "extend", "nargs": "+", "metavar": about.metavar}
    if about.if_bare:
        return {"nargs": "?", "const": about.if_bare, "metavar": about.metavar}
    return {"action": "append" if about.repeats else "store", "metavar": about.metavar}


def _help(about: Flag, own_default: object) -> str:
    text, default = about.help, about.default
    if own_default is not None:
        text, default = text.partition(" (default:")[0], own_default
    if about.metavar and default not in (None, "", (), {}):
        shown = f"{default:g}" if isinstance(default, float) else default
        text += f" (default: {shown})"
    return text.replace("%", "%%")

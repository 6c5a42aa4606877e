"""What `abtest list` takes."""

import argparse

from abtest.options.command import Command


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "ops, collections or suite files to show with their parameters"
    parser.add_argument("names", nargs="*", metavar="NAME", help=about)
    parser.add_argument("--json", action="store_true", help="print them as JSON")


COMMANDS = [
    Command(
        name="list",
        summary="show the built-in workloads and their collections",
        module="abtest.commands.list.cli",
        listed_at=30,
        add_arguments=_add_arguments,
    )
]

"""What `abtest env` takes."""

import argparse

from abtest.options.command import Command, add_flags
from abtest.options.groups import (
    BuildOptions,
)
from abtest.options.run import RUN_FLAGS

_CREATE_FLAGS = ("pr", "ref", "new", *BuildOptions.flags(), "dry_run")


def _add_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, about: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=about, description=about)

    create = action("create", "create an environment, or a PR's two, without measuring")
    create.add_argument(
        "spec", nargs="?", metavar="ENV", help="pip:SPEC, conda:SPEC, git:REV or a file"
    )
    create.add_argument("name", nargs="?", metavar="NAME", help="a name for it")
    add_flags(create, {name: RUN_FLAGS[name] for name in _CREATE_FLAGS})
    snapshot = action("snapshot", "freeze an environment, with its editable sources and binaries")
    snapshot.add_argument("spec", metavar="ENV")
    snapshot.add_argument("name", metavar="NAME")
    action("list", "list abtest's environments, and conda's")
    diff = action("diff", "show how two environments' packages differ")
    diff.add_argument("specs", nargs=2, metavar="ENV")
    lock = action("lock", "print the lock from which an environment can be made again")
    lock.add_argument("spec", metavar="ENV")
    lock.add_argument("--out", metavar="DIR", help="write every lock file there instead")
    remove = action("remove", "remove environments that abtest created")
    remove.add_argument("names", nargs="+", metavar="NAME")
    prune = action("prune", "remove half-built and long-unused environments and builds")
    prune.add_argument("--days", type=float, default=30, help="unused for this long (default: 30)")
    prune.add_argument("--all", action="store_true", help="named environments and snapshots too")
    prune.add_argument("--dry-run", action="store_true", help="only say what would go")


COMMANDS = [
    Command(
        name="env",
        summary="create, snapshot, list, compare and remove environments",
        module="abtest.commands.env.cli",
        listed_at=110,
        add_arguments=_add_actions,
        configurable=lambda parsed: BuildOptions.flags(),
    )
]

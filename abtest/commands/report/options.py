"""What `abtest report` takes."""

import argparse
from collections.abc import Collection

from abtest.options.command import EXIT_CODES, Command, flags_for
from abtest.options.keywords import (
    Names,
    Number,
    Place,
    ReportKeywords,
    Switch,
)


class StoredRunKeywords(ReportKeywords, total=False):
    threshold: Number
    alpha: Number
    allow: Names
    fail_on: Names
    json: Place
    quiet: Switch


class LoadKeywords(StoredRunKeywords, total=False):
    min_calls: Number


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="DIR | A.pkl B.pkl")
    parser.add_argument("--full", action="store_true", help="print every case")


def _configurable(parsed: argparse.Namespace) -> Collection[str]:
    """A run is judged by the rules that it ran under, whatever today's config says."""
    return REPORT.flags if len(parsed.paths) > 1 else ("quiet",)


REPORT: Command = Command(
    name="report",
    summary="print a stored run again, or compare two pickles of torch Measurements",
    module="abtest.commands.report.cli",
    listed_at=20,
    # `abtest.load` has always passed over a `keyword`, so only the command takes it.
    flags=flags_for(StoredRunKeywords, also=("keyword",)),
    epilog=EXIT_CODES,
    add_arguments=_add_arguments,
    configurable=_configurable,
)
COMMANDS = [REPORT]

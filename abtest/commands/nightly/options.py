"""What `abtest nightly` and `abtest history` take."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from abtest.options import values
from abtest.options.command import Command, flags_for
from abtest.options.flags import OptionGroup, flag, switch
from abtest.options.keywords import (
    CheckKeywords,
    ComparingKeywords,
    ExecutionKeywords,
    HardwareKeywords,
    Name,
    Number,
    Place,
    Places,
    ReportKeywords,
    Switch,
)


# fmt: off
@dataclass(frozen=True)
class StateOptions(OptionGroup):
    """Where the nights are kept."""

    heading = "the nights"

    state: Path | None = flag(
        "DIR", values.path, "all that must last between nights (default: $ABTEST_HOME/nightly)",
        kind="path")


@dataclass(frozen=True)
class NightlyOptions(StateOptions):
    """What the nightly job follows, and whom it tells."""

    heading = "the nights"

    track: str | None = flag(
        "ENV", values.name, "the moving side: git:BRANCH, pip:NAME or conda:NAME")
    baseline: str | None = flag(
        "ENV", values.name, "the pinned side (default: the first night's build)",
        kind="path or name")
    explore: float = flag(
        "SHARE", values.share, "the part of the cases that is new each night", default=0.2)
    stale_nights: int = flag(
        "N", values.count, "nights with no new build that are an alert", default=3)
    keep_nights: int = flag("N", values.count, "nights whose run folders are kept", default=14)
    bisect: bool = switch("look for each new regression's commit")
    webhook: str | None = flag(
        "URL", values.web_address, "post alerts there (default: $ABTEST_WEBHOOK)")


@dataclass(frozen=True)
class HistoryOptions(StateOptions):
    """Which nights are shown."""

    heading = "the nights"

    machine: str | None = flag(
        "NAME|all", values.name, "whose nights to show (default: the latest's)")
# fmt: on


class NightlyKeywords(
    ComparingKeywords,
    ExecutionKeywords,
    HardwareKeywords,
    CheckKeywords,
    ReportKeywords,
    total=False,
):
    track: Name
    baseline: Place
    state: Place
    explore: Number
    stale_nights: Number
    keep_nights: Number
    bisect: Switch
    webhook: Name
    shapes: Places
    model: Places
    cases: Number
    findings: Switch


class HistoryKeywords(TypedDict, total=False):
    machine: Name
    json: Place
    csv: Place
    html: Place


def _add_history_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--note", default="", metavar="TEXT", help="why it is accepted")


NIGHTLY = Command(
    name="nightly",
    summary="compare the newest build with last night's and with a baseline",
    module="abtest.commands.nightly.cli",
    listed_at=60,
    flags=flags_for(NightlyKeywords, [NightlyOptions]),
    usage="abtest nightly [--state DIR] [flags, or [nightly] in the config]",
    epilog="exit codes: 0 passed, 1 a new regression (see --fail-on) or a broken build, "
    "3 incomplete",
    config_table="nightly",
    examples={
        "abtest nightly --track git:main --suite benchmarks/ --bisect": "run it once a night"
    },
    common=(
        "track",
        "baseline",
        "state",
        "repo",
        "suite",
        "op",
        "bisect",
        "webhook",
        "threshold",
        "fail_on",
        "budget",
        "markdown",
    ),
)
HISTORY = Command(
    name="history",
    summary="show the nights' trends, and accept regressions",
    module="abtest.commands.nightly.history.cli",
    listed_at=70,
    flags=flags_for(HistoryKeywords, [HistoryOptions], also=("state",)),
    usage="abtest history [WORKLOAD ... | accept NUMBER|WORKLOAD|all | rebaseline] [flags]",
    add_arguments=_add_history_arguments,
    mixes_words_and_flags=True,
    config_table="nightly",
    # The config's exports are the night's own, and must not be written over.
    configurable=lambda parsed: HistoryOptions.flags(),
)
COMMANDS = [NIGHTLY, HISTORY]

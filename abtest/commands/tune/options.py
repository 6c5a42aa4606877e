"""What `abtest tune` takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from abtest.options import values
from abtest.options.command import Command, flags_for
from abtest.options.flags import flag, switch
from abtest.options.groups import CacheOptions, EvolutionOptions
from abtest.options.keywords import (
    CheckKeywords,
    EvolutionKeywords,
    ExecutionKeywords,
    MeasuringKeywords,
    Names,
    Number,
    Numbers,
    Place,
    Switch,
    Table,
)

THRESHOLD = 2.0


# fmt: off
@dataclass(frozen=True)
class TuneOptions(CacheOptions):
    """Where the search starts, and what it shows."""

    heading = "tuning"

    start: tuple[Mapping[str, Any], ...] = flag(
        "K=V,K=V", values.settings, "a candidate for the first generation", default=())
    restore_number: int = flag(
        "N", values.whole, "start from this many of the best cached candidates", default=0)
    log_generations: bool = switch("print each generation's candidates")
# fmt: on


class TuneKeywords(
    MeasuringKeywords, ExecutionKeywords, CheckKeywords, EvolutionKeywords, total=False
):
    start: Table | Sequence[Mapping[str, Any]]
    restore_number: Number
    log_generations: Switch
    cache_file: Place
    cases: Number


class BestOptionsKeywords(TypedDict, total=False):
    cache_file: Place
    mode: Names
    device: Names
    threads: Numbers
    ref: Place


TUNE = Command(
    name="tune",
    summary="search a workload's options for the fastest on each shape",
    module="abtest.commands.tune.cli",
    listed_at=90,
    flags=flags_for(TuneKeywords, [TuneOptions, EvolutionOptions], also=("ref",)),
    usage="abtest tune --ref ENV --suite FILE [flags]",
    shown_defaults={"threshold": THRESHOLD, "budget": "none"},
    config_table="tune",
    examples={"abtest tune --ref ENV --suite examples/tuning/cpu.toml": "search each shape"},
    common=(
        "ref",
        "suite",
        "device",
        "pop_size",
        "generations",
        "start",
        "cache_file",
        "budget",
        "json",
    ),
)
COMMANDS = [TUNE]

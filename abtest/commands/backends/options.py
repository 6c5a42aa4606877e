"""What `abtest backends` takes."""

from collections.abc import Mapping
from dataclasses import dataclass

from abtest.options import values
from abtest.options.command import Command, flags_for
from abtest.options.flags import flag, switch
from abtest.options.groups import MODEL_TIMEOUT_S, CacheOptions
from abtest.options.keywords import (
    CheckKeywords,
    ComparingKeywords,
    Names,
    Number,
    Place,
    Places,
    PullRequestKeywords,
    Switch,
    Table,
)

CASES_FOR_EACH_OP = 3


# fmt: off
@dataclass(frozen=True)
class BackendOptions(CacheOptions):
    """Which models are timed under which backends, and what is reused."""

    heading = "backends"

    backend: tuple[str, ...] = flag(
        "NAMES", values.listed(values.name), "which to time (default: all built-in ones)",
        default=())
    register: Mapping[str, str] = flag(
        "NAME=pkg:function", values.variables, "add a backend of your own", default={})
    name: tuple[str, ...] = flag(
        "GLOB", values.listed(values.name), "only these models", default=())
    skip: tuple[str, ...] = flag(
        "GLOB", values.listed(values.name), "leave out these models or backends", default=())
    limit: int | None = flag("N", values.count, "measure at most this many models")
    only_new: bool = switch("measure only what is not cached")
    max_age: float | None = flag(
        "HOURS", values.not_negative, "reuse cached results up to this old")
    stats: bool = switch("sum up all that is cached, and measure nothing")
# fmt: on


class BackendsKeywords(ComparingKeywords, PullRequestKeywords, CheckKeywords, total=False):
    backend: Names
    register: Table
    name: Names
    skip: Names
    limit: Number
    only_new: Switch
    max_age: Number
    stats: Switch
    cache_file: Place
    model: Places
    cases: Number
    strict: Switch
    csv: Place


BACKENDS = Command(
    name="backends",
    summary="time models under eager, TorchScript, Inductor, CUDA graphs and others",
    module="abtest.commands.backends.cli",
    listed_at=80,
    flags=flags_for(BackendsKeywords, [BackendOptions], also=("ref", "new")),
    usage="abtest backends (--ref ENV [--new ENV] --model MODEL | --stats) [flags]",
    shown_defaults={"budget": "none", "timeout": MODEL_TIMEOUT_S, "cases": CASES_FOR_EACH_OP},
    config_table="backends",
    examples={"abtest backends --ref ENV --model pkg:factory": "every backend against eager"},
    common=(
        "ref",
        "new",
        "model",
        "backend",
        "device",
        "stats",
        "cache_file",
        "budget",
        "json",
    ),
)
COMMANDS = [BACKENDS]

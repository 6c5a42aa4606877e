"""What `abtest select` takes."""

import argparse
from dataclasses import dataclass
from typing import TypedDict

from abtest.options import values
from abtest.options.command import Command, flags_for
from abtest.options.flags import OptionGroup, flag, switch
from abtest.options.keywords import (
    Number,
    Place,
    Switch,
)


# fmt: off
@dataclass(frozen=True)
class SelectOptions(OptionGroup):
    """Which numbers of templates are solved for."""

    heading = "templates"

    min_templates: int = flag("N", values.whole, "the fewest to solve for", default=0)
    max_templates: int = flag("N", values.whole, "the most to solve for", default=10)
    time_limit: float = flag(
        "SECONDS", values.positive, "for all the solving together", default=25.0)
    verbose: bool = switch("show each shape's choice")
# fmt: on


class SelectKeywords(TypedDict, total=False):
    min_templates: Number
    max_templates: Number
    time_limit: Number
    verbose: Switch
    json: Place


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="Inductor's matmul log, or tune's results")


SELECT = Command(
    name="select",
    summary="choose the few kernel templates that serve many shapes best",
    module="abtest.commands.select.cli",
    listed_at=100,
    flags=flags_for(SelectKeywords, [SelectOptions]),
    add_arguments=_add_arguments,
    config_table="select",
)
COMMANDS = [SELECT]

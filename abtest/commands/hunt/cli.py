"""`abtest hunt`"""

import argparse

from abtest.commands.hunt.steps import hunt
from abtest.options.flags import Given
from abtest.options.groups import (
    EvolutionOptions,
    ExportOptions,
)
from abtest.options.run import RunOptions
from abtest.report.exports import check_targets
from abtest.terminal.display import (
    Display,
    show_run,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    options, exports = RunOptions.of(given), ExportOptions.of(given)
    check_targets(exports, options.control.out)
    with Display.of(exports.quiet, options.control.dry_run) as display:
        result = hunt(options, EvolutionOptions.of(given), display)
    return show_run(result, exports) if result else 0

"""`abtest tune`"""

import argparse

from abtest.commands.tune.options import TuneOptions
from abtest.commands.tune.report import tuning_lines
from abtest.commands.tune.steps import tune
from abtest.options.flags import Given
from abtest.options.groups import (
    EvolutionOptions,
    ExportOptions,
)
from abtest.options.run import RunOptions
from abtest.report.data_exports import write_data
from abtest.report.exports import check_targets
from abtest.terminal.display import (
    Display,
    show_lines,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    exports = ExportOptions.of(given)
    check_targets(exports)
    with Display(exports.quiet) as display:
        tuned = tune(
            TuneOptions.of(given), EvolutionOptions.of(given), RunOptions.of(given), display
        )
    show_lines(tuning_lines(tuned, exports.quiet), exports)
    write_data(tuned, exports)
    return tuned.exit_code

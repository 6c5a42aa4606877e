"""`abtest tune`"""

import argparse

from abtest.cli.config import read_options
from abtest.commands.tune.report import tuning_lines
from abtest.commands.tune.steps import tune
from abtest.report.data_exports import write_data
from abtest.terminal.display import Display, show_lines


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    with Display.of(options) as display:
        tuned = tune(options, display)
    show_lines(tuning_lines(tuned, options.quiet), options)
    write_data(tuned, options)
    return tuned.exit_code

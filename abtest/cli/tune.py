"""`abtest tune`"""

import argparse

from abtest.cli.config import read_options
from abtest.cli.display import Display, show_lines
from abtest.report.data_exports import write_data
from abtest.report.tunings import tuning_lines
from abtest.runner.tune import tune


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    with Display.of(options) as display:
        tuned = tune(options, display)
    show_lines(tuning_lines(tuned, options.quiet), options)
    write_data(tuned, options)
    return tuned.exit_code

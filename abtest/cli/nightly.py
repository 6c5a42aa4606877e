"""`abtest nightly`"""

import argparse

from abtest.cli.config import read_options
from abtest.cli.display import Display, show_lines
from abtest.report.night_exports import write_night
from abtest.report.nights import night_lines
from abtest.runner.nightly import nightly


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    with Display.of(options) as display:
        night = nightly(options, display)
    note = f"Tonight's runs: {night.folder}" if night.folder and not options.quiet else ""
    show_lines(night_lines(night, options.quiet), options, note)
    write_night(night, options)
    return night.exit_code

"""`abtest nightly`"""

import argparse

from abtest.cli.config import read_options
from abtest.commands.nightly.exports import write_night
from abtest.commands.nightly.report import night_lines
from abtest.commands.nightly.steps import nightly
from abtest.terminal.display import Display, show_lines


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    with Display.of(options) as display:
        night = nightly(options, display)
    note = f"Tonight's runs: {night.folder}" if night.folder and not options.quiet else ""
    show_lines(night_lines(night, options.quiet), options, note)
    write_night(night, options)
    return night.exit_code

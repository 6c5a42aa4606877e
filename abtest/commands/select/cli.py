"""`abtest select`"""

import argparse

from abtest.cli.config import read_options
from abtest.commands.select.report import selection_lines
from abtest.commands.select.steps import select
from abtest.report.data_exports import write_data
from abtest.terminal.display import Display, report_stream, show_lines


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    with Display(quiet=not report_stream(options).isatty()) as display:
        display.status(f"Solving for at most {options.time_limit:g} s; Ctrl-C shows the best yet")
        result = select(parsed.file, options)
    show_lines(selection_lines(result), options)
    write_data(result, options)
    return result.exit_code

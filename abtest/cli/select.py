"""`abtest select`"""

import argparse

from abtest.cli.config import read_options
from abtest.cli.display import Display, console_for, print_lines, report_stream
from abtest.report import exports
from abtest.report.templates import selection_lines
from abtest.report.terminal import wrapped
from abtest.runner.select import select


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    stream = report_stream(options)
    console = console_for(stream)
    with Display(quiet=not console.is_interactive) as display:
        display.status(f"Solving for at most {options.time_limit:g} s; Ctrl-C shows the best yet")
        result = select(parsed.file, options)
    print_lines(wrapped(selection_lines(result), console.width), stream)
    if options.json:
        exports.write_target("json", options.json, result.as_text())
    return result.exit_code

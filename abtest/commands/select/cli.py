"""`abtest select`"""

import argparse

from abtest.commands.select.options import SelectOptions
from abtest.commands.select.report import selection_lines
from abtest.commands.select.steps import check_exports, select
from abtest.options.flags import Given
from abtest.options.groups import (
    ExportOptions,
)
from abtest.report.data_exports import write_data
from abtest.terminal.display import (
    Display,
    report_stream,
    show_lines,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    options, exports = SelectOptions.of(given), ExportOptions.of(given)
    check_exports(parsed.file, exports)
    with Display(quiet=not report_stream(exports).isatty()) as display:
        display.status(f"Solving for at most {options.time_limit:g} s; Ctrl-C shows the best yet")
        result = select(parsed.file, options)
    show_lines(selection_lines(result), exports)
    write_data(result, exports)
    return result.exit_code

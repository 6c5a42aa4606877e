"""`abtest run`"""

import argparse

from abtest.options.flags import Given
from abtest.options.groups import (
    ExportOptions,
)
from abtest.options.run import RunOptions
from abtest.report.exports import check_targets
from abtest.run.comparison import run
from abtest.terminal.display import (
    Display,
    show_run,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    options, exports = RunOptions.of(given), ExportOptions.of(given)
    check_targets(exports, options.control.out)
    only_tells = options.control.dry_run or options.control.forecast
    with Display.of(exports.quiet, only_tells) as display:
        result = run(options, display)
    return show_run(result, exports) if result else 0

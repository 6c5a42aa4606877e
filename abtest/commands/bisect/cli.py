"""`abtest bisect`"""

import argparse
import shlex
import sys

from abtest.bisection.bisect import bisect
from abtest.bisection.options import VersionOptions
from abtest.commands.bisect.report import bisection_lines
from abtest.options.flags import Given
from abtest.options.groups import (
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
    options, exports = RunOptions.of(given), ExportOptions.of(given)
    check_targets(exports, options.control.out)
    with Display.of(exports.quiet, options.control.dry_run) as display:
        result = bisect(VersionOptions.of(given), options, display)
    if result is None:
        return 0
    show_lines(bisection_lines(result), exports, f"Each step's run: {result.folder / 'steps'}")
    write_data(result, exports)
    if result.interrupted:
        folder = shlex.quote(str(result.folder))
        print(f"Continue with: abtest bisect --resume {folder}", file=sys.stderr)
    return result.exit_code

"""`abtest bisect`"""

import argparse
import shlex
import sys

from abtest.bisection.bisect import bisect
from abtest.cli.config import read_options
from abtest.commands.bisect.report import bisection_lines
from abtest.report.data_exports import write_data
from abtest.terminal.display import Display, show_lines


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    with Display.of(options) as display:
        result = bisect(options, display)
    if result is None:
        return 0
    show_lines(bisection_lines(result), options, f"Each step's run: {result.folder / 'steps'}")
    write_data(result, options)
    if result.interrupted:
        folder = shlex.quote(str(result.folder))
        print(f"Continue with: abtest bisect --resume {folder}", file=sys.stderr)
    return result.exit_code

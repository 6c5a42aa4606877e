"""`abtest run`"""

import argparse
import shlex
import sys
from collections.abc import Callable

from abtest.cli.config import read_options
from abtest.model.results import Result
from abtest.options import Options
from abtest.run.comparison import run
from abtest.store.run_folder import REPORT
from abtest.system.listener import Listener
from abtest.terminal.display import Display, show_result


def main(parsed: argparse.Namespace) -> int:
    return run_and_show(parsed, run)


def run_and_show(
    parsed: argparse.Namespace, measure: Callable[[Options, Listener], Result | None]
) -> int:
    options = read_options(parsed)
    with Display.of(options) as display:
        result = measure(options, display)
    if result is None:
        return 0
    assert result.folder
    show_result(result, options, f"Full table: {result.folder / REPORT}")
    if result.interrupted:
        print(f"Continue with: abtest --resume {shlex.quote(str(result.folder))}", file=sys.stderr)
    return result.exit_code

"""`abtest report`"""

import argparse
from pathlib import Path

from abtest.cli.config import read_options
from abtest.cli.flags import REPORT_FLAGS
from abtest.report import exports
from abtest.run.conclude import stored_result
from abtest.terminal.display import show_result


def main(parsed: argparse.Namespace) -> int:
    # A run is judged by the rules that it ran under, whatever today's config says.
    options = read_options(parsed, REPORT_FLAGS if len(parsed.paths) > 1 else ("quiet",))
    exports.check_targets(options)
    result = stored_result([Path(path) for path in parsed.paths], options)
    show_result(result, options, "" if parsed.full else "Full table: add --full", parsed.full)
    return result.exit_code

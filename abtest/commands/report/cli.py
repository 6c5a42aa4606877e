"""`abtest report`"""

import argparse
from pathlib import Path

from abtest.commands.report.steps import read_result
from abtest.options.flags import Given
from abtest.options.groups import (
    ExportOptions,
)
from abtest.report.exports import check_targets
from abtest.terminal.display import (
    show_result,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    exports = ExportOptions.of(given)
    check_targets(exports)
    result = read_result([Path(path) for path in parsed.paths], given, given.get("keyword"))
    show_result(result, exports, "" if parsed.full else "Full table: add --full", parsed.full)
    return result.exit_code

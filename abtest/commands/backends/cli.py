"""`abtest backends`"""

import argparse

from abtest.commands.backends.options import BackendOptions
from abtest.commands.backends.report import speedup_lines
from abtest.commands.backends.steps import backends
from abtest.options.flags import Given
from abtest.options.groups import (
    ExportOptions,
)
from abtest.options.run import RunOptions
from abtest.report.data_exports import write_data
from abtest.report.exports import check_targets
from abtest.report.sections import Line
from abtest.store.run_folder import REPORT
from abtest.terminal.display import (
    Display,
    show_lines,
    show_report,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    exports = ExportOptions.of(given)
    check_targets(exports, given.get("out"))
    with Display(exports.quiet) as display:
        found = backends(BackendOptions.of(given), RunOptions.of(given), display)
    show_lines(speedup_lines(found, exports.quiet), exports)
    code, sentence = found.conclusion
    if found.comparison:
        assert found.comparison.folder
        show_report(found.comparison, exports, f"Full table: {found.comparison.folder / REPORT}")
    if sentence and not (found.comparison and found.comparison.exit_code == code):
        show_lines([Line(sentence, "bold red" if code == 1 else "bold yellow")], exports)
    write_data(found, exports)
    return code

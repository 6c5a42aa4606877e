"""`abtest history`"""

import argparse

from abtest.commands.nightly.history.exports import write_history
from abtest.commands.nightly.history.report import history_lines
from abtest.commands.nightly.history.steps import accept, history, rebaseline
from abtest.commands.nightly.options import (
    HistoryOptions,
)
from abtest.commands.nightly.report import what
from abtest.errors import AbtestError
from abtest.options.flags import Given
from abtest.options.groups import (
    ExportOptions,
)
from abtest.report.exports import check_targets
from abtest.report.sections import Line
from abtest.terminal.display import (
    show_lines,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    options, exports = HistoryOptions.of(given), ExportOptions.of(given)
    action, *names = parsed.words or [""]
    if action == "accept":
        if not names:
            raise AbtestError("Say what to accept: a regression's number, a workload, or all.")
        accepted = accept(options, names, parsed.note)
        lines = (Line(f"Accepted {r.number}: {what(r, latest=True)}.") for r in accepted)
        show_lines(lines, exports)
    elif action == "rebaseline":
        if names:
            raise AbtestError("rebaseline takes the latest build. For another, set `baseline`.")
        show_lines([Line(f"The baseline is now {rebaseline(options).name}.")], exports)
    else:
        check_targets(exports)
        found = history(options, parsed.words)
        show_lines(history_lines(found, full=bool(parsed.words)), exports)
        write_history(found, exports)
    return 0

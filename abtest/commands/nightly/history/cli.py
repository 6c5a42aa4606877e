"""`abtest history`"""

import argparse

from abtest.cli.config import read_options
from abtest.commands.nightly.exports import write_history
from abtest.commands.nightly.history.report import history_lines
from abtest.commands.nightly.history.steps import accept, history, rebaseline
from abtest.commands.nightly.report import what
from abtest.errors import AbtestError
from abtest.report import exports
from abtest.report.sections import Line
from abtest.terminal.display import show_lines


def main(parsed: argparse.Namespace) -> int:
    # The config's exports are the night's own, and must not be written over.
    options = read_options(parsed, ("state", "machine"))
    action, *names = parsed.words or [""]
    if action == "accept":
        if not names:
            raise AbtestError("Say what to accept: a regression's number, a workload, or all.")
        accepted = accept(options, names, parsed.note)
        show_lines(
            (Line(f"Accepted {r.number}: {what(r, r.latest_delta)}.") for r in accepted), options
        )
    elif action == "rebaseline":
        if names:
            raise AbtestError("rebaseline takes the latest build. For another, set `baseline`.")
        show_lines([Line(f"The baseline is now {rebaseline(options).name}.")], options)
    else:
        exports.check_targets(options)
        found = history(options, parsed.words)
        show_lines(history_lines(found, full=bool(parsed.words)), options)
        write_history(found, options)
    return 0

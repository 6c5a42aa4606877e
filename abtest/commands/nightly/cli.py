"""`abtest nightly`"""

import argparse
from contextlib import ExitStack

from abtest.commands.nightly.exports import write_night
from abtest.commands.nightly.options import (
    NightlyOptions,
)
from abtest.commands.nightly.report import night_lines
from abtest.commands.nightly.steps import nightly
from abtest.options.flags import Given
from abtest.options.groups import (
    ExportOptions,
)
from abtest.options.run import RunOptions
from abtest.report.exports import check_targets
from abtest.terminal.display import (
    Display,
    show_lines,
)


def main(parsed: argparse.Namespace, given: Given) -> int:
    exports = ExportOptions.of(given)
    check_targets(exports, given.get("out"))
    with ExitStack() as unreported:
        with Display(exports.quiet) as display:
            running = nightly(NightlyOptions.of(given), RunOptions.of(given), display)
            night = unreported.enter_context(running)
        note = f"Tonight's runs: {night.folder}" if night.folder and not exports.quiet else ""
        show_lines(night_lines(night, exports.quiet), exports, note)
        write_night(night, exports)
    return night.exit_code

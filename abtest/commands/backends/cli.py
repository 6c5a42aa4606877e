"""`abtest backends`"""

import argparse

from abtest.cli.config import read_options
from abtest.commands.backends.report import speedup_lines
from abtest.commands.backends.steps import backends
from abtest.report.data_exports import write_data
from abtest.report.sections import Line
from abtest.store.run_folder import REPORT
from abtest.terminal.display import Display, show_lines, show_report


def main(parsed: argparse.Namespace) -> int:
    options = read_options(parsed)
    with Display.of(options) as display:
        found = backends(options, display)
    show_lines(speedup_lines(found, options.quiet), options)
    code, sentence = found.conclusion
    if found.comparison:
        assert found.comparison.folder
        note = f"Full table: {found.comparison.folder / REPORT}"
        show_report(found.comparison, options, note)
    if sentence and not (found.comparison and found.comparison.exit_code == code):
        show_lines([Line(sentence, "bold red" if code == 1 else "bold yellow")], options)
    write_data(found, options)
    return code

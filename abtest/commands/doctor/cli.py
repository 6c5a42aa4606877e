"""`abtest doctor`"""

import argparse
import sys
import textwrap

from rich.text import Text

from abtest.commands.doctor.checks import checks
from abtest.options.flags import Given
from abtest.report.formats import printable
from abtest.terminal.display import console_for, print_lines


def main(parsed: argparse.Namespace, given: Given) -> int:
    width, indent = console_for(sys.stdout).width, " " * 17
    lines = []
    for check in checks():
        mark = ("ok    ", "green") if check.fine else ("check ", "bold yellow")
        lines.append(Text.assemble(mark, (f"{check.topic:11}", "bold"), printable(check.finding)))
        advice = textwrap.wrap(check.advice, width, initial_indent=indent, subsequent_indent=indent)
        lines += [Text(line, "dim" if check.fine else "") for line in advice]
    lines += [Text(), Text("To measure this machine's noise: abtest --ref ENV --test-variance")]
    print_lines(lines, sys.stdout)
    return 0

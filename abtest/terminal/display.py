"""Progress on standard error, and the report."""

import os
import shlex
import sys
import time
from collections.abc import Iterable
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from abtest.model.results import Result
from abtest.options.groups import ExportOptions
from abtest.report import formats
from abtest.report.exports import STANDARD_OUTPUT, discard_output, write_targets
from abtest.report.formats import printable
from abtest.report.sections import Line
from abtest.report.terminal import TextReport, wrapped
from abtest.store.run_folder import REPORT
from abtest.system.listener import Listener, Progress
from abtest.terminal.signals import spare_the_report

_LOG_EVERY_S = 20
_REDRAW_EVERY_S = 0.2
_LOG_WIDTH = 80


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """`| head` must not change the exit code, as it does in rich."""
        self.quiet = True
        discard_output(self.file)


def console_for(stream: IO[str]) -> Console:
    console = _Console(file=stream, highlight=False, markup=False, emoji=False, soft_wrap=True)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = _LOG_WIDTH
    return console


def print_lines(lines: Iterable[Text], stream: IO[str]) -> None:
    console_for(stream).print(Text("\n").join(lines))


def report_stream(exports: ExportOptions) -> IO[str]:
    """Standard output carries the report, unless an export takes it."""
    return sys.stderr if STANDARD_OUTPUT in exports.targets.values() else sys.stdout


def show_run(result: Result, exports: ExportOptions) -> int:
    """For a run that has just been measured. Returns its exit code."""
    assert result.folder
    show_result(result, exports, f"Full table: {result.folder / REPORT}")
    if result.interrupted:
        print(f"Continue with: abtest --resume {shlex.quote(str(result.folder))}", file=sys.stderr)
    return result.exit_code


def show_result(
    result: Result, exports: ExportOptions, table_note: str = "", full: bool = False
) -> None:
    show_report(result, exports, table_note, full)
    write_targets(result, exports)


def show_report(
    result: Result, exports: ExportOptions, table_note: str, full: bool = False
) -> None:
    stream = report_stream(exports)
    report = TextReport(result, console_for(stream).width, full, table_note)
    print_lines(report.summary() if exports.quiet else report.whole(), stream)


def show_lines(lines: Iterable[Line], exports: ExportOptions, path_note: str = "") -> None:
    """`path_note` is not wrapped, so that the path can be copied."""
    stream = report_stream(exports)
    note = [Text(printable(path_note), "dim")] if path_note else []
    print_lines([*note, *wrapped(lines, console_for(stream).width)], stream)


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


class Display(Listener):
    """A live bar on a terminal; in a log, a plain line now and then. Use as a context manager."""

    def __init__(self, quiet: bool = False, lines_to: IO[str] | None = None) -> None:
        self._console = console_for(sys.stderr)
        self._lines = console_for(lines_to) if lines_to else self._console
        self._quiet = quiet
        self._live: Live | None = None
        self._last_shown, self._last_step = time.monotonic(), ""

    @classmethod
    def of(cls, quiet: bool, dry_run: bool) -> "Display":
        """In a dry run, the plan is the output."""
        return cls(lines_to=sys.stdout) if dry_run else cls(quiet)

    def __enter__(self) -> "Display":
        if self._console.is_interactive and not self._quiet:
            # Drawn only when told, because a drawing thread would take time from the lanes.
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()

    def say(self, text: str) -> None:
        if self._live:
            self._live.update("", refresh=True)
        if not self._quiet:
            self._lines.print(Text(printable(text)))

    def warn(self, text: str) -> None:
        # Only where someone may be watching: a log would show it twice.
        if self._live:
            self._console.print(Text(printable(text), "yellow"))

    def status(self, text: str) -> None:
        step, _, detail = text.partition("\n")
        fresh, self._last_step = step != self._last_step, step
        lines = [
            Text(printable(t), s, no_wrap=True, overflow="ellipsis")
            for t, s in ((step, ""), (detail, "dim"))
            if t
        ]
        self._show(Group(*lines), f"{step}: {detail}" if detail else step, fresh)

    def concluding(self) -> None:
        spare_the_report()
        self.status("Saving the results")

    def progress(self, progress: Progress) -> None:
        counts = f"{progress.settled}/{progress.cases} cases settled"
        times = f"{_clock(progress.elapsed_s)} gone, about {_clock(progress.left_s)} left"
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(progress.cases, progress.settled, width=22), f"{counts}, {times}")
        if progress.wanted_budget_s is None:
            self._show(row, f"{counts}, {times}", fresh=False)
            return
        wanted_s = formats.budget(progress.wanted_budget_s)
        advice = f"the budget may end first: about --budget {wanted_s} would suffice"
        self._show(Group(row, Text(advice, "yellow")), f"{counts}, {times}; {advice}", fresh=False)

    def _show(self, live: RenderableType, logged: str, fresh: bool) -> None:
        wait = _REDRAW_EVERY_S if self._live else _LOG_EVERY_S
        if self._quiet or not (fresh or time.monotonic() - self._last_shown > wait):
            return
        self._last_shown = time.monotonic()
        if self._live:
            self._live.update(live, refresh=True)
        else:
            self._console.print(Text(printable(logged)))

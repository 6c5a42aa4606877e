"""Choosing templates, from the file to the curve."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from abtest.commands.select.logs import read_template_log
from abtest.commands.select.options import SelectOptions
from abtest.commands.select.results import Selected
from abtest.commands.select.search import CurveSearch, knee
from abtest.commands.select.subsets.costs import Answer
from abtest.errors import AbtestError
from abtest.options.groups import ExportOptions
from abtest.report.exports import check_targets

_OVERRUN_S = 0.5
_MOST_REPEATS = 1000


def check_exports(path: str | os.PathLike[str], exports: ExportOptions) -> None:
    check_targets(exports)
    target = exports.json
    if target and target.exists() and os.path.exists(path) and target.samefile(path):
        raise AbtestError(f"--json would overwrite {path}, the file to read.")


def select(path: str | os.PathLike[str], options: SelectOptions) -> Selected:
    fewest, most = options.min_templates, options.max_templates
    if fewest > most:
        raise AbtestError(f"--min-templates ({fewest}) is above --max-templates ({most}).")
    log = read_template_log(Path(path))
    if most > (last := max(fewest, len(log.templates)) + _MOST_REPEATS):
        note = f"The curve stops at N = {last:,}: every larger N has the same answer."
        most, log = last, replace(log, notes=[*log.notes, note])
    search = CurveSearch(log, range(fewest, most + 1), options.time_limit, run_apart)
    interrupted = False
    try:
        search.improve()
    except KeyboardInterrupt:
        interrupted = True
    solutions = search.solutions()
    return Selected(log, solutions, knee(solutions), interrupted, options.verbose)


def run_apart(program: Callable[[float], Answer], seconds: float) -> Answer:
    """In a child process, the only way to stop HiGHS at once and to keep it off the output."""
    if seconds <= 0:
        return Answer(None, 0.0)
    reader, writer = Pipe(duplex=False)
    with reader, writer:
        child = 0
        try:
            with _interrupts_put_off():
                if not (child := os.fork()):
                    _answer(program, seconds, writer)
            writer.close()
            # `poll` overflows on a wait of weeks.
            ready = reader.poll(seconds + _OVERRUN_S if seconds < 1e6 else None)
            outcome = reader.recv() if ready else Answer(None, 0.0)
        except EOFError as error:
            raise AbtestError("The solver died. Is there enough memory?") from error
        finally:
            if child:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    if not isinstance(outcome, Answer):
        raise outcome
    return outcome


@contextlib.contextmanager
def _interrupts_put_off() -> Iterator[None]:
    """Python's fork hooks would swallow Ctrl-C, and a child must not unwind into the caller's code.

    A signal mask would not do, since any other thread may take the signal.
    """
    heard: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, frame: heard.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main else ())
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if heard:
            signal.raise_signal(heard[0])


def _answer(program: Callable[[float], Answer], seconds: float, writer: Connection) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        writer.send(program(seconds))
    except Exception as error:
        writer.send(error)
    finally:
        os._exit(0)

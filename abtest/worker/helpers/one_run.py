"""Run a program once, and keep what it wrote and what it cost."""

from __future__ import annotations

import ctypes
import functools
import inspect
import marshal
import os
import select
import signal
import subprocess
import sys
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Callable, NamedTuple

from .launcher import launch
from .tree_memory import TreeMemory

_PR_SET_CHILD_SUBREAPER = 36
_KEPT_BYTES = 2**20
# A smaller peak may be what the fork had of the launcher, whose size goes by the side's Python.
_LEAST_PEAK_BYTES = 8 * 2**20
_LAST_LINES, _LONGEST_LAST_WORDS = 3, 400


class ProcessFailed(Exception):
    """engine/assess.py knows it by its name, and shows only `how_it_ended`."""

    def __init__(self, how_it_ended: str) -> None:
        super().__init__(how_it_ended)


class Stream:
    """Its start, its end, and a checksum of all of it, so that its length costs no memory."""

    def __init__(self) -> None:
        self.start, self.end = bytearray(), bytearray()
        self._length = self._checksum = 0

    def add(self, data: bytes) -> None:
        self.start += data[: _KEPT_BYTES - len(self.start)]
        self.end += data
        del self.end[:-_KEPT_BYTES]
        self._length, self._checksum = self._length + len(data), zlib.crc32(data, self._checksum)

    def text(self) -> str:
        text = self.start.decode(errors="surrogateescape")
        if self._length > len(self.start):
            text += f"[{self._length:,} bytes in all, with the checksum {self._checksum:08x}]"
        return text

    def last_words(self) -> str:
        """In one line. Of a traceback, only the exception."""
        lines = self.end.decode(errors="replace").splitlines()
        if starts := [n for n, line in enumerate(lines) if line.startswith("Traceback (most")]:
            lines = [line for line in lines[starts[-1] + 1 :] if not line.startswith(" ")] or lines
        said = " | ".join([line.strip() for line in lines if line.strip()][-_LAST_LINES:])
        return f"...{said[-_LONGEST_LAST_WORDS:]}" if len(said) > _LONGEST_LAST_WORDS else said


class Run(NamedTuple):
    stdout: Stream
    stderr: Stream
    status: int
    """Its exit code, or minus a signal."""
    wall_s: float
    cpu_s: float
    """With that of its threads and its descendants."""
    main_thread_s: float
    queued_s: float
    """How long its main thread was ready to run while something else had the core."""
    peak_bytes: int
    left_running: bool
    """Some descendant outlived it, and was killed."""


@functools.cache
def as_program(function: Callable[[], Any], assigned_to: str = "") -> str:
    """Its source and a call of it, for another interpreter."""
    # Its annotations need the name, and importing `typing` would spare the timed code that cost.
    return f"Any = None\n{inspect.getsource(function)}\n{assigned_to}{function.__name__}()"


def run_once(words: Sequence[str], variables: Mapping[str, str], folder: str) -> Run:
    """Raises ProcessFailed unless it exits with 0. The coordinator ends one that hangs."""
    report, far_end = os.pipe()
    with open(report, "rb") as reports, _launcher(variables, folder, far_end) as launcher:
        assert launcher.stdin
        with launcher.stdin as job:
            job.write(marshal.dumps((list(words), dict(variables), far_end)))
        memory = TreeMemory(launcher.pid)
        stdout, stderr = _read_until(reports, [launcher.stdout, launcher.stderr], memory)
        said = reports.read()
    if not said:
        raise ProcessFailed(_ending(launcher.returncode, stderr.last_words()))
    run = Run(stdout, stderr, **marshal.loads(said))
    if run.status:
        raise ProcessFailed(_ending(run.status, stderr.last_words() or stdout.last_words()))
    return run._replace(peak_bytes=max(run.peak_bytes, memory.peak_bytes, _LEAST_PEAK_BYTES))


def _launcher(variables: Mapping[str, str], folder: str, report: int) -> subprocess.Popen[bytes]:
    prctl = getattr(ctypes.CDLL(None), "prctl", lambda *arguments: None)
    try:
        return subprocess.Popen(
            [sys.executable, "-ISc", as_program(launch)],
            env=variables,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[report],
            # A daemon then stays the launcher's descendant, and can be found.
            preexec_fn=lambda: prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
        )
    finally:
        os.close(report)


def _read_until(reports: Any, pipes: list[Any], memory: TreeMemory) -> list[Stream]:
    streams = {pipe.fileno(): Stream() for pipe in pipes}
    waiting = select.poll()
    for fd in (reports.fileno(), *streams):
        waiting.register(fd, select.POLLIN)
    while (ready := dict(waiting.poll(1000 * memory.sample_if_due()))).keys() != {reports.fileno()}:
        for fd in ready.keys() & streams.keys():
            if data := os.read(fd, 2**16):
                streams[fd].add(data)
            else:
                waiting.unregister(fd)
    return list(streams.values())


def _ending(status: int, last_words: str) -> str:
    names = {-number: number.name for number in signal.Signals}
    how = f"exited with code {status}"
    if status < 0:
        how = f"was ended by {names.get(status, 'a signal')}"
    return f"{how}: {last_words}" if last_words else how

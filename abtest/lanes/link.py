"""The coordinator's end of one process: its channel, its last words, and its life."""

import contextlib
import json
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

import psutil

from abtest.lanes.interface import Cancelled, WorkerFault
from abtest.system.lifeline import tie_group
from abtest.system.privacy import scrubbed

_TICK_S = 0.1
_KEPT_STDERR_BYTES = 8192
_LONGEST_LAST_WORDS = 300
_EXIT_WAIT_S = 10


class Died(Exception):
    """The process ended without answering."""


class Cancellation:
    """A flag that `poll` can wait on."""

    def __init__(self) -> None:
        self._read, self._write = socket.socketpair()
        self._read.setblocking(False)

    def fileno(self) -> int:
        return self._read.fileno()

    def set(self) -> None:
        self._write.send(b".")

    def clear(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._read.recv(1 << 10)

    def close(self) -> None:
        self._write.close()
        self._read.close()


class Link:
    """Make one, start a process group leader with `far_ends`, then call `attach`."""

    def __init__(self, cancellation: Cancellation) -> None:
        self._socket, far_socket = socket.socketpair()
        self._stderr, far_stderr = os.pipe()
        far_lifeline, self._lifeline = os.pipe()
        self.far_ends = [far_socket.detach(), far_stderr, far_lifeline]
        self.process: psutil.Process | None = None
        self._cancelled = cancellation.fileno()
        self._said = b""
        self._poll = select.poll()
        for fd in (self._socket.fileno(), self._stderr, self._cancelled):
            self._poll.register(fd, select.POLLIN)

    def attach(self, pid: int) -> None:
        self.process = psutil.Process(pid)
        tie_group(self.far_ends[2], pid)
        self._close_far_ends()

    def send(self, message: dict[str, Any], fds: Sequence[int] = ()) -> None:
        data = json.dumps(message).encode() + b"\n"
        # If it has died, `receive` will say so.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            sent = socket.send_fds(self._socket, [data], fds) if fds else 0
            if sent < len(data):
                self._socket.sendall(data[sent:])

    def receive(self, timeout: float, on_tick: Callable[[], None] = lambda: None) -> dict[str, Any]:
        start = last_tick = time.monotonic()
        data = b""
        while not data.endswith(b"\n"):
            ready = dict(self._poll.poll(1000 * _TICK_S))
            if self._cancelled in ready:
                raise Cancelled
            if self._stderr in ready:
                self._hear()
            if self._socket.fileno() in ready:
                data += self._read()
            elif (now := time.monotonic()) - last_tick >= _TICK_S:
                last_tick = now
                if self._has_ended():  # A child of its own may be holding the channel open.
                    raise Died
                if now - start > timeout:
                    raise WorkerFault("hung", f"hung: no answer in {timeout:g} s (see --timeout)")
                on_tick()
        try:
            return dict(json.loads(data))
        except (TypeError, ValueError) as error:
            raise WorkerFault("crashed", "it wrote to the worker's own channel") from error

    def has_answer(self) -> bool:
        """Whether `receive` has something to read, or would find that the process has died."""
        ready = dict(self._poll.poll(0))
        if self._cancelled in ready:
            raise Cancelled
        if self._stderr in ready:
            self._hear()
        return self._socket.fileno() in ready

    def await_cancellation(self, seconds: float) -> None:
        waiting = select.poll()
        waiting.register(self._cancelled, select.POLLIN)
        if waiting.poll(1000 * seconds):
            raise Cancelled

    def ignore_cancellation(self) -> None:
        """For a process whose answers are quick, and must be read for it to stay in step."""
        self._poll.unregister(self._cancelled)

    def signal(self, number: int) -> None:
        """To the whole group. Its id cannot be reused, because the leader is reaped only later."""
        if self.process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)

    def kill(self, strays: bool = True) -> None:
        """End the group, and with `strays` the descendants that left it. Wait until it is gone."""
        descendants = []
        if self.process and strays:
            with contextlib.suppress(psutil.Error):
                descendants = self.process.children(recursive=True)
        self.signal(signal.SIGKILL)
        for descendant in descendants:
            with contextlib.suppress(psutil.Error):
                descendant.kill()
        deadline = time.monotonic() + _EXIT_WAIT_S
        hang_up = select.poll()
        hang_up.register(self._socket, 0)
        # The kernel closes its channel only after freeing its memory.
        while not hang_up.poll(50) and not self._has_ended() and time.monotonic() < deadline:
            pass

    def last_words(self, secrets: Sequence[str]) -> str:
        """The line of its standard error that most likely says why it ended."""
        for _ in range(32):
            if self._stderr in dict(self._poll.poll(0)):
                self._hear()
        said = scrubbed(self._said.decode(errors="replace"), secrets)
        said = said.partition("Fatal Python error")[0]
        lines = [line.strip() for line in said.splitlines() if line.strip()]
        return lines[-1][:_LONGEST_LAST_WORDS] if lines else ""

    def close(self) -> None:
        self._close_far_ends()
        self._socket.close()
        os.close(self._stderr)
        os.close(self._lifeline)

    def _close_far_ends(self) -> None:
        while self.far_ends:
            os.close(self.far_ends.pop())

    def _read(self) -> bytes:
        with contextlib.suppress(ConnectionResetError):
            if chunk := self._socket.recv(1 << 18):
                return chunk
        raise Died

    def _hear(self) -> None:
        if chunk := os.read(self._stderr, 1 << 16):
            self._said = (self._said + chunk)[-_KEPT_STDERR_BYTES:]
        else:
            self._poll.unregister(self._stderr)

    def _has_ended(self) -> bool:
        try:
            return self.process is None or self.process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

"""The most memory that this process's descendants take while something runs.

The kernel's own figure for children is of no use here: it includes what a child shared with its
parent when it began, and it is the largest of any child ever, not their sum.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from . import system

_EVERY_S = 0.001
# Reading a large process's pages takes a while, and that time is taken from the work.
_PAUSE_IN_READS = 3


class DescendantsPeak:
    """A context that samples them from a thread. One that lives under a millisecond is missed."""

    def __init__(self) -> None:
        self.bytes = 0
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._sample_until_ended, daemon=True)
        self._before: dict[int, int] = {}

    def __enter__(self) -> DescendantsPeak:
        for pid in descendants(os.getpid()):  # Such as a pool's workers.
            system.reset_peak_memory(pid)
            self._before[pid] = _own_peak(pid)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._thread.join()
        self._sample()

    def _sample_until_ended(self) -> None:
        pause_s = _EVERY_S
        while not self._ended.wait(pause_s):
            began = time.thread_time()
            self._sample()
            pause_s = max(_EVERY_S, _PAUSE_IN_READS * (time.thread_time() - began))

    def _sample(self) -> None:
        living = descendants(os.getpid())
        total = sum(max(0, _own_peak(pid) - self._before.get(pid, 0)) for pid in living)
        self.bytes = max(self.bytes, total)


def descendants(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, system.read(f"/proc/{pid}/task/{thread}/children").split()):
                # Until it has started its program, a child of vfork shows its parent's memory.
                if system.read(f"/proc/{child}/statm") != system.read(f"/proc/{pid}/statm"):
                    yield child
                yield from descendants(child)


def _own_peak(pid: int) -> int:
    """The pages that it alone has written to, and those that it has given back since its peak."""
    status = system.read(f"/proc/{pid}/status")
    given_back = system.bytes_in(status, "VmHWM") - system.bytes_in(status, "VmRSS")
    own = system.bytes_in(system.read(f"/proc/{pid}/smaps_rollup"), "Private_Dirty")
    return own + max(0, given_back)

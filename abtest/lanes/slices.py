"""Alternate two workers inside their calls, by stopping and continuing them.

A turn cannot be shorter than a call, and a shared core changes its speed within a long one.
"""

import ctypes
import os
import platform
import struct
import sys
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from abtest.lanes.interface import Block
from abtest.lanes.worker_process import WorkerProcess

# Longer ones cancel less noise, and each costs two signals.
_SLICE_S = 0.0005
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_SCHED_ATTR = struct.Struct(
    "IIQiIQQQ"
)  # Size, policy, flags, nice, priority, runtime, and two more.
_SHORTEST_RUNTIME_NS = 100_000


def time_in_slices(
    workers: Mapping[str, WorkerProcess], loops: int, patience_s: float
) -> dict[str, Block]:
    """One block of each side, by its CPU time. Empty if that is not all the time that it took."""
    deadline = time.monotonic() + patience_s
    stops: Counter[str] = Counter()
    unfinished = deque(workers)
    with _waking_on_time():
        while unfinished and time.monotonic() < deadline:
            side = unfinished.popleft()
            if not workers[side].run_slice(loops, _SLICE_S):
                stops[side] += 1
                unfinished.append(side)
    blocks = {side: worker.await_sliced() for side, worker in workers.items()}
    timed = {}
    for side, block in blocks.items():
        if block and not unfinished and not workers[side].frozen:
            counts = dict(block.counts)
            # The kernel counts each stop as a sleep. Any further one was the statement's own.
            if round(counts.pop("sleeps", 0) * loops) <= stops[side]:
                timed[side] = replace(block, counts=counts)
    return timed if len(timed) == len(workers) else {}


@contextmanager
def _waking_on_time() -> Iterator[None]:
    """Linux lets a running task finish its own slice, unless the one that wakes has a shorter."""
    _ask_for_runtime(_SHORTEST_RUNTIME_NS)
    try:
        yield
    finally:
        _ask_for_runtime(0)  # The usual one, since new interpreters inherit it.


def _ask_for_runtime(nanoseconds: int) -> None:
    """For this thread. A kernel before 6.12 takes no notice."""
    call = _SCHED_SETATTR.get(platform.machine())
    if sys.platform == "linux" and call and os.sched_getscheduler(0) == os.SCHED_OTHER:
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        wanted = _SCHED_ATTR.pack(_SCHED_ATTR.size, os.SCHED_OTHER, 0, nice, 0, nanoseconds, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, wanted, 0)

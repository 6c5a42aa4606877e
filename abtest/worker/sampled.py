"""Make calls while a profiler in another process samples this one."""

from __future__ import annotations

import ctypes
import os
import sys
import sysconfig
import time
from typing import Any, Callable

_PR_SET_PTRACER = 0x59616D61
_PARTS = 100


def allow_sampling(coordinator: int) -> dict[str, Any]:
    """Returns what is needed to read its stacks."""
    # Under Yama, only a process's ancestors may trace it, and the profiler is none of them.
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(coordinator), 0, 0, 0)
    return {
        "pid": os.getpid(),
        "search_path": [os.path.abspath(folder) for folder in sys.path],
        "standard_library": sysconfig.get_path("stdlib"),
    }


def counted_calls(run: Callable[[int], Any], loops: int, most_s: float) -> None:
    """Only the samples that have this function on their stack count."""
    timely_calls(run, loops, most_s)


def timely_calls(run: Callable[[int], Any], loops: int, most_s: float) -> None:
    """A profiler that falls behind slows them a hundredfold, so the clock is read often."""
    end, parts = time.monotonic() + most_s, min(loops, _PARTS)
    for part in range(parts):
        run((loops + part) // parts)
        if time.monotonic() > end:
            break

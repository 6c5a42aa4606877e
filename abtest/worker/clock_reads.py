"""Count how often a call asks for the time. One that asks often may be waiting for the clock."""

from __future__ import annotations

import _lsprof  # cProfile's core, without the modules that it imports for printing.
import re
from typing import Callable

# A CPU clock stops with the process, so a wait by one of those is not cut short.
_READS_THE_WALL_CLOCK = re.compile(
    r"built-in method (time\.(time|perf_counter|monotonic|clock_gettime)(_ns)?|(utc)?now\b.*)>"
)


def during(call: Callable[[], float]) -> tuple[float, int]:
    """What `call` returns, and its reads. Only those from Python code are seen."""
    profiler = _lsprof.Profiler(subcalls=False)
    profiler.enable()
    try:
        returned = call()
    finally:
        profiler.disable()
    built_in = (entry for entry in profiler.getstats() if isinstance(entry.code, str))
    reads = (e.callcount for e in built_in if _READS_THE_WALL_CLOCK.search(str(e.code)))
    return returned, sum(reads)

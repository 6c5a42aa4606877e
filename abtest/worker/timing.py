"""Time a block of calls on the CPU."""

from __future__ import annotations

import time
from typing import Any, Callable

from . import system
from .program import Program

_BOOKKEEPING_S = 2e-4  # Far more than reading the counters takes, and far less than a time slice.


def spin(seconds: float, clock: Callable[[], float] = time.perf_counter) -> float:
    """Keep the core busy for at least `seconds`, and return how long that took."""
    start = now = clock()
    while now - start < seconds:
        now = clock()
    return now - start


class CpuClock:
    def __init__(self, slowdown: float) -> None:
        self._slowdown = slowdown
        self._running_s = 0.0
        """How long the latest block spent in the program, timed or not."""

    def time(self, program: Program, loops: int) -> dict[str, Any]:
        """Seconds a call, and the part of them for which other programs had the core."""
        if not program.restores:
            wall, waited = self._timed(program, loops)
            return {"wall": wall / loops, "waited": waited / loops}
        wall = 0.0
        for _ in range(loops):
            program.restore()
            wall += self._with_slowdown(program.run(1))
        return {"wall": wall / loops}

    def time_on_cpu(self, program: Program, loops: int) -> dict[str, Any]:
        """Seconds a call by this thread's CPU clock, which stands still while it is stopped."""
        rounds, calls = (loops, 1) if program.restores else (1, loops)
        program.prepare()
        used = 0.0
        for _ in range(rounds):
            program.restore()
            began = time.thread_time()
            program.run(calls)
            used += time.thread_time() - began
        return {"wall": (used + spin(used * self._slowdown, time.thread_time)) / loops}

    def lost_in_bookkeeping_s(self, elapsed_s: float) -> float:
        """How long others had the core while the latest block's clocks and counters were read.

        Reading a CPU clock makes the kernel see that a time slice is over, so on a busy core the
        waits gather just outside the timed calls. A plain loop would have had them inside.
        """
        outside_s = elapsed_s - self._running_s
        return outside_s if outside_s > _BOOKKEEPING_S else 0.0

    def _run(self, program: Program, loops: int) -> float:
        began = time.perf_counter()
        wall = self._with_slowdown(program.run(loops))
        self._running_s = time.perf_counter() - began
        return wall

    def usage(self) -> dict[str, Any]:
        return {}

    def _with_slowdown(self, seconds: float) -> float:
        return seconds + spin(seconds * self._slowdown) if self._slowdown else seconds

    def _timed(self, program: Program, loops: int) -> tuple[float, float]:
        if system.has_python_threads():
            return self._run(program, loops), 0.0
        used, queued = time.process_time(), system.queued_seconds()
        wall = self._run(program, loops)
        queued, used = system.queued_seconds() - queued, time.process_time() - used
        # Waiting behind its own threads or children is part of the statement's cost.
        waited = min(queued, wall - used)
        return wall, waited if waited > 0 and not system.has_had_children() else 0.0

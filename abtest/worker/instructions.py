"""Count the instructions that a statement takes, in a process that runs under Valgrind.

Equal code does not take equal counts: the allocators' paths and the collisions in CPython's caches
depend on what the process did before. Luck that can be removed is, before the count. The rest is
drawn from each parent's own seed, so that it shows as noise between probes and not as a difference
between the sides, and comes out the same in the next run.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import random
import resource
import time
from typing import Any

from . import allocator, callgrind, object_pools
from .descendants import descendants
from .program import Loop, Program

# About a second of counting.
_USUAL_INSTRUCTIONS = 2**25
# Work that only every few calls do must be in the count, if these many can be afforded.
_FEW_CALLS, _MOST_INSTRUCTIONS_FOR_FEW_CALLS = 16, 2**28
_MOST_CALLS = 2**14
# Each of these calls is dumped by itself, which takes milliseconds.
_MOST_RESTORED_CALLS = 32
# Sides whose calls differ more than this may count different numbers of them.
_SAME_CALLS_WITHIN = 4
# CPython specialises a function after eight calls, and its instructions over some dozens more.
_LEAST_WARM_UP_CALLS, _MOST_WARM_UP_CALLS = 8, 256
# A collection empties CPython's lists of spare objects.
_CALLS_TO_REFILL_SPARES = 2
_MOST_SKIPPED_VERSIONS, _MOST_SKIPPED_BLOCKS = 512, 32
# More than an idle helper process takes, such as multiprocessing's resource tracker.
_IDLE_CHILDREN_S = 0.002
_IN_CHILDREN = {"refusal": "the statement has child processes do work, which cannot be counted"}

_dumps = ""
_luck = random.Random()


def prepare_parent(dumps: str, seed: int) -> None:
    """Before its imports. Valgrind writes counts to the folder `dumps`."""
    global _dumps
    _dumps = dumps
    _luck.seed(seed)
    # A method's place in CPython's cache follows from its name's address and its class's version.
    object_pools.scatter(_luck)
    changing: Any = type("Changing", (), {})
    for number in range(_luck.randrange(_MOST_SKIPPED_VERSIONS)):
        changing.number = number
        hasattr(changing, "number")  # A class that has changed gets the next version when used.


def prepare_worker() -> None:
    """Before the setup, whose objects then lie in a heap with no past."""
    gc.collect()
    allocator.steady()
    object_pools.move_to_aligned_arenas()
    object_pools.plug_holes()
    # Many objects hash by their address, and a side must not always have the same collisions.
    object_pools.scatter(_luck, _MOST_SKIPPED_BLOCKS)
    allocator.plug_holes()


def count(program: Program, other_sides_calls: int | None) -> dict[str, Any]:
    """After the first call. Returns the instructions a call, or why there is no telling."""
    children = _Children()
    _warm_up(program, _LEAST_WARM_UP_CALLS)
    if children.have_ended_one():
        return _IN_CHILDREN
    counter, children = _Counter(program), _Children()
    instructions = counter.a_call(1)
    calls = _calls_to_count(instructions, other_sides_calls, program.restores)
    if calls > 1:
        _warm_up(program, min(calls, _MOST_WARM_UP_CALLS))
        children = _Children()
        instructions = counter.a_call(calls)
    if children.have_worked():
        return _IN_CHILDREN
    return {"instructions": instructions, "calls": calls}


def _warm_up(program: Program, calls: int) -> None:
    for _ in range(calls):
        program.restore()
        program.run(1)


def _settle_heap() -> None:
    """Collections then begin in the same phase, and walk only what the statement makes."""
    gc.collect()
    gc.freeze()
    gc.collect()  # How soon a full collection comes depends on how much outlived the last.
    object_pools.put_roomy_ones_first()
    allocator.plug_holes()


def _calls_to_count(a_call: float, other_sides: int | None, restores: bool) -> int:
    """A power of two, so that a small change in the count rarely changes it."""
    a_call = max(1.0, a_call)
    few = min(_FEW_CALLS, _MOST_INSTRUCTIONS_FOR_FEW_CALLS / a_call)
    most = _MOST_RESTORED_CALLS if restores else _MOST_CALLS
    affordable = min(most, max(1, few, _USUAL_INSTRUCTIONS / a_call))
    calls: int = 2 ** (int(affordable).bit_length() - 1)
    if other_sides and max(calls, other_sides) <= _SAME_CALLS_WITHIN * min(calls, other_sides):
        return other_sides
    return calls


class _Counter:
    def __init__(self, program: Program) -> None:
        self._program, self._dumped = program, 0
        self._loop, self._empty_loop = program.loop_and_empty_loop()
        for _ in range(_MOST_WARM_UP_CALLS):
            self._empty_loop((None,), time.perf_counter)

    def a_call(self, calls: int) -> float:
        """Less what the loop itself takes."""
        in_a_row = 1 if self._program.restores else calls
        blocks = calls // in_a_row
        total = 0
        _settle_heap()
        _warm_up(self._program, min(_CALLS_TO_REFILL_SPARES, calls - 1))
        callgrind.start()
        for _ in range(blocks):
            self._program.restore()
            total += self._counted(self._loop, in_a_row)
        total -= blocks * self._counted(self._empty_loop, in_a_row)
        callgrind.stop()
        return max(0, total) / calls

    def _counted(self, loop: Loop, calls: int) -> int:
        loop(itertools.repeat(None, calls), callgrind.clock())
        self._dumped += 1
        return callgrind.take_dump(_dumps, self._dumped)


class _Children:
    """What this process's descendants do from now on."""

    def __init__(self) -> None:
        self._ended, self._living = resource.getrusage(resource.RUSAGE_CHILDREN), _cpu_seconds()

    def have_ended_one(self) -> bool:
        return resource.getrusage(resource.RUSAGE_CHILDREN) != self._ended

    def have_worked(self) -> bool:
        used_s = sum(now - self._living.get(pid, 0.0) for pid, now in _cpu_seconds().items())
        return self.have_ended_one() or used_s > _IDLE_CHILDREN_S


def _cpu_seconds() -> dict[int, float]:
    seconds = {}
    for pid in descendants(os.getpid()):
        with contextlib.suppress(OSError):
            seconds[pid] = time.clock_gettime(~pid << 3 | 2)  # As `clock_getcpuclockid` gives it.
    return seconds

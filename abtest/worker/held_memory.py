"""How much memory this process holds, and whether it keeps more with each call."""

from __future__ import annotations

import gc
import os
import re
import sys
import time
from array import array
from typing import Any, Callable, NamedTuple

from . import allocator, system

# Resident memory moves by this much as the allocators rearrange what they have.
_RESIDENT_SLACK_BYTES = 2**19
# Each window ends at this multiple of the calls so far. A list or a dict that grows is enlarged
# at least once in each, or in each half of the calls.
_WINDOW_GROWTH = 1.25
_MOST_WINDOWS = 80
_FEWEST_CALLS, _MOST_CALLS = 8, 2**20
_SHORTEST_S = 0.15
# Growth below this, in bytes a call, has stopped. The interpreter's own caches make some.
_FLAT = 1.0
# So has growth that fell to this share of what it was.
_STOPPED_SHARE = 0.1
_FILLED_FROM_BYTES = 2**12
# Any heap may grow by one huge page, so a pool counts from this size, and in full from twice it.
_POOLED_FROM_BYTES = 2**21


class Held(NamedTuple):
    counted: int
    """In use by the count of Python's allocator, the C library's, torch's and CuPy's: exact."""
    resident: int
    """What the kernel and the GPU's driver see. It is coarse, but shows other allocators too."""


def held(on_device: Callable[[], Held], keeps_freed: bool) -> Held:
    """A heap that `keeps_freed` memory may grow with no leak, so only its count is used."""
    # A program that has switched the collector off does keep its cycles.
    if gc.isenabled():
        gc.collect()
    _empty_attribute_cache()
    allocator.fill_small_block_cache()
    device = on_device()
    counted = device.counted + _python_pools().in_use + allocator.bytes_in_use()
    left_out = allocator.resident_in_heap() if keeps_freed else 0
    return Held(counted, device.resident + system.anonymous_memory() - left_out)


def _empty_attribute_cache() -> None:
    """Python keeps the last 4,096 names that were looked up, which may take many calls to fill."""
    for name in ("_clear_internal_caches", "_clear_type_cache"):  # From 3.13, and before it.
        if hasattr(sys, name):
            getattr(sys, name)()
            return


def outside_usual_heaps() -> Held:
    """The fragments that a large first call leaves in those two are no part of a later call."""
    usual = allocator.resident_in_heap() + _python_pools().taken
    return Held(allocator.bytes_in_use(), system.anonymous_memory() - usual)


def pooled_bytes(before: Held, after: Held) -> int:
    """What an allocator took for earlier calls and keeps for later ones, which then seem free.

    jemalloc and mimalloc do so, and glibc for threads. Both are `outside_usual_heaps`.
    """
    pooled = after.resident - before.resident - 2 * max(0, after.counted - before.counted)
    return max(0, min(pooled, 2 * (pooled - _POOLED_FROM_BYTES)))


def kept_bytes(before: Held, after: Held) -> int:
    counted, resident = after.counted - before.counted, after.resident - before.resident
    # Fragments and headers make a counted leak somewhat larger to the kernel.
    is_uncounted = resident > _RESIDENT_SLACK_BYTES + 2 * max(0, counted)
    return resident if is_uncounted else max(0, counted)


class _Pools(NamedTuple):
    in_use: int
    taken: int


def _python_pools() -> _Pools:
    """Small objects come from Python's own pools. It tells their size only on standard error."""
    if not hasattr(sys, "_debugmallocstats"):
        return _Pools(0, 0)
    (reader, writer), stderr = os.pipe(), os.dup(2)
    os.set_blocking(writer, False)  # Nothing reads it meanwhile.
    try:
        os.dup2(writer, 2)
        sys._debugmallocstats()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(writer)
    with open(reader, "rb", buffering=0) as report:
        text = report.read(2**16)

    def number_after(label: bytes) -> int:
        found = re.search(label + rb"\s*=\s*([\d,]+)", text)
        return int(found[1].replace(b",", b"")) if found else 0

    return _Pools(number_after(b"bytes in allocated blocks"), number_after(b"bytes/arena"))


class _Readings:
    """Held memory after each window. Its room is made beforehand, or it would be a leak itself."""

    def __init__(self) -> None:
        self._calls, self._counted, self._resident = (
            array("q", [0] * _MOST_WINDOWS) for _ in "abc"
        )
        self.count = 0

    def add(self, calls: int, now: Held) -> None:
        index = self.count
        self._calls[index], self._counted[index], self._resident[index] = calls, *now
        self.count += 1

    @property
    def calls(self) -> int:
        return self._calls[self.count - 1]

    def kept_after(self, index: int) -> int:
        """By the highest levels, so that a cache which is emptied when full does not count."""

        def highest(count: int) -> Held:
            return Held(max(self._counted[:count]), max(self._resident[:count]))

        return kept_bytes(highest(index + 1), highest(self.count))

    def rate_in_last(self, share: float) -> float:
        """Bytes kept for each call, over at least that share of the calls."""
        earlier = (i for i in range(self.count - 1) if self._calls[i] <= (1 - share) * self.calls)
        index = max(earlier, default=0)
        return self.kept_after(index) / max(1, self.calls - self._calls[index])


def follow(
    run: Callable[[int], Any], read: Callable[[], Held], most_s: float, most_bytes: int
) -> dict[str, Any]:
    """Make calls until memory stops growing, or `most_s` or `most_bytes` is spent."""
    readings, began = _Readings(), time.monotonic()
    run(1)
    read()  # Its own first use takes memory.
    readings.add(0, read())
    while readings.count < _MOST_WINDOWS and readings.calls < _MOST_CALLS:
        loops = max(1, round(readings.calls * (_WINDOW_GROWTH - 1)))
        run(loops)
        readings.add(readings.calls + loops, read())
        elapsed_s = time.monotonic() - began
        has_seen_enough = elapsed_s > _SHORTEST_S and readings.calls >= _FEWEST_CALLS
        if has_seen_enough and readings.rate_in_last(0.5) < _FLAT:
            break
        if readings.calls >= _FEWEST_CALLS // 2 and elapsed_s > most_s:
            break
        if readings.kept_after(0) > most_bytes:
            break
    rate, latest = readings.rate_in_last(0.5), readings.rate_in_last(0.2)
    if latest < _STOPPED_SHARE * rate:
        rate = latest
    beyond_rate = readings.kept_after(0) - 2 * rate * readings.calls
    return {
        "bytes_a_call": round(rate, 1),
        "calls": readings.calls,
        "cache_filled": beyond_rate > _FILLED_FROM_BYTES,
    }

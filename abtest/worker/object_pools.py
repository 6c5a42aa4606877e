"""CPython's pools of small objects: scattered for timing, and put in a known state for counting.

Each size of object comes from the first pool of that size that has room. If that pool is nearly
full or empty, every temporary links and unlinks it, which adds to a statement's count. Which pool
is first depends on all that the process has done, down to the length of its environment's path.
"""

from __future__ import annotations

import array
import ctypes
import itertools
import mmap
import random

_SIZES = range(16, 513, 16)
_POOL_BYTES = 2**14  # Before Python 3.10 a quarter of it, which works as well.
_BATCH_BYTES = 3 * _POOL_BYTES
_PAGE = 4096
_MOST_PAGES_IN_NEW_POOLS = _BATCH_BYTES // _PAGE + 4
_MOST_BATCHES = 64
_ARENA_BYTES, _ALIGNED_ARENAS = 2**20, 64
_MOST_BLOCKS_IN_OLD_ARENAS = 2**16

_malloc = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)(("PyObject_Malloc", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_size_t)(("PyObject_Free", ctypes.pythonapi))
_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_size_t
_libc.mmap.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_size_t] * 2


def move_to_aligned_arenas() -> None:
    """Have later pools lie in arenas that begin at a multiple of their size.

    Any other arena straddles two entries of CPython's address map. A `free` takes four more
    instructions in one of them, which is 1.8% of a plain loop. Valgrind maps memory at the lowest
    address that fits, so it is left no gaps but aligned ones.
    """
    start = _reserve((2 * _ALIGNED_ARENAS + 2) * _ARENA_BYTES)
    while _reserve(_ARENA_BYTES) < start:
        pass
    first = start + _ARENA_BYTES - start % _ARENA_BYTES
    gaps = range(first, first + 2 * _ALIGNED_ARENAS * _ARENA_BYTES, 2 * _ARENA_BYTES)
    for gap in gaps:
        _libc.munmap(gap, _ARENA_BYTES)
    for _ in range(_MOST_BLOCKS_IN_OLD_ARENAS):
        if gaps.start <= _malloc(_SIZES[-1]) < gaps.stop:
            break


def _reserve(size: int) -> int:
    """Addresses, with no memory behind them."""
    return int(_libc.mmap(0, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0))


def plug_holes() -> None:
    """Fill the pools in use for good, so that later objects come from new ones."""
    for size in _SIZES:
        blocks = _fill(size)
        # The next pool then begins at its first block.
        while _malloc(size) // _POOL_BYTES == blocks[-1] // _POOL_BYTES:
            pass


def put_roomy_ones_first() -> None:
    """A full pool goes to the front when it gets room. One block keeps it from being given up."""
    for size in _SIZES:
        blocks, kept_in = _fill(size), set()
        for block in blocks:
            if block // _POOL_BYTES in kept_in:
                _free(block)
            kept_in.add(block // _POOL_BYTES)


def scatter(rng: random.Random, most_blocks: int = _POOL_BYTES) -> None:
    """Move the objects that are made next to other addresses."""
    for size in _SIZES:
        for _ in range(rng.randrange(min(most_blocks, 2 * _POOL_BYTES // size))):
            _malloc(size)


def _fill(size: int) -> array.array[int]:
    """Take blocks until they lie so close together that they must be from new pools."""
    blocks = array.array("Q")
    for _ in range(_MOST_BATCHES):
        batch = array.array("Q", map(_malloc, itertools.repeat(size, _BATCH_BYTES // size)))
        blocks += batch
        if len({block // _PAGE for block in batch}) <= _MOST_PAGES_IN_NEW_POOLS:
            break
    return blocks

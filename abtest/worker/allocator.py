"""glibc's allocator: steadied for quick turns, and left to its luck for a plain loop."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import mmap
import os
import random
from typing import Any

from . import system

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LEAST_MAPPED_POWER, _MOST_MAPPED_POWER = 17, 25
_STEADY_TRIM_BYTES = 2**28
_USERS_SETTINGS = ("MALLOC_MMAP_", "MALLOC_TRIM_", "MALLOC_TOP_PAD_")
_MOST_SCATTERED_BLOCKS = 64
_ROOM_AT_THE_TOP = 24 * 2**20
_PLUG_SIZES, _PLUGS_AT_ONCE = (2**16, 2**12, 2**8, 24), 64
_MADV_POPULATE_WRITE = 23
# glibc's cache for each thread holds this many freed blocks of each of these sizes.
_CACHED_SIZES, _CACHED_OF_EACH = range(24, 1033, 16), 7
# In /proc/self/stat, counted from the field after the program's name.
_HEAP_START_FIELD = 44
_MALLINFO_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


@functools.cache
def _libc() -> Any:
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    libc.free.argtypes = [ctypes.c_void_p]
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    libc.mincore.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p]
    libc.sbrk.restype, libc.sbrk.argtypes = ctypes.c_void_p, [ctypes.c_ssize_t]
    return libc


def _is_glibc() -> bool:
    return hasattr(_libc(), "gnu_get_libc_version")


def mapped_from() -> int:
    """The size from which blocks come straight from the kernel, or 0 if none do.

    glibc raises that limit as a process frees such blocks, so it depends on what the imports did.
    Asking raises it too.
    """
    if not _is_glibc():
        return 0
    libc = _libc()
    for power in range(_LEAST_MAPPED_POWER + 1, _MOST_MAPPED_POWER + 2):
        block = libc.malloc(2**power)
        # A mapped block is rounded up to a whole page.
        is_mapped = libc.malloc_usable_size(ctypes.c_void_p(block)) > 2**power + 1024
        libc.free(block)
        if is_mapped:
            return int(2**power)
    return 0


def steady() -> None:
    """Keep freed memory. Otherwise, by luck, one process faults in fresh pages on every call."""
    has_tunables = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")
    set_by_user = has_tunables or any(name.startswith(_USERS_SETTINGS) for name in os.environ)
    if _is_glibc() and not set_by_user:
        _libc().mallopt(_M_MMAP_THRESHOLD, 2**_MOST_MAPPED_POWER)
        _libc().mallopt(_M_TRIM_THRESHOLD, _STEADY_TRIM_BYTES)


def scatter(rng: random.Random) -> None:
    """Give the heap other holes."""
    libc = _libc()
    count = rng.randrange(_MOST_SCATTERED_BLOCKS)
    blocks = [libc.malloc(round(2 ** rng.uniform(4, 14))) for _ in range(count)]
    for block in rng.sample(blocks, count // 2):
        libc.free(block)


@functools.cache
def _mallinfo() -> Any:
    """Before glibc 2.33 its fields have 32 bits, which suffices for a heap of under 4 GiB."""
    is_wide = hasattr(_libc(), "mallinfo2")
    field_type = ctypes.c_size_t if is_wide else ctypes.c_uint

    class Info(ctypes.Structure):
        _fields_ = tuple((name, field_type) for name in _MALLINFO_FIELDS.split())

    function = _libc().mallinfo2 if is_wide else _libc().mallinfo
    function.restype = Info
    return function


def bytes_in_use() -> int:
    """What `malloc` has handed out and not had back, in its heaps and in mappings of their own."""
    if not _is_glibc():
        return 0
    info = _mallinfo()()
    return int(info.uordblks + info.hblkhd)


def plug_holes() -> None:
    """Use up every free block for good, so that what comes next does not depend on the past."""
    if not _is_glibc():
        return
    libc = _libc()
    libc.free(libc.malloc(_ROOM_AT_THE_TOP))
    for size in _PLUG_SIZES:
        before = math.inf
        while (left := _bytes_in_holes()) < before:
            before = left
            for _ in range(_PLUGS_AT_ONCE):
                libc.malloc(size)
    for size in _CACHED_SIZES:
        for _ in range(_CACHED_OF_EACH):
            libc.malloc(size)
    # `memcpy` and vectorised loops take other paths at other alignments.
    libc.malloc(2 * mmap.PAGESIZE - libc.malloc(mmap.PAGESIZE) % mmap.PAGESIZE)


def _bytes_in_holes() -> int:
    info = _mallinfo()()
    return int(info.fordblks - info.keepcost)


def fill_small_block_cache() -> None:
    """Cached blocks count as in use, so only two readings with the cache full can be compared."""
    libc = _libc()
    for size in _CACHED_SIZES:
        for block in [libc.malloc(size) for _ in range(_CACHED_OF_EACH)]:
            libc.free(block)


def resident_in_heap() -> int:
    """The bytes of glibc's main heap that are in memory."""
    fields = system.read("/proc/self/stat").rpartition(b")")[2].split()
    if not _is_glibc() or len(fields) <= _HEAP_START_FIELD:
        return 0
    start = int(fields[_HEAP_START_FIELD])
    pages = (_libc().sbrk(0) - start) // mmap.PAGESIZE if start else 0
    is_resident = ctypes.create_string_buffer(pages)
    _libc().mincore(start, pages * mmap.PAGESIZE, is_resident)
    return is_resident.raw.count(1) * mmap.PAGESIZE


def give_back_free_memory() -> None:
    """Or a call could reuse pages that are already counted."""
    if _is_glibc():
        _libc().malloc_trim(0)


def fault_in(address: int, size: int) -> None:
    """All at once, which is a third quicker than page by page, and gives the same pages."""
    past_start = address % mmap.PAGESIZE
    if size >= 2**_LEAST_MAPPED_POWER and _is_glibc():
        _libc().madvise(address - past_start, size + past_start, _MADV_POPULATE_WRITE)


def unshare_pages() -> None:
    """Copy now what a fork shares with its parent. A kernel before 5.14 leaves them shared."""
    with contextlib.suppress(OSError), open("/proc/self/smaps") as smaps:
        start = end = 0
        for words in map(str.split, smaps.readlines()):
            if "-" in words[0]:
                start, end = (int(address, 16) for address in words[0].split("-"))
                is_private = words[1] == "rw-p"
            # A range that is mostly untouched is a reserve, which would take real memory.
            elif words[0] == "Rss:" and is_private and 2 * 1024 * int(words[1]) > end - start:
                _libc().madvise(start, end - start, _MADV_POPULATE_WRITE)

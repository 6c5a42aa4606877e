"""Drive Callgrind from inside the process that it runs. lanes/valgrind.py starts it."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import struct
from typing import Any, Callable

# From valgrind.h and callgrind.h, which promise never to change them.
_DUMP, _ZERO, _START, _STOP = 0x43540000, 0x43540001, 0x43540004, 0x43540005

# A function that hands its argument to Valgrind, as the macros in valgrind.h do: four rotations
# that cancel out, and then an instruction that does nothing. The measured side has no compiler.
_CLIENT_REQUEST = {
    # mov rax, rdi; rol rdi by 3, 13, 61 and 51; xchg rbx, rbx; ret
    "x86_64": bytes.fromhex("4889f8 48c1c703 48c1c70d 48c1c73d 48c1c733 4887db c3"),
    # mov x4, x0; ror x12 by 3, 13, 51 and 61; orr x10, x10, x10; ret
    "aarch64": struct.pack(
        "<7I", 0xAA0003E4, 0x93CC0D8C, 0x93CC358C, 0x93CCCD8C, 0x93CCF58C, 0xAA0A014A, 0xD65F03C0
    ),
}
_Arguments = ctypes.c_size_t * 6
_TOTALS = b"\ntotals:"
_TAIL_BYTES = 64


@functools.cache
def _page_of_code() -> mmap.mmap:
    machine = os.uname().machine
    if machine not in _CLIENT_REQUEST:
        raise NotImplementedError(f"instructions are counted on x86_64 and aarch64, not {machine}")
    access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, access)
    page.write(_CLIENT_REQUEST[machine])
    return page


@functools.cache
def _client_request() -> Any:
    """It keeps the GIL, so no other thread gets a turn that the statement did not give it."""
    address = ctypes.addressof(ctypes.c_char.from_buffer(_page_of_code()))
    return ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)(address)


def start() -> None:
    """From here on, everything is about ten times slower again."""
    _client_request()(_Arguments(_START))


def stop() -> None:
    _client_request()(_Arguments(_STOP))


def clock() -> Callable[[], float]:
    """For a timed loop: its first reading zeroes the counts of all threads, its second dumps them.

    No Python code runs in it, so it adds the same few instructions to every loop.
    """
    return map(_client_request(), [_Arguments(_ZERO), _Arguments(_DUMP)]).__next__


def take_dump(folder: str, number: int) -> int:
    """The instructions in one of this process's dumps, which are numbered from 1."""
    path = f"{folder}/{os.getpid()}.{number}"
    with open(path, "rb", buffering=0) as dump:
        dump.seek(-_TAIL_BYTES, os.SEEK_END)
        tail = dump.read(_TAIL_BYTES)
    os.unlink(path)
    return int(tail.rpartition(_TOTALS)[2])

"""What Linux says about this process. Elsewhere, everything reads as zero.

Most of these calls let go of the GIL. Between the blocks of a plain loop, that would give a busy
Python thread its turn while no clock runs, so look at `has_python_threads` first.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import os
import resource
import signal
import sys


def _write(path: str, value: str) -> None:
    with contextlib.suppress(OSError), open(path, "w") as file:
        file.write(value)


def read(path: str) -> bytes:
    try:
        fd = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return os.read(fd, 8192)
    except OSError:  # The process that it tells of has ended.
        return b""
    finally:
        os.close(fd)


def volunteer_for_oom_killer() -> None:
    _write("/proc/self/oom_score_adj", "1000")


def bytes_in(table: bytes, name: str) -> int:
    """From one of the kernel's tables of `name: N kB`."""
    fields = table.partition(f"\n{name}:".encode())[2].split(None, 1)
    return int(fields[0]) * 1024 if fields else 0


def peak_memory() -> int:
    return bytes_in(read("/proc/self/status"), "VmHWM")


def anonymous_memory() -> int:
    """What is resident or swapped out, but for files, which the kernel can drop and read again."""
    status = read("/proc/self/status")
    return sum(bytes_in(status, name) for name in ("RssAnon", "RssShmem", "VmSwap"))


def lifetime_peak_memory() -> int:
    """Coarser than `peak_memory`, but it keeps the GIL."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def reset_peak_memory(process: int | str = "self") -> int:
    """Start a new high-water mark, and return its starting level."""
    _write(f"/proc/{process}/clear_refs", "5")
    return bytes_in(read(f"/proc/{process}/status"), "VmHWM")


@functools.cache
def _schedstat() -> int | None:
    try:
        return os.open("/proc/self/schedstat", os.O_RDONLY)
    except OSError:
        return None


def queued_seconds() -> float:
    """How long this thread has been ready to run while something else had the core."""
    fd = _schedstat()
    return 0.0 if fd is None else int(os.pread(fd, 128, 0).split()[1]) * 1e-9


def threads() -> int:
    try:
        return os.stat("/proc/self/task").st_nlink - 2
    except OSError:
        return 1


def thread_names() -> list[bytes]:
    try:
        tasks = os.listdir("/proc/self/task")
    except OSError:
        return []
    return [read(f"/proc/self/task/{task}/comm").strip() for task in tasks]


def has_python_threads() -> bool:
    return _thread._count() > 0


def has_timer() -> bool:
    timers = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)
    return any(signal.getitimer(timer)[0] for timer in timers)


def has_had_children() -> bool:
    """Whether this process has a child, or has waited for one."""
    if not hasattr(os, "waitid") or resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss:
        return True
    return has_children()


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (AttributeError, ChildProcessError):
        return False
    return True


def has_company() -> bool:
    """Whether threads, children or a timer of its own might run while this thread waits."""
    return threads() > 1 or has_had_children() or has_timer()

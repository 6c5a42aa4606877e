"""Make a process group die with this process, however this one ends."""

import contextlib
import fcntl
import os
import signal


def tie_group(read_end: int, group: int) -> None:
    """The kernel kills `group` when the pipe's write end closes, as it does even on kill -9.

    The group must have inherited `read_end`, and only this process may hold the write end.
    """
    with contextlib.suppress(OSError):
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -group)
        if hasattr(fcntl, "F_SETSIG"):
            fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)

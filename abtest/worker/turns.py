"""Take turns with the other side's worker, without waking the coordinator in between."""

from __future__ import annotations

import contextlib
import socket
import struct
from collections.abc import Iterator

# After this the coordinator takes over, since it alone can tell a stall from a hang or a leak.
_PATIENCE = struct.pack("ll", 0, 250_000)  # Seconds and microseconds.


def turns(fd: int, count: int, leads: bool) -> Iterator[None]:
    """Yields while this side has the turn. Ends early if the other side stops or is slow."""
    with socket.socket(fileno=fd) as baton, contextlib.suppress(OSError):
        baton.setblocking(True)
        baton.set_inheritable(False)
        baton.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _PATIENCE)
        if not leads:
            baton.send(b".")
        for _ in range(count):
            if not baton.recv(1):
                return
            yield
            baton.send(b".", getattr(socket, "MSG_NOSIGNAL", 0))
        if leads:
            baton.recv(1)  # Its answer would wake the coordinator during the other's last block.

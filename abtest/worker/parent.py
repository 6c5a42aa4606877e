"""The parent process: imports the slow modules once, then forks a worker on request."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import sys
import traceback
import warnings
from typing import Any, NoReturn

from . import child, collector, system
from .channel import PROTOCOL, Channel
from .helpers import origin


def serve(fd: int) -> NoReturn:
    channel = Channel(fd)
    faulthandler.enable()
    collector.postpone()
    while True:
        request, fds = channel.receive()
        if request["op"] == "hello":
            origin.remember(request["paths"], request["added"])
            sys.path.extend(request["paths"])
            if request["dumps"]:
                instructions = importlib.import_module(f"{__package__}.instructions")
                instructions.prepare_parent(request["dumps"])
            channel.send({"protocol": PROTOCOL})
        elif request["op"] == "preload":
            channel.send({"ok": _preload(request["module"])})
        elif request["op"] == "fork":
            channel.send({"pid": _fork(channel, fds, request["variables"], request["plain"])})
        elif request["op"] == "reap":
            channel.send({"status": os.waitstatus_to_exitcode(os.waitpid(request["pid"], 0)[1])})


def _preload(module: str) -> bool:
    """Import `module`. False means that this process is no longer fit to fork from."""
    try:
        importlib.import_module(module)
        if "numpy" in sys.modules:
            importlib.import_module("numpy.random")  # Every case seeds it, and it loads lazily.
    except BaseException:
        return False
    if system.threads() > 1:
        # OpenBLAS stops its pool when the process forks; threads that survive a fork are a danger.
        pid = _quiet_fork()
        if pid == 0:
            os._exit(0)
        os.waitpid(pid, 0)
    # A fork would lack these, and they would go on running here, beside the workers.
    return system.threads() == 1 and not system.has_children() and not system.has_timer()


def _quiet_fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def _fork(
    parent_channel: Channel, fds: list[int], variables: dict[str, Any], plain: dict[str, Any] | None
) -> int:
    if plain and not plain["frozen"]:
        collector.catch_up()
    pid = _quiet_fork()
    if pid:
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)  # Both do it, so the group exists whichever runs first.
        for fd in fds:
            os.close(fd)
        return pid
    try:
        os.setpgid(0, 0)
        parent_channel.close()
        channel, stderr, _lifeline = fds
        os.dup2(stderr, 2)
        os.close(stderr)
        os.environ.update(variables)
        child.serve(Channel(channel), plain)
    except BaseException:
        traceback.print_exc()
    os._exit(1)

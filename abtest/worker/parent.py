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

# pyarrow starts it, and so does whatever imports pyarrow, as pandas and transformers may. It only
# hands freed pages back, and in a fork jemalloc does that without it.
_JEMALLOC_THREAD = b"jemalloc_bg_thd"


def serve(fd: int) -> NoReturn:
    faulthandler.enable()
    collector.postpone()
    _answer_requests(Channel(fd))


def _answer_requests(channel: Channel) -> NoReturn:
    while True:
        request, fds = channel.receive()
        if request["op"] == "hello":
            origin.remember(request["paths"], request["added"])
            sys.path.extend(request["paths"])
            if request["counting"]:
                instructions = importlib.import_module(f"{__package__}.instructions")
                instructions.prepare_parent(**request["counting"])
            channel.send({"protocol": PROTOCOL})
        elif request["op"] == "preload":
            channel.send({"ok": _preload(request["module"])})
        elif request["op"] == "collect":
            _collect_and_go_on(channel, request["files"], request["import_mode"])
            channel.send({"ok": False})
        elif request["op"] == "fork":
            channel.send({"pid": _fork(channel, fds, request["variables"], request["plain"])})
        elif request["op"] == "reap":
            channel.send({"status": os.waitstatus_to_exitcode(os.waitpid(request["pid"], 0)[1])})


def _preload(wanted: str) -> bool:
    """Import `module` or `module:a,b`. False means that this process is no longer fit to fork."""
    module, _, names = wanted.partition(":")
    try:
        importlib.import_module(module)
        if names:
            exec(f"from {module} import {names}", {})
        if "numpy" in sys.modules:
            importlib.import_module("numpy.random")  # Every case seeds it, and it loads lazily.
    except BaseException:
        return False
    return _is_fit_to_fork()


def _collect_and_go_on(channel: Channel, files: list[str], import_mode: str) -> None:
    """Answer all further requests from inside a pytest session. Returns if there can be none."""

    def go_on() -> None:
        faulthandler.enable()  # pytest points it at a copy of stderr, which is not a worker's.
        channel.send({"ok": _is_fit_to_fork()})
        _answer_requests(channel)

    with contextlib.suppress(ImportError):  # The cases will say that pytest is missing.
        helper = importlib.import_module(f"{__package__}.helpers.pytest_benchmark")
        helper.share_session(files, import_mode, go_on)


def _is_fit_to_fork() -> bool:
    if system.threads() > 1:
        # OpenBLAS stops its pool when the process forks; threads that survive a fork are a danger.
        pid = _quiet_fork()
        if pid == 0:
            os._exit(0)
        os.waitpid(pid, 0)
    needed_threads = system.threads() - system.thread_names().count(_JEMALLOC_THREAD)
    # A fork would lack these, and they would go on running here, beside the workers.
    return needed_threads == 1 and not system.has_children() and not system.has_timer()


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

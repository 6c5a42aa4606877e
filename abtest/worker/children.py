"""Notice a child process that fails, even if the caller ignores its status.

The functions that collect a status are wrapped while the watch is entered. An audit hook could not
be removed again, and blocking SIGCHLD would be inherited by the children.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any, Callable

from .patches import Patches

_WAITS = ("wait", "waitpid", "wait3", "wait4")
_KILLS = ("kill", "killpg")
_ORIGINALS = {name: getattr(os, name) for name in (*_WAITS, *_KILLS, "system")}
_SIGPIPE = 13


class ChildWatch:
    """`modules` may hold such a function under its own name, as after `from os import system`."""

    def __init__(self, modules: list[Any]) -> None:
        self.saw_a_child = False
        self.failure = ""
        """How the first child that failed has ended."""
        self._modules = [os, *modules]
        self._patches = Patches()
        self._programs: dict[int, str] = {}
        self._signalled: set[int] = set()

    def __enter__(self) -> None:
        for module in self._modules:
            for name, original in _ORIGINALS.items():
                if vars(module).get(name) is original:
                    self._patches.set(module, name, self._wrapper(name))
        if popen := getattr(sys.modules.get("subprocess"), "Popen", None):
            self._patches.after(popen, "_execute_child", self._popen_started)
            self._patches.after(popen, "_handle_exitstatus", self._popen_ended)
        if multiprocessing := sys.modules.get("multiprocessing.process"):
            # A fork server's children are not ours to wait for.
            self._patches.after(multiprocessing.BaseProcess, "join", self._process_joined)

    def __exit__(self, *error: object) -> None:
        self._patches.undo()
        for pid in list(self._programs):
            self._look_without_reaping(pid)

    def has_abandoned_one(self) -> bool:
        """Whether one still runs whose `Popen` was dropped. One that is kept may be a server."""
        dropped = getattr(sys.modules.get("subprocess"), "_active", None) or ()
        return any(child.pid in self._programs for child in dropped)

    def _wrapper(self, name: str) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if name in _KILLS and args[1] != 0:  # Signal 0 only asks whether it is there.
                self._signalled.add(abs(args[0]))
            result = _ORIGINALS[name](*args, **kwargs)
            if name == "system":
                self._ended(0, _exit_code(result), _program(args[0] if args else kwargs["command"]))
            elif name in _WAITS and result[0]:
                self._ended(result[0], _exit_code(result[1]))
            return result

        return wrapper

    def _ended(self, pid: int, code: int, program: str = "") -> None:
        self.saw_a_child = True
        program = self._programs.pop(pid, program)
        # Pools end their workers with a signal, and so does a pipe's reader its writer.
        if code not in (0, -_SIGPIPE) and pid not in self._signalled and not self.failure:
            who = f"`{program}`" if program else "a child process"
            how = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
            self.failure = f"{who} {how}"

    def _popen_started(self, child: Any) -> None:
        self.saw_a_child = True
        self._programs[child.pid] = _program(child.args)

    def _popen_ended(self, child: Any) -> None:
        if child.pid in self._programs:
            self._ended(child.pid, child.returncode)

    def _process_joined(self, process: Any) -> None:
        if process.exitcode is not None:
            self._ended(process.pid, process.exitcode)

    def _look_without_reaping(self, pid: int) -> None:
        """For a child whose output was read, but that nobody has waited for."""
        with contextlib.suppress(OSError):
            if info := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                exited = info.si_code == os.CLD_EXITED
                self._ended(pid, info.si_status if exited else -info.si_status)


def _exit_code(status: int) -> int:
    """Negative for a signal, and 0 for a child that has only stopped."""
    if os.WIFSIGNALED(status):
        return -os.WTERMSIG(status)
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 0


def _program(command: Any) -> str:
    """Its base name alone: arguments and variables may hold secrets."""
    if isinstance(command, (list, tuple)) and command:
        command = command[0]
    if not isinstance(command, (str, bytes, os.PathLike)):
        return ""
    text = os.fsdecode(command)
    if os.path.isfile(text):
        return os.path.basename(text)
    simple = re.fullmatch(r"\s*([\w./+-]+)(\s[^;&|\n]*)?", text)
    return os.path.basename(simple[1]) if simple else "sh"

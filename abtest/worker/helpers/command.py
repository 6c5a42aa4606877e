"""A shell command, run as it would be in this side's activated environment."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import os
import pkgutil
import re
import shlex
import shutil
from collections.abc import Sequence

from .one_run import Run, run_once
from .origin import origin
from .process import Process, Timed
from .process_variables import is_this_python, shell_variables

_NAMES_ITS_PYTHON = re.compile(rb"#!\s*(/\S*/python[\d.]*)\s")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\`$]|\\.)*"|\\.""")
_JOINS_COMMANDS = re.compile(r"[;|()`\n]|(?<![<>])&(?!>)")
_PLAIN_START = re.compile(r"((?:\w+=[\w./:,-]* +)*)([\w./+-]+)(?: |$)")


class Command(Process):
    def __init__(self, command: str) -> None:
        self._variables = shell_variables()
        script = _in_the_shells_place(command, self._variables["PATH"])
        self._words = [shutil.which("bash") or "/bin/sh", "-c", script]
        super().__init__(command)
        # Either would have both sides run the same code, which would then seem unchanged.
        words = _from_first_program(command)
        if words and (other := _other_python(words[0], self._variables["PATH"])):
            self.notes["other_python"] = other
        elif words and _is_python(words[0]) and (hiding := _hiding_modules(words[1:])):
            self.notes["hidden_package"] = ", ".join(hiding)

    def _measured(self) -> tuple[Run, Timed]:
        run = run_once(self._words, self._variables, origin().folder)
        waited_s = min(run.queued_s, run.wall_s - run.main_thread_s)
        return run, Timed(run.wall_s, max(0.0, waited_s))


def _in_the_shells_place(command: str, search_path: str) -> str:
    """With `exec` before a lone program.

    Given a redirection, bash would make it a child, whose waits for the core cannot be read.
    """
    start = _PLAIN_START.match(command)
    if not start or _JOINS_COMMANDS.search(_QUOTED.sub("", command)):
        return command
    if start[2] == "time" or not _program_path(start[2], search_path):  # The shell's own words.
        return command
    return f"{start[1]}exec {command[start.end(1) :]}"


def _program_path(program: str, search_path: str) -> str:
    in_folder = os.path.join(origin().folder, program) if os.sep in program else program
    return shutil.which(in_folder, path=search_path) or ""


def _from_first_program(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError:  # The shell knows more kinds of quoting.
        return []
    return list(itertools.dropwhile(re.compile(r"\w+=").match, words))


def _is_python(program: str) -> bool:
    return bool(re.fullmatch(r"python[\d.]*", os.path.basename(program)))


def _other_python(program: str, search_path: str) -> str:
    """Its interpreter, if that is another environment's.

    A tool that this side lacks is still found further along PATH.
    """
    python = _program_path(program, search_path)
    if python and not _is_python(python):
        named = None
        with contextlib.suppress(OSError), open(python, "rb") as file:
            named = _NAMES_ITS_PYTHON.match(file.readline(1024))
        python = os.fsdecode(named[1]) if named else ""
    return python if python and not is_this_python(python) else ""


def _hiding_modules(arguments: Sequence[str]) -> list[str]:
    """Python looks first in a script's folder, or with -c or -m in the working one."""
    for word in arguments:
        if word in ("-P", "-I"):
            break
        if word in ("-c", "-m") or word.endswith(".py"):
            folder = os.path.dirname(word) or os.curdir
            names = (m.name for m in pkgutil.iter_modules([os.path.join(origin().folder, folder)]))
            return [os.path.join(folder, n) for n in names if _is_installed_apart(n, folder)]
    return []


def _is_installed_apart(name: str, folder: str) -> bool:
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and spec.has_location:
            home = os.path.dirname(os.path.realpath(spec.origin))
            home = os.path.dirname(home) if spec.submodule_search_locations else home
            shared = [os.path.join(origin().folder, folder), *origin().paths]
            return home not in map(os.path.realpath, shared)
    return False

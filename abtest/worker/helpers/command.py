"""A shell command, run as it would be in this side's activated environment."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil

from .one_run import Run, run_once
from .origin import origin
from .process import Process, Timed
from .process_variables import is_this_python, shell_variables

_NAMES_ITS_PYTHON = re.compile(rb"#!\s*(/\S*/python[\d.]*)\s")


class Command(Process):
    def __init__(self, command: str) -> None:
        self._variables = shell_variables()
        self._words = [shutil.which("bash") or "/bin/sh", "-c", command]
        super().__init__(command)
        if other := _other_python(command, self._variables["PATH"]):
            self.notes["other_python"] = other

    def _measured(self) -> tuple[Run, Timed]:
        run = run_once(self._words, self._variables, origin().folder)
        return run, Timed(run.wall_s, min(run.queued_s, run.wall_s - run.main_thread_s))


def _other_python(command: str, search_path: str) -> str:
    """The interpreter of its first program, if that is another environment's.

    A tool that this side lacks is still found further along PATH, and would seem unchanged.
    """
    with contextlib.suppress(ValueError, OSError, StopIteration):
        name = next(word for word in shlex.split(command) if not re.match(r"\w+=", word))
        in_folder = os.path.join(origin().folder, name) if os.sep in name else name
        python = shutil.which(in_folder, path=search_path) or ""
        if not re.fullmatch(r"python[\d.]*", os.path.basename(python)):
            with open(python, "rb") as file:
                named = _NAMES_ITS_PYTHON.match(file.readline(1024))
            python = os.fsdecode(named[1]) if named else ""
        if python and not is_this_python(python):
            return python
    return ""

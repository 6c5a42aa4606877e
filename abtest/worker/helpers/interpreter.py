"""Python code in a new interpreter, timed from inside so that start-up does not water it down."""

from __future__ import annotations

import marshal
import sys
import tempfile
from collections.abc import Mapping
from typing import Any, Callable

from .new_interpreter import import_stopwatch, run_job, stopwatch
from .once import scratch_folder
from .one_run import ProcessFailed, Run, as_program, run_once
from .origin import origin
from .process import Process, Timed
from .process_variables import side_variables

_IMPORT = """\
import sys
if {module!r} in sys.modules:
    sys.exit("{module} is imported as Python starts, so time --command 'python -c pass' instead")
clock()
__import__({module!r})
clock()
"""


class Interpreter(Process):
    def __init__(
        self, code: str, folder: str, variables: Mapping[str, str] | None = None, calls: int = 1
    ) -> None:
        """`code` calls `clock()` before and after the `calls` that are timed."""
        self._code, self._folder, self._calls = code, folder, calls
        self._variables = {**side_variables(), **(variables or {})}
        self._scratch = scratch_folder()
        super().__init__(code)

    def _measured(self) -> tuple[Run, Timed]:
        run, readings = self._run_with(stopwatch)
        wall_s = readings["wall_s"]
        waited_s = max(0.0, min(readings["queued_s"], wall_s - readings["cpu_s"]))
        return run, Timed(wall_s / self._calls, waited_s / self._calls)

    def import_times(self) -> dict[str, float]:
        _, readings = self._run_with(import_stopwatch)
        return {chain: seconds / self._calls for chain, seconds in readings.items()}

    def _run_with(self, watch: Callable[[], Any]) -> tuple[Run, dict[str, float]]:
        code = as_program(watch, "clock, readings = ") + "\n" + self._code
        with tempfile.NamedTemporaryFile(dir=self._scratch, buffering=0) as file:
            file.write(marshal.dumps((code, origin().paths)))
            words = [sys.executable, "-c", as_program(run_job), file.name]
            run = run_once(words, self._variables, self._folder)
            file.seek(0)
            readings = marshal.loads(file.read())
        if not isinstance(readings, dict):
            raise ProcessFailed("the interpreter exited before the code had finished")
        return run, readings


def cold_import(module: str) -> Interpreter:
    return Interpreter(_IMPORT.format(module=module), origin().folder)

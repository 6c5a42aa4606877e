"""Python code in a new interpreter, timed from inside so that start-up does not water it down."""

from __future__ import annotations

import marshal
import re
import sys
import tempfile
from collections.abc import Mapping

from .once import scratch_folder
from .one_run import ProcessFailed, Run, as_program, run_once
from .origin import origin
from .process import Process, Timed
from .process_variables import side_variables

_CLOCK_STARTS = "import time: the clock starts"
_IMPORT_TIME = re.compile(r"^import time: +(\d+) \| +\d+ \| ( *)(\S+)$", re.MULTILINE)


def _run_timed_code() -> None:
    """Only its own source is sent there. It imports nothing that the code might have had to."""
    import marshal
    import posix
    import sys
    import time

    path = sys.argv.pop()
    with open(path, "rb") as file:
        code, paths, announcement = marshal.load(file)
    # As for a statement, the working folder must not hide what is installed.
    sys.path[:] = [*filter(None, sys.path), *paths]
    readings: list[float] = []

    def spent() -> list[float]:
        try:
            with open("/proc/self/schedstat", "rb") as file:
                return [time.thread_time(), int(file.read().split()[1]) * 1e-9]
        except OSError:
            return [0.0, 0.0]

    def clock() -> float:
        if readings:
            readings.extend([time.perf_counter(), *spent()])
        else:
            posix.write(2, announcement)
            before = spent()
            readings.extend([time.perf_counter(), *before])
        return readings[-3]

    exec(code, {"__name__": "__main__", "clock": clock})
    with open(path, "wb") as answer:
        marshal.dump(readings, answer)
    # Taking a large library apart is slow, and a thread that it has started may never end.
    __import__("atexit")._run_exitfuncs()
    posix._exit(0)


class Interpreter(Process):
    def __init__(
        self, code: str, folder: str, variables: Mapping[str, str] | None = None, calls: int = 1
    ) -> None:
        """`code` calls `clock()` before and after the `calls` that are timed."""
        self._code, self._folder, self._calls = code, folder, calls
        self._variables = {**side_variables(), **(variables or {})}
        super().__init__(code)

    def _measured(self) -> tuple[Run, Timed]:
        run, readings = self._run(self._code, [])
        wall_s, cpu_s, queued_s = (readings[n + 3] - readings[n] for n in range(3))
        waited_s = max(0.0, min(queued_s, wall_s - cpu_s))
        return run, Timed(wall_s / self._calls, waited_s / self._calls)

    def _run(self, code: str, flags: list[str]) -> tuple[Run, list[float]]:
        announcement = f"{_CLOCK_STARTS}\n".encode() if flags else b""
        with tempfile.NamedTemporaryFile(dir=scratch_folder(), buffering=0) as file:
            file.write(marshal.dumps((code, origin().paths, announcement)))
            words = [sys.executable, *flags, "-c", as_program(_run_timed_code), file.name]
            run = run_once(words, self._variables, self._folder)
            file.seek(0)
            readings = marshal.loads(file.read())
        if not isinstance(readings, list):
            raise ProcessFailed("the interpreter exited before the code had finished")
        return run, readings

    def import_times(self) -> dict[str, float]:
        """Each module's own seconds, by the chain of imports that led to it: "app app.io json"."""
        # A collection would be booked to whichever module it happened to fall in.
        run, _ = self._run(f"import gc; gc.disable()\n{self._code}", ["-X", "importtime"])
        said = run.stderr.end.decode(errors="replace").rpartition(_CLOCK_STARTS)[2]
        times: dict[str, float] = {}
        chain: list[str] = []
        for microseconds, indent, module in reversed(_IMPORT_TIME.findall(said)):
            chain[len(indent) // 2 :] = [module]
            times[" ".join(chain)] = times.get(" ".join(chain), 0.0) + int(microseconds) * 1e-6
        return times


_IMPORT = """\
import sys
if {module!r} in sys.modules:
    sys.exit("{module} is imported as Python starts, so time --command 'python -c pass' instead")
clock()
import {module}
clock()
"""


def cold_import(module: str) -> Interpreter:
    return Interpreter(_IMPORT.format(module=module), origin().folder)

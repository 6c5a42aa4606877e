"""What runs in a timed interpreter. Only a function's own source is sent there.

They import only what Python has loaded as it starts, so that the timed code pays for all the rest.
"""

from __future__ import annotations

from typing import Any


def run_job() -> None:
    """The file that is its argument holds the job, and is then given the job's `readings`."""
    import marshal
    import posix
    import sys

    path = sys.argv.pop()
    with open(path, "rb") as job:
        code, paths = marshal.load(job)
    # As for a statement, the working folder must not hide what is installed.
    sys.path[:] = [*filter(None, sys.path), *paths]
    names: dict[str, Any] = {"__name__": "__main__"}
    exec(code, names)
    with open(path, "wb") as answer:
        marshal.dump(names["readings"], answer)
    # Taking a large library apart is slow, and a thread that it has started may never end.
    __import__("atexit")._run_exitfuncs()
    posix._exit(0)


def stopwatch() -> Any:
    """A clock to call twice, and the "wall_s", "cpu_s" and "queued_s" between the calls."""
    import time

    readings: dict[str, float] = {}

    def spent() -> dict[str, float]:
        try:
            with open("/proc/self/schedstat", "rb") as file:
                return {"cpu_s": time.thread_time(), "queued_s": int(file.read().split()[1]) * 1e-9}
        except OSError:
            return {"cpu_s": 0.0, "queued_s": 0.0}

    def clock() -> float:
        if readings:
            for name, now in {"wall_s": time.perf_counter(), **spent()}.items():
                readings[name] = now - readings[name]
        else:
            readings.update(spent(), wall_s=time.perf_counter())
        return 0.0

    return clock, readings


def import_stopwatch() -> Any:
    """The same, but with each module's own seconds by the chain of imports that led to it.

    `-X importtime` would count waits for the core, and does not see `importlib.import_module`.
    """
    import _thread
    import gc
    import posix
    import sys
    import time

    machinery: Any = sys.modules["_frozen_importlib"]
    find_and_load, main_thread = machinery._find_and_load, _thread.get_ident()
    readings: dict[str, float] = {}
    chain: list[str] = []
    marks = [0.0]
    try:
        schedstat = posix.open("/proc/self/schedstat", posix.O_RDONLY | posix.O_CLOEXEC)
    except OSError:
        schedstat = 0

    def queued_s() -> float:
        return int(posix.pread(schedstat, 128, 0).split()[1]) * 1e-9 if schedstat else 0.0

    def book_time() -> None:
        before, now, after = queued_s(), time.perf_counter(), queued_s()
        while before != after:  # It lost the core between the readings.
            before, now, after = after, time.perf_counter(), queued_s()
        marks.append(now - after)
        if key := " ".join(chain):
            readings[key] = readings.get(key, 0.0) + marks[-1] - marks[-2]

    def timed(name: str, importer: Any) -> Any:
        if name in sys.modules or _thread.get_ident() != main_thread:
            return find_and_load(name, importer)
        book_time()
        chain.append(name)
        try:
            return find_and_load(name, importer)
        finally:
            book_time()
            chain.pop()

    def clock() -> float:
        gc.disable()  # A collection would be booked to whichever module it happened to fall in.
        machinery._find_and_load = find_and_load if machinery._find_and_load is timed else timed
        return 0.0

    return clock, readings

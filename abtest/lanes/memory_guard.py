"""End a worker that takes the run over its memory, before the kernel picks a victim."""

import contextlib
import threading
from pathlib import Path

import psutil

from abtest.lanes.cgroup import read_or_empty
from abtest.lanes.interface import WorkerFault


class MemoryGuard:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._baselines: dict[psutil.Process, int] = {}
        self._lock = threading.Lock()

    def add(self, process: psutil.Process) -> None:
        with self._lock:
            self._baselines[process] = _resident(process)

    def remove(self, process: psutil.Process) -> None:
        with self._lock:
            self._baselines.pop(process, None)

    def check(self, process: psutil.Process) -> None:
        """Raises WorkerFault if the run is over its limit, and `process` has a share in that."""
        with self._lock:
            growth = {worker: _growth(worker, start) for worker, start in self._baselines.items()}
        total = sum(growth.values())
        if total <= self.limit:
            return
        grew_at_least_the_mean = growth[process] * len(growth) >= total
        if grew_at_least_the_mean:
            limit = f"{self.limit / 2**20:,.0f} MiB"
            raise WorkerFault("memory", f"out of memory: it took the run past its {limit}")


def _growth(process: psutil.Process, start: int) -> int:
    """With its descendants'. A fork begins as large as the worker did, in pages that they share."""
    total = max(0, _resident(process) - start)
    children = read_or_empty(Path(f"/proc/{process.pid}/task/{process.pid}/children"))
    for child in children.split():
        with contextlib.suppress(psutil.Error):
            total += _growth(psutil.Process(int(child)), max(start, _resident(process)))
    return total


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0

"""What every case that is a whole process has. Its setup names one `abtest_process`."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from .once import made_once
from .one_run import Run

# Threads and children that take less of the time cannot have kept it waiting for long.
_ALONE_WITHIN = 0.02


class Timed(NamedTuple):
    seconds: float
    waited_s: float
    """The part of them for which something else had the core."""


class Process:
    def __init__(self, key: str) -> None:
        """The first of each `key` on a side runs once, to compile its bytecode and fill caches."""
        self.latest = Timed(0.0, 0.0)
        self.is_alone = True
        """It has no busy threads or children, so what it waited for was other programs."""
        self.notes: dict[str, str] = {}
        self._cpu_s: list[float] = []
        self._peak_bytes: list[int] = []
        made_once(f"first run of {key}", self._run_first, for_both_sides=False)

    def _run_first(self, marker: str) -> None:
        self._measured()
        open(marker, "w").close()

    def _measured(self) -> tuple[Run, Timed]:
        raise NotImplementedError

    def run(self) -> str:
        """Returns its standard output."""
        run, self.latest = self._measured()
        self._cpu_s.append(run.cpu_s)
        self._peak_bytes.append(run.peak_bytes)
        self.is_alone &= run.cpu_s - run.main_thread_s < _ALONE_WITHIN * run.wall_s
        if run.left_running:
            self.notes["unfinished"] = "a process that it leaves running, which is then killed"
        return run.stdout.text()

    def cpu_time(self) -> float:
        return statistics.median(self._cpu_s)

    def peak_memory(self) -> int:
        """The largest, since a sample of several processes can only fall short."""
        return max(self._peak_bytes)

    def import_times(self) -> dict[str, float]:
        """Each module's own seconds in a further run, by its chain: "app app.io json"."""
        return {}

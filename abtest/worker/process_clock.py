"""The clock of a case that is a whole process. See helpers/process.py."""

from __future__ import annotations

from typing import Any

from .program import Program
from .timing import CpuClock


class ProcessClock(CpuClock):
    """The process has timed itself. What the worker spends on starting it is left out."""

    _process: Any = None

    def time(self, program: Program, loops: int) -> dict[str, Any]:
        self._process = program.names["abtest_process"]
        wall = waited = 0.0
        for _ in range(loops):
            program.run(1)
            wall += self._with_slowdown(self._process.latest.seconds)
            waited += self._process.latest.waited_s
        return {"wall": wall / loops, "waited": waited / loops}

    def lost_in_bookkeeping_s(self, elapsed_s: float) -> float:
        return 0.0

    def usage(self) -> dict[str, Any]:
        return {"peak_bytes": self._process.peak_memory()} if self._process else {}

    def observations(self) -> dict[str, Any]:
        """These stand in for the worker's own, which are about its launching and not the case."""
        has_company = bool(self._process) and not self._process.is_alone
        return {
            "counts": {"keeps_its_waits": int(has_company)},
            "notes": self._process.notes if self._process else {},
        }

"""Take one side's part of a probe: read a case's metrics in a process that does nothing else."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from abtest.engine.constants import CALLS_WEIGHED, STEADY_CALLS
from abtest.engine.job import Probing
from abtest.engine.visit import first_call_excess_s, load_case
from abtest.lanes.interface import Block, Growth, Worker, WorkerFault
from abtest.model.case import Case
from abtest.model.metrics import FIRST_CALL, LEAK, PEAK_MEMORY
from abtest.model.records import Fault


@dataclass
class Probed:
    values: dict[str, float] = field(default_factory=dict)
    faults: dict[str, Fault] = field(default_factory=dict)
    """By metric."""
    case_fault: Fault | None = None
    """Its setup or its first call failed."""
    call_s: float = 0.0
    growth: Growth | None = None


class Prober:
    def __init__(self, worker: Worker, case: Case, side: str, probing: Probing) -> None:
        self._worker, self._case, self._side, self._probing = worker, case, side, probing
        self._probed = Probed()
        self._first = Block(0.0)
        self._compile_s: float | None = None

    def run(self) -> Probed:
        probed, metrics = self._probed, self._probing.metrics
        # In this order, so that the many calls of the last cannot sway the others.
        readers: dict[str, Callable[[], float]] = {
            FIRST_CALL.name: self._first_call,
            PEAK_MEMORY.name: self._peak_memory,
            LEAK.name: self._leak,
        }
        built_in = {metric.name for metric in metrics if not metric.code}
        has_begun = False
        try:
            self._begin()
            has_begun = True
            for name, read in readers.items():
                if name in built_in:
                    probed.values[name] = read()
        except WorkerFault as error:
            probed.case_fault = None if has_begun else error.fault
            unread = (metric.name for metric in metrics if metric.name not in probed.values)
            probed.faults = dict.fromkeys(unread, error.fault) | probed.faults
        return probed

    def _begin(self) -> None:
        """The user's own numbers are the first call's, so that each side has done the same."""
        self._compile_s = load_case(self._worker, self._case, self._side, watch_inputs=False)
        if any(metric.name == PEAK_MEMORY.name for metric in self._probing.metrics):
            self._worker.mark_pools()
        codes = {metric.name: metric.code for metric in self._probing.metrics if metric.code}
        own = self._worker.own_metrics(codes)
        self._first, self._probed.values = own.block, dict(own.values)
        self._probed.faults = dict(own.faults)

    def _first_call(self) -> float:
        blocks = [self._worker.time(1) for _ in range(STEADY_CALLS)]
        self._probed.call_s = min(block.wall - block.waited for block in blocks)
        return first_call_excess_s(self._first, self._compile_s, self._probed.call_s)

    def _peak_memory(self) -> float:
        return statistics.median(self._worker.call_peak().total_bytes for _ in range(CALLS_WEIGHED))

    def _leak(self) -> float:
        self._probed.growth = growth = self._worker.follow_memory(self._probing.leak_s)
        return growth.bytes_a_call

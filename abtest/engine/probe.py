"""Take one side's part of a probe: read a case's metrics in a process that does nothing else."""

import contextlib
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from abtest.engine.constants import CALLS_WEIGHED, LONGER_TO_CATCH_UP, STEADY_CALLS
from abtest.engine.job import Probing
from abtest.engine.visit import first_call_excess_s, load_case
from abtest.lanes.interface import Block, Growth, Worker, WorkerFault
from abtest.model.case import Case
from abtest.model.metrics import FIRST_CALL, INSTRUCTIONS, LEAK, PEAK_MEMORY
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
    counted_calls: int | None = None


class Prober:
    def __init__(
        self, worker: Worker, case: Case, side: str, probing: Probing, other: Probed | None
    ) -> None:
        """`other` is the other side's part, if that came first."""
        self._other = other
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
            INSTRUCTIONS.name: self._instructions,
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
            fault = error.fault
            if self._probing.process.under_valgrind:
                fault = _under_valgrind(fault)
            probed.case_fault = None if has_begun else fault
            unread = (metric.name for metric in metrics if metric.name not in probed.values)
            probed.faults = dict.fromkeys(unread, fault) | probed.faults
        # Its fixtures must be torn down. If that fails, the readings stand: timed visits report it.
        with contextlib.suppress(WorkerFault):
            self._worker.unload()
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

    def _instructions(self) -> float:
        count = self._worker.count_instructions(self._other.counted_calls if self._other else None)
        self._probed.counted_calls = count.calls
        return count.instructions


def to_catch_up(probing: Probing, own: Growth | None, other: Growth | None) -> Probing | None:
    """A longer probe for a side that still grew, if it made fewer calls than filled the other's.

    Both may have the same cache, and the slower side would then seem to leak.
    """
    if not own or not other or not other.cache_filled or own.calls >= other.calls:
        return None
    if own.bytes_a_call < LEAK.floor or other.bytes_a_call >= LEAK.floor:
        return None
    return replace(
        probing, leak_s=probing.leak_s * min(other.calls / own.calls, LONGER_TO_CATCH_UP)
    )


def _under_valgrind(fault: Fault) -> Fault:
    """Say so where Valgrind may be the cause, since the user's own program would run."""
    if fault.kind not in ("crashed", "hung", "memory") or fault.error:
        return fault
    reason = f"under Valgrind, {fault.reason}"
    if "SIGILL" in reason:
        reason += "; Valgrind cannot run AVX-512, which a build with -march=native may use"
    return replace(fault, reason=reason)

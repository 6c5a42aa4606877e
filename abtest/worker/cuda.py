"""Time a block of calls on a GPU, by the wall clock and by the device's own."""

from __future__ import annotations

import functools
import sys
import time
from typing import Any, Callable

from .program import Program
from .timing import spin

# Queued behind the blocker, more calls than this could fill the driver's launch queue.
_MOST_QUEUED_CALLS = 12


@functools.cache
def start_cuda() -> float:
    """Create the context, and return how many cycles of `torch.cuda._sleep` make a second."""
    import torch

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    cycles = 2_000_000
    _streams()
    for _ in range(2):
        start.record()
        torch.cuda._sleep(cycles)
        end.record()
        end.synchronize()
    return float(cycles / (start.elapsed_time(end) * 1e-3))


@functools.cache
def _flush_buffer() -> Any:
    import torch

    size = getattr(torch.cuda.get_device_properties(0), "L2_cache_size", 128 * 2**20)
    return torch.empty(2 * size, dtype=torch.int8, device="cuda")


@functools.cache
def _streams() -> list[Any]:
    """Two that use different hardware queues. By luck, one process's queue can be 4% slower."""
    import torch

    return [torch.cuda.Stream() for _ in range(5)][::4]


class CudaClock:
    def __init__(self, slowdown: float, cold: bool, graph: bool) -> None:
        import torch

        self._cuda = torch.cuda
        self._cycles_per_s = start_cuda()
        self._slowdown = slowdown
        self._cold, self._flush = cold, _flush_buffer()
        self._wants_graph = graph
        self._graph: Any = None
        self._launch_s = 0.0
        self._queued_calls = _MOST_QUEUED_CALLS
        self._synchronises = False
        self._peak_bytes = 0
        self._cuda.reset_peak_memory_stats()
        self._baseline_bytes = self._cuda.memory_allocated()

    def forget_setup(self) -> None:
        """Freshly written inputs sit in L2 in a way that favours whichever side loaded last."""
        self._flush.zero_()
        self._cuda.synchronize()

    def forget_check(self) -> None:
        """Its memory is not the case's."""
        self._cuda.reset_peak_memory_stats()
        self.forget_setup()

    def call_peak(self, program: Program) -> int:
        self._cuda.reset_peak_memory_stats()
        before = self._cuda.memory_allocated()
        program.run(1)
        return int(self._cuda.max_memory_allocated() - before)

    def time(self, program: Program, loops: int) -> dict[str, Any]:
        """Seconds a call, from the first launch until the GPU has finished."""
        if self._wants_graph and self._graph is None:
            self._capture(program)
        # The other side had the GPU last: pay for the switch before the clock starts.
        self._cuda._sleep(1)
        rounds, calls = (loops, 1) if self._one_by_one(program) else (1, loops)
        wall = sum(self._wall(program, calls) for _ in range(rounds))
        if self._slowdown:
            wall += spin(wall * self._slowdown)
        return {"wall": wall / loops}

    def time_device(self, program: Program, loops: int) -> dict[str, Any]:
        """Seconds a call by CUDA events, on the quicker of two streams."""
        self._peak_bytes = self._peak_bytes or self._cuda.max_memory_allocated()
        times = []
        for stream in _streams():
            self._cuda.synchronize()
            with self._cuda.stream(stream):
                self._reset(program)
                self._launch(program, 1)  # Each stream has its own memory pool to fill.
                times.append(self._queued(program, loops))
        return {"seconds": min(times), "synchronises": self._synchronises}

    def _queued(self, program: Program, loops: int) -> float:
        """Time calls that were all queued behind a blocker, so that the GPU never waits for one."""
        for margin in (1.5, 3, 10):
            calls = min(loops, self._queued_calls)
            rounds, each = (calls, 1) if self._one_by_one(program) else (1, calls)
            timed = [self._behind_blocker(program, each, margin) for _ in range(rounds)]
            if self._synchronises or all(held for _, held in timed):
                break
            # The same count on both sides matters, so it drops only if waiting longer did not help.
            self._queued_calls = 1 if margin == 3 else self._queued_calls
        else:
            self._synchronises = True
        return sum(seconds for seconds, _ in timed) / calls

    def _one_by_one(self, program: Program) -> bool:
        return program.restores or self._cold

    def usage(self) -> dict[str, Any]:
        peak = self._peak_bytes or self._cuda.max_memory_allocated()
        return {"peak_device_bytes": peak - self._baseline_bytes}

    @staticmethod
    def release(peak_device_bytes: int) -> None:
        """Hand a large cache back, since the other side's allocator cannot reach it."""
        cuda = sys.modules["torch"].cuda if peak_device_bytes else None
        if cuda and cuda.memory_reserved() > cuda.get_device_properties(0).total_memory // 16:
            cuda.empty_cache()

    def _capture(self, program: Program) -> None:
        stream = self._cuda.Stream()
        stream.wait_stream(self._cuda.current_stream())
        with self._cuda.stream(stream):
            # Libraries make their handles on first use, which a capture does not allow.
            program.restore()
            program.run(1)
            program.restore()
            self._cuda.synchronize()
            graph = self._cuda.CUDAGraph()
            graph.capture_begin()
            program.run(1)
            graph.capture_end()
        self._graph = graph

    def _launch(self, program: Program, calls: int) -> None:
        if self._graph is None:
            program.run(calls)
            return
        replay: Callable[[], None] = self._graph.replay
        for _ in range(calls):
            replay()

    def _reset(self, program: Program) -> None:
        program.restore()
        if self._cold:
            self._flush.zero_()

    def _wall(self, program: Program, calls: int) -> float:
        self._reset(program)
        self._cuda.synchronize()
        start = time.perf_counter()
        self._launch(program, calls)
        self._launch_s = (time.perf_counter() - start) / calls
        self._cuda.synchronize()
        return time.perf_counter() - start

    def _behind_blocker(self, program: Program, calls: int, margin: float) -> tuple[float, bool]:
        start, end = (self._cuda.Event(enable_timing=True) for _ in range(2))
        self._reset(program)
        if not self._synchronises:
            self._cuda._sleep(int((self._launch_s * calls + 2e-4) * margin * self._cycles_per_s))
        start.record()
        self._launch(program, calls)
        end.record()
        held = not start.query()
        end.synchronize()
        return start.elapsed_time(end) * 1e-3, held

"""Time a block of calls on a GPU, by the wall clock and by the device's own."""

from __future__ import annotations

import collections
import functools
import statistics
import sys
import time
from typing import Any

from . import cuda_torch
from .cuda_driver import DEFAULT_STREAM, Gpu
from .cuda_events import EventTimer, Reading
from .cuda_threads import OtherThreads
from .held_memory import Held
from .program import Program
from .timing import spin

# Queued behind the blocker, more calls than this could fill the driver's launch queue.
_MOST_QUEUED_CALLS = 12
# By luck, one hardware queue can be 4% slower than another. A wider gap has some other cause.
_QUEUE_LUCK = 1.08
# How far two measures of the same GPU work may differ, and what a wait costs by itself.
_SAME_WORK_WITHIN = 1.25
_WAIT_OVERHEAD_S = 5e-5
_RECENT_BLOCKS = 5
# One call's reading is rough, so a capture is refused only if several agree.
_CAPTURE_CHECKS = 3
_CAPTURE_SLACK_S = 2e-6

_ESCAPES_CAPTURE = "--cudagraph cannot capture work that is launched outside torch's current stream"


@functools.cache
def start_cuda() -> Gpu:
    """Create the context."""
    gpu = Gpu()
    cuda_torch.start()
    return gpu


@functools.cache
def _other_threads() -> OtherThreads:
    """Shared by the cases, so that a thread that never rests is waited for only once."""
    return OtherThreads()


def _cupy_bytes() -> int:
    cupy = sys.modules.get("cupy")
    return int(cupy.get_default_memory_pool().used_bytes()) if cupy else 0


class CudaClock:
    def __init__(self, slowdown: float, cold: bool, graph: bool) -> None:
        self._gpu = start_cuda()
        self._threads = _other_threads()
        self._slowdown = slowdown
        self._cold = cold
        self._wants_graph = graph
        self._graph: Any = None
        self._launch_s = 0.0
        self._waits_s: collections.deque[float] = collections.deque(maxlen=_RECENT_BLOCKS)
        """For each call of a block, how long the GPU went on after the last launch."""
        self._queued_calls = _MOST_QUEUED_CALLS
        self._synchronises = False
        self._peak_bytes = 0
        cuda_torch.reset_peak()
        self._baseline_bytes = cuda_torch.allocated_bytes()

    def forget_setup(self) -> None:
        """Freshly written inputs sit in L2 in a way that favours whichever side loaded last."""
        self._threads.wait_until_idle()
        self._gpu.synchronize()
        self._gpu.flush_cache(DEFAULT_STREAM)
        self._gpu.synchronize()

    def forget_check(self) -> None:
        """Its memory is not the case's."""
        cuda_torch.reset_peak()
        self.forget_setup()

    def call_peak(self, program: Program) -> int:
        cuda_torch.reset_peak()
        before = cuda_torch.allocated_bytes()
        program.run(1)
        self._threads.wait_until_idle()
        return cuda_torch.peak_bytes() - before

    def held(self, is_alone: bool) -> Held:
        """The driver's count is for the whole GPU, so it is of no use beside the other side."""
        self._threads.wait_until_idle()
        self._gpu.synchronize()
        by_driver = self._gpu.used_bytes() - cuda_torch.idle_bytes() if is_alone else 0
        return Held(cuda_torch.allocated_bytes() + _cupy_bytes(), by_driver)

    def time(self, program: Program, loops: int) -> dict[str, Any]:
        """Seconds a call, from the first launch until the GPU has finished."""
        if self._wants_graph and self._graph is None:
            self._capture(program)
        # The other side had the GPU last: pay for the switch before the clock starts.
        self._gpu.spin(DEFAULT_STREAM, 0)
        rounds, calls = (loops, 1) if self._one_by_one(program) else (1, loops)
        wall = sum(self._wall(program, calls) for _ in range(rounds))
        if self._slowdown:
            wall += spin(wall * self._slowdown)
        return {"wall": wall / loops}

    def time_device(self, program: Program, loops: int) -> dict[str, Any]:
        """Seconds a call by CUDA events. `blind` says that they missed some of its work."""
        self._peak_bytes = self._peak_bytes or cuda_torch.peak_bytes()
        if self._gpu.in_other_context() or self._threads.gave_up:
            # The wall clock's time stands in, so that no reader meets a zero.
            return {"seconds": self._wall(program, 1), "synchronises": False, "blind": True}
        stream = cuda_torch.current_stream()
        reading = self._queued(program, loops, stream)
        seconds = reading.seconds
        blind = not reading.saw_work or self._waited_longer_than(seconds)
        if not blind and stream == DEFAULT_STREAM and cuda_torch.in_use():
            on_spare_s = self._queued(program, loops, self._gpu.spare_stream).seconds
            if on_spare_s < seconds < on_spare_s * _QUEUE_LUCK:
                seconds = on_spare_s
        return {"seconds": seconds, "synchronises": self._synchronises, "blind": blind}

    def usage(self) -> dict[str, Any]:
        peak = self._peak_bytes or cuda_torch.peak_bytes()
        return {"peak_device_bytes": peak - self._baseline_bytes}

    @staticmethod
    def release(peak_device_bytes: int) -> None:
        """Hand a large cache back, since the other side's allocator cannot reach it."""
        if peak_device_bytes:
            cuda_torch.release_large_cache()

    def _one_by_one(self, program: Program) -> bool:
        return program.restores or self._cold

    def _launch(self, program: Program, calls: int) -> None:
        if self._graph is None:
            program.run(calls)
            return
        replay = self._graph.replay
        for _ in range(calls):
            replay()

    def _reset(self, program: Program) -> None:
        program.restore()
        if self._cold:
            self._gpu.flush_cache(cuda_torch.current_stream())
        self._gpu.synchronize()

    def _wall(self, program: Program, calls: int) -> float:
        self._reset(program)
        self._threads.mark()
        start = time.perf_counter()
        self._launch(program, calls)
        launched = time.perf_counter()
        self._gpu.synchronize()
        finished = time.perf_counter()
        # Asked with the clock stopped, so that a thread that only sleeps costs nothing.
        if self._threads.have_stirred():
            self._threads.wait_until_idle()
            launched = time.perf_counter()
            self._gpu.synchronize()
            finished = time.perf_counter()
        self._launch_s = (launched - start) / calls
        self._waits_s.append((finished - launched - _WAIT_OVERHEAD_S) / calls)
        return finished - start

    def _waited_longer_than(self, device_s: float) -> bool:
        """Whether the wall clock has waited for more GPU work than the events account for."""
        return statistics.median_low(self._waits_s or [0.0]) > device_s * _SAME_WORK_WITHIN

    def _queued(self, program: Program, loops: int, stream: int) -> Reading:
        """One call's share of calls that were all queued before the GPU began on them."""
        with cuda_torch.launching_on(stream):
            # Each stream has a memory pool to fill, and libraries make their handles on first use.
            self._reset(program)
            self._launch_all(program, 1)
            timer = EventTimer(self._gpu, stream)
            for margin in (1.5, 3, 10):
                calls = min(loops, self._queued_calls)
                rounds, per_round = (calls, 1) if self._one_by_one(program) else (1, calls)
                readings = [self._read(timer, program, per_round, margin) for _ in range(rounds)]
                if self._synchronises or all(reading.held for reading in readings):
                    break
                # The same count on both sides matters, so it drops only if waiting did not help.
                if margin == 3:
                    self._queued_calls = 1
            else:
                self._synchronises = True
        return Reading(
            seconds=sum(reading.seconds for reading in readings) / calls,
            own_stream_s=sum(reading.own_stream_s for reading in readings) / calls,
            held=not self._synchronises,
            saw_work=any(reading.saw_work for reading in readings),
        )

    def _read(self, timer: EventTimer, program: Program, calls: int, margin: float) -> Reading:
        self._reset(program)
        blocker_s = 0 if self._synchronises else (self._launch_s * calls + 2e-4) * margin
        return timer.read(lambda: self._launch_all(program, calls), blocker_s)

    def _launch_all(self, program: Program, calls: int) -> None:
        self._launch(program, calls)
        self._threads.wait_until_idle()

    def _capture(self, program: Program) -> None:
        stream = cuda_torch.stream_for_capture()
        if self._escapes(program, stream):
            raise RuntimeError(_ESCAPES_CAPTURE)
        with cuda_torch.launching_on(stream):
            self._reset(program)
            self._graph = cuda_torch.capture(program)
        # What was learnt of plain calls does not hold for replays.
        self._synchronises, self._queued_calls = False, _MOST_QUEUED_CALLS
        self._waits_s.clear()

    def _escapes(self, program: Program, stream: int) -> bool:
        """Whether a capture on `stream` would leave work out, which a replay then never runs."""
        for _ in range(2):  # The second tells how long launching takes.
            self._wall(program, 1)
        for _ in range(_CAPTURE_CHECKS):
            whole = self._queued(program, 1, cuda_torch.current_stream())
            followed = self._queued(program, 1, stream)
            if whole.seconds < followed.own_stream_s * _QUEUE_LUCK + _CAPTURE_SLACK_S:
                return False
        return True

"""A worker: holds one case at a time, and times blocks of calls on request."""

from __future__ import annotations

import contextlib
import gc
import traceback
from typing import Any, NoReturn

from . import describe, system
from .channel import Channel
from .cuda import CudaClock, start_cuda
from .mutation import InputWatch
from .program import Program
from .timing import CpuClock
from .turns import turns


def serve(channel: Channel) -> NoReturn:
    system.volunteer_for_oom_killer()
    worker = _Worker()
    while True:
        request, fds = channel.receive()
        try:
            reply = getattr(worker, request.pop("op"))(*fds, **request)
        except BaseException as error:
            reply = {"fault": _fault(error)}
        # The coordinator then freezes it, so that it cannot slow the other side.
        if system.has_company():
            reply["busy"] = True
        channel.send(reply)


class _Worker:
    def __init__(self) -> None:
        self._program: Program | None = None
        self._clock: CpuClock | CudaClock | None = None
        self._watch: InputWatch | None = None
        self._baseline_bytes = 0

    def describe(self, modules: list[str], cuda: bool) -> dict[str, Any]:
        return describe.describe(modules, cuda)

    def start_cuda(self) -> dict[str, Any]:
        start_cuda()
        return {}

    def load(
        self, case: dict[str, Any], seed: int, slowdown: float, watch: bool, gpu: dict[str, Any]
    ) -> dict[str, Any]:
        self._baseline_bytes = system.reset_peak_memory()
        if case["device"] == "cuda":
            self._clock = CudaClock(slowdown=slowdown, **gpu)
        else:
            self._clock = CpuClock(slowdown)
        self._program = Program(case, seed)
        if isinstance(self._clock, CudaClock):
            self._clock.forget_setup()
        self._watch = InputWatch(self._program.inputs()) if watch else None
        return {}

    def time(self, loops: int) -> dict[str, Any]:
        assert self._program and self._clock
        block = self._clock.time(self._program, loops)
        if self._watch:
            # After one call, since a second could undo it, as reversing a list does.
            block["changed"], self._watch = self._watch.changed(), None
        return block

    def time_in_turns(self, baton: int, loops: int, count: int, leads: bool) -> dict[str, Any]:
        blocks = []
        for _ in turns(baton, count, leads):
            blocks.append(self.time(loops))
            if isinstance(self._clock, CpuClock) and system.has_company():
                break  # It must be frozen before the other side goes on.
        return {"blocks": blocks}

    def time_device(self, loops: int) -> dict[str, Any]:
        assert self._program and isinstance(self._clock, CudaClock)
        return self._clock.time_device(self._program, loops)

    def unload(self) -> dict[str, Any]:
        assert self._program and self._clock
        usage = {"peak_bytes": max(0, system.peak_memory() - self._baseline_bytes)}
        usage.update(self._clock.usage())
        self._program.close()
        self._program = self._clock = self._watch = None
        gc.collect()
        # What is left is modules and caches: later collections need not walk it again.
        gc.freeze()
        CudaClock.release(usage.get("peak_device_bytes", 0))
        return usage


def _fault(error: BaseException) -> dict[str, str]:
    message = ""
    with contextlib.suppress(Exception):
        message = str(error).strip()
    names = {kind.__name__ for kind in type(error).__mro__}
    kind = "raised"
    if names & {"MemoryError", "OutOfMemoryError"} or "can't allocate memory" in message:
        kind = "memory"
    elif names & {"NotImplementedError", "SkipTest"} or "not implemented for '" in message:
        kind = "unsupported"
    frames = traceback.extract_tb(error.__traceback__)
    places = [frame.filename for frame in frames if frame.filename in Program.FILES]
    place = f" (in {places[0].strip('<>')})" if places else ""
    summary = message.splitlines()[0][:500] if message else ""
    return {"kind": kind, "reason": type(error).__name__ + (summary and f": {summary}") + place}

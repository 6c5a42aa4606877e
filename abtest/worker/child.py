"""A worker: holds one case at a time, and times blocks of calls on request."""

from __future__ import annotations

import contextlib
import gc
import importlib
import traceback
from typing import Any, Callable, NoReturn

from . import describe, system
from .channel import Channel
from .cuda import CudaClock, start_cuda
from .mutation import InputWatch
from .outputs import FirstCall
from .program import Program
from .timing import CpuClock
from .turns import turns


def serve(channel: Channel) -> NoReturn:
    system.volunteer_for_oom_killer()
    worker = _Worker(channel)
    while True:
        worker.handle(*channel.receive())


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._program: Program | None = None
        self._clock: CpuClock | CudaClock | None = None
        self._watch: InputWatch | None = None
        self._first_call: FirstCall | None = None
        self._baseline_bytes = 0

    def handle(self, request: dict[str, Any], fds: list[int]) -> None:
        try:
            reply = getattr(self, request.pop("op"))(*fds, **request)
        except BaseException as error:
            reply = {"fault": _fault(error)}
        self._reply(reply)

    def _reply(self, reply: dict[str, Any]) -> None:
        # The coordinator then freezes it, so that it cannot slow the other side.
        if system.has_company():
            reply["busy"] = True
        self._channel.send(reply)

    def describe(self, modules: list[str], cuda: bool) -> dict[str, Any]:
        return describe.describe(modules, cuda)

    def discover(self, kind: str, **place: str) -> dict[str, Any]:
        finder = importlib.import_module(f"{__package__}.helpers.{kind}")
        return {"benchmarks": finder.discover(**place)}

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
        self._program = program = Program(case, seed)
        if not case["host"]:
            return self._loaded(watch)

        def serve_inside(variables: dict[str, Any], restore: Callable[[], Any] | None) -> None:
            program.adopt(variables, restore)
            self._reply(self._loaded(watch))
            while (received := self._channel.receive())[0]["op"] != "unload":
                self.handle(*received)

        # The case is timed inside its host, a test for example. So this is the answer to `unload`.
        eval(compile(case["host"], "<setup>", "eval"), program.names)(serve_inside)
        return self.unload()

    def _loaded(self, watch: bool) -> dict[str, Any]:
        assert self._program
        if isinstance(self._clock, CudaClock):
            self._clock.forget_setup()
        self._watch = InputWatch(self._program.inputs()) if watch else None
        return {"compile_s": self._program.names.get("abtest_compile_s")}

    def first_call(self, check: str) -> dict[str, Any]:
        assert self._program
        first_call = FirstCall(self._program, check)
        block = self.time(1)
        self._first_call, summary = first_call, first_call.summary()
        return {"block": block, "summary": summary}

    def save_result(self, file: int) -> dict[str, Any]:
        assert self._first_call
        return self._first_call.save(file)

    def drop_result(self) -> dict[str, Any]:
        self._first_call = None
        if isinstance(self._clock, CudaClock):
            self._clock.forget_check()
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

    def profile(self, loops: int) -> dict[str, Any]:
        from .profiling import profile

        assert self._program
        return {"times": profile(self._program, loops, isinstance(self._clock, CudaClock))}

    def call_peak(self) -> dict[str, Any]:
        """The most memory that one call takes, beyond what is held before it."""
        assert self._program and self._clock
        self._program.restore()
        if isinstance(self._clock, CudaClock):
            return {"bytes": self._clock.call_peak(self._program)}
        so_far = system.peak_memory()
        system.give_back_free_memory()
        before = system.reset_peak_memory()
        self._program.run(1)
        peak = system.peak_memory()
        self._baseline_bytes -= max(0, so_far - peak)  # So that `unload` still sees the whole.
        return {"bytes": max(0, peak - before)}

    def unload(self) -> dict[str, Any]:
        assert self._program and self._clock
        usage = {"peak_bytes": max(0, system.peak_memory() - self._baseline_bytes)}
        usage.update(self._clock.usage())
        self._program.close()
        self._program = self._clock = self._watch = self._first_call = None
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
    summary = message.splitlines()[0] if message else ""
    summary = summary[:500] + "..." * (len(summary) > 500)
    return {"kind": kind, "reason": type(error).__name__ + (summary and f": {summary}") + place}

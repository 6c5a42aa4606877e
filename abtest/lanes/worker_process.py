"""A forked worker, as the coordinator sees it."""

import contextlib
import signal
import time
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import psutil

from abtest.lanes.cpus import pin
from abtest.lanes.interface import (
    Block,
    CallPeak,
    Count,
    DeviceBlock,
    Growth,
    Kept,
    OwnMetrics,
    TriedCall,
    Usage,
    WorkerFault,
)
from abtest.lanes.link import Died, Link
from abtest.lanes.memory_guard import MemoryGuard
from abtest.lanes.parents import Parent
from abtest.lanes.returned import LaterCalls, SavedResult, Summary
from abtest.model.case import Case
from abtest.system.files import moved_paths
from abtest.system.privacy import scrubbed

# systemd and Slurm signal every process of a job, and that must not pass for one side's crash.
_SENT_TO_WHOLE_JOBS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_SIGNAL_REACHES_ALL_S = 1.5
_MOST_GROWTH_IN_A_ROW = 2**30
_CALLS_FOLLOWED = 4  # However long each takes.
_SLOWER_WHEN_TRIED = 4  # Python code runs under a profiler then.
_SLICES_BETWEEN_MEMORY_CHECKS = 25


class WorkerProcess:
    def __init__(
        self,
        link: Link,
        parent: Parent,
        side: str,
        guard: MemoryGuard,
        timeout: float,
        gpu_settings: Mapping[str, bool] | None,
    ) -> None:
        assert link.process
        self._link, self._process, self._parent, self._guard = link, link.process, parent, guard
        self._side, self._gpu_settings = side, gpu_settings
        self._timeout = timeout * parent.slowdown
        self._status: int | None = None
        self._ended = self._frozen = self._may_have_children = False
        self._fault: WorkerFault | None = None
        """What ended it. Every later request raises it again."""
        self._slices = 0
        """Of the block that it has in hand."""
        guard.add(self._process)

    def ask(self, op: str, **arguments: Any) -> dict[str, Any]:
        """A request that is no part of measuring."""
        return self._ask({"op": op, **arguments})

    def thaw(self) -> None:
        """Let it go on until its next answer, though it has threads or children."""
        if self._frozen:
            self._link.signal(signal.SIGCONT)

    def begin_cuda(self) -> None:
        """Start making the CUDA context, so that both sides can do so at once."""
        self._link.send({"op": "start_cuda"})

    def await_cuda(self, cpus: Sequence[int], timeout: float) -> None:
        """Then move it, with the driver's threads, to `cpus`. A fault goes to the first case."""
        with contextlib.suppress(WorkerFault):
            self._answer(timeout)
        with contextlib.suppress(psutil.Error):
            for thread in self._process.threads():
                pin(thread.id, cpus)

    def move_to(self, cpus: Sequence[int]) -> None:
        """Its main thread only."""
        if not self._ended:
            pin(self._process.pid, cpus)

    def load(self, case: Case, slowdown: float, watch_inputs: bool) -> float | None:
        sent_case = case.on(self._side).to_json()
        for code in ("setup", "host"):
            sent_case[code] = moved_paths(sent_case[code], self._parent.moved)
        request = {"case": sent_case, "seed": case.seed, "gpu": self._gpu_settings}
        answer = self._ask({"op": "load", "slowdown": slowdown, "watch": watch_inputs, **request})
        return answer.get("compile_s")

    def first_call(self, check: str) -> tuple[Block, Summary]:
        answer = self._ask({"op": "first_call", "check": check})
        return Block(**answer["block"]), Summary.read(answer["summary"], self._plain)

    def later_calls(self, seconds: float, most: int) -> LaterCalls:
        answer = self._ask({"op": "later_calls", "seconds": seconds, "most": most})
        return LaterCalls.read(answer, self._plain)

    def save_result(self, file: BinaryIO) -> SavedResult:
        answer = self._ask({"op": "save_result"}, [file.fileno()])
        return SavedResult.read(file, answer, self._plain)

    def drop_result(self) -> None:
        self._ask({"op": "drop_result"})

    def call_peak(self) -> CallPeak:
        return CallPeak(**self._ask({"op": "call_peak", "tried": False}))

    def try_call(self) -> TriedCall:
        extra_s = (_SLOWER_WHEN_TRIED - 1) * self._timeout
        answer = self._ask({"op": "call_peak", "tried": True}, extra_s=extra_s)
        return TriedCall(**answer.pop("tried"), peak=CallPeak(**answer))

    def own_metrics(self, codes: Mapping[str, str]) -> OwnMetrics:
        answer = self._ask({"op": "own_metrics", "codes": dict(codes)})
        faults = {name: self._fault_in(said).fault for name, said in answer["faults"].items()}
        return OwnMetrics(Block(**answer["block"]), answer["values"], faults)

    def mark_pools(self) -> None:
        self._ask({"op": "mark_pools"})

    def mark_memory(self) -> None:
        self._ask({"op": "mark_memory"})

    def kept_since_mark(self) -> Kept:
        return Kept(**self._ask({"op": "kept_since_mark"}))

    def follow_memory(self, most_s: float) -> Growth:
        request = {"op": "follow_memory", "most_s": most_s, "most_bytes": self._most_growth}
        return Growth(**self._ask(request, extra_s=most_s + _CALLS_FOLLOWED * self._timeout))

    def count_instructions(self, calls: int | None) -> Count:
        answer = self._ask({"op": "count_instructions", "calls": calls})
        if "refusal" in answer:
            raise WorkerFault("unsupported", answer["refusal"])
        return Count(**answer)

    @property
    def _most_growth(self) -> int:
        return min(_MOST_GROWTH_IN_A_ROW, self._guard.limit // 8)

    def time(self, loops: int) -> Block:
        return Block(**self._ask({"op": "time", "loops": loops}))

    def run_slice(self, loops: int, seconds: float) -> bool:
        """Begin a block or go on with it, and stop again. True once it is done, or has faulted."""
        if self._slices:
            self._link.signal(signal.SIGCONT)
        else:
            self._link.send({"op": "time", "loops": loops, "on_cpu": True})
        self._slices += 1
        time.sleep(seconds)
        if self._link.has_answer():
            return True
        self._link.signal(signal.SIGSTOP)
        try:
            if self._slices % _SLICES_BETWEEN_MEMORY_CHECKS == 0:
                self._guard.check(self._process)
        except WorkerFault as fault:
            self._end()
            self._fault = fault
        return bool(self._fault)

    def await_sliced(self) -> Block | None:
        """None if it has not begun, or has faulted. A fault is raised by the next request."""
        has_begun, self._slices = bool(self._slices), 0
        if self._fault or not has_begun:
            return None
        self._link.signal(signal.SIGCONT)
        try:
            return Block(**self._answer(self._timeout))
        except WorkerFault:
            return None

    def time_in_a_row(self, loops: int, count: int, most_s: float) -> list[Block]:
        most_bytes = self._most_growth
        request = {"loops": loops, "count": count, "most_s": most_s, "most_bytes": most_bytes}
        answer = self._ask({"op": "time_in_a_row", **request}, extra_s=most_s)
        return [Block(**block) for block in answer["blocks"]]

    @property
    def frozen(self) -> bool:
        return self._frozen

    def begin_turns(self, baton: int, loops: int, count: int, leads: bool) -> None:
        request = {"op": "time_in_turns", "loops": loops, "count": count, "leads": leads}
        self._link.send(request, [baton])

    def await_turns(self) -> list[Block]:
        """A fault is raised by the next request."""
        try:
            return [Block(**block) for block in self._answer(self._timeout)["blocks"]]
        except WorkerFault:
            return []

    def time_device(self, loops: int) -> DeviceBlock:
        return DeviceBlock(**self._ask({"op": "time_device", "loops": loops}))

    def unload(self) -> Usage:
        answer = self._ask({"op": "unload"})
        notes = {name: self._plain(text) for name, text in answer.pop("notes").items()}
        return Usage(notes=notes, **answer)

    def close(self) -> None:
        self._end()
        self._link.close()
        if self._parent.single_use:
            self._parent.close()

    def _ask(
        self, request: dict[str, Any], fds: Sequence[int] = (), extra_s: float = 0.0
    ) -> dict[str, Any]:
        if self._fault:
            raise self._fault
        self.thaw()
        self._link.send(request, fds)
        return self._answer(self._timeout + extra_s)

    def _answer(self, timeout: float) -> dict[str, Any]:
        self._may_have_children = True
        try:
            answer = self._link.receive(timeout, lambda: self._guard.check(self._process))
            if "fault" in answer:
                raise self._fault_in(answer["fault"])
        except Died:
            self._end()
            if self._status is None or -self._status in _SENT_TO_WHOLE_JOBS:
                self._link.await_cancellation(_SIGNAL_REACHES_ALL_S)
            self._fault = self._death()
            raise self._fault from None
        except WorkerFault as fault:
            self._end()
            self._fault = fault
            raise
        # Its threads or children might spin while it waits. A GPU driver's own threads do not.
        self._may_have_children = answer.pop("busy", False)
        self._frozen = self._may_have_children and self._gpu_settings is None
        if self._frozen:
            self._link.signal(signal.SIGSTOP)
        return answer

    def _fault_in(self, said: dict[str, Any]) -> WorkerFault:
        kind = said.pop("kind")
        return WorkerFault(kind, **{name: self._plain(text) for name, text in said.items()})

    def _plain(self, text: str) -> str:
        return scrubbed(text, self._parent.secrets)

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            self._link.kill(strays=self._may_have_children)
            self._guard.remove(self._process)
            self._status = self._parent.reap(self._process.pid)

    def _death(self) -> WorkerFault:
        if self._status == -signal.SIGKILL:
            return WorkerFault("memory", "killed (SIGKILL), most likely for lack of memory")
        how = _how_it_ended(self._status)
        said = self._link.last_words(self._parent.secrets)
        return WorkerFault("crashed", f"{how}: {said}" if said else how)


def _how_it_ended(status: int | None) -> str:
    """`status` is an exit code, or minus a signal."""
    if status is None:
        return "ended"
    if status >= 0:
        return f"exited with code {status}"
    names = {int(number): number.name for number in signal.Signals}
    return f"crashed with {names.get(-status, 'a signal')} ({signal.strsignal(-status)})"

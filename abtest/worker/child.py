"""A worker: holds one case at a time, and times blocks of calls on request."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import random
import time
from typing import Any, Callable, NoReturn

from . import (
    allocator,
    clock_reads,
    collector,
    compiles,
    counters,
    describe,
    held_memory,
    object_pools,
    own_metrics,
    pool_threads,
    sampled,
    system,
)
from .channel import Channel
from .cuda import CudaClock, start_cuda
from .descendants import DescendantsPeak
from .faults import fault_of
from .mutation import InputWatch
from .outputs import Results
from .process_clock import ProcessClock
from .program import Program
from .timing import CpuClock
from .turns import turns

# Beside a call this long, the time that a pool takes to wake is nothing.
_LEAD_IN_BELOW_S = 0.05


def serve(channel: Channel, plain: dict[str, Any] | None) -> NoReturn:
    """A `plain` worker takes no shortcuts: it is to run one case as a user's program would."""
    mapped_from = 0
    if plain:
        if not plain["under_valgrind"]:  # Its luck is drawn otherwise, so that it repeats.
            _draw_luck(plain["seed"])
        if plain["fresh"]:
            collector.hide_the_worker()
        if plain["frozen"]:
            gc.freeze()
        if plain["unshare"]:
            allocator.unshare_pages()
        if plain["under_valgrind"]:
            _instructions().prepare_worker()
    else:
        # A collection would otherwise copy every page that holds an imported object.
        gc.freeze()
        mapped_from = allocator.mapped_from()
        allocator.steady()
        _draw_luck(None)
    collector.resume()
    system.volunteer_for_oom_killer()
    worker = _Worker(channel, bool(plain), mapped_from)
    while True:
        worker.handle(*channel.receive())


def _draw_luck(seed: int | None) -> None:
    """Left alone, a side's data would lie at the same offsets in its pages in every worker."""
    rng = random.Random(seed)
    allocator.scatter(rng)
    object_pools.scatter(rng)


def _instructions() -> Any:
    """Only a process under Valgrind pays for importing it."""
    return importlib.import_module(f"{__package__}.instructions")


class _Worker:
    def __init__(self, channel: Channel, plain: bool, mapped_from: int) -> None:
        self._channel, self._plain, self._mapped_from = channel, plain, mapped_from
        self._has_pool = self._saw_full_collection = False
        self._call_s: float | None = None
        """The latest block's."""
        self._program: Program | None = None
        self._clock: CpuClock | CudaClock | None = None
        self._watch: InputWatch | None = None
        self._results: Results | None = None
        self._declared: dict[str, Any] = {}
        """The case's `Check`."""
        self._usage_before_check: dict[str, Any] | None = None
        self._baseline_bytes = self._bytes_before_row = self._added_bytes = 0
        self._compiles = compiles.read()
        self._read_in_turns: dict[str, str] = {}
        """The code of the metrics that `unload` evaluates."""
        self._mark = (0, held_memory.Held(0, 0))
        """The calls that had been made at `mark_memory`, and what was held."""
        self._before_calls: held_memory.Held | None = None

    def handle(self, request: dict[str, Any], fds: list[int]) -> None:
        try:
            reply = getattr(self, request.pop("op"))(*fds, **request)
        except BaseException as error:
            reply = {"fault": fault_of(error)}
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
        self._baseline_bytes, self._compiles = system.reset_peak_memory(), compiles.read()
        self._read_in_turns = {m["name"]: m["code"] for m in case["metrics"] if m["from_turns"]}
        if case["whole_process"]:
            self._clock = ProcessClock(slowdown)
        elif case["device"] == "cuda":
            self._clock = CudaClock(slowdown=slowdown, **gpu)
        else:
            self._clock = CpuClock(slowdown)
        self._program = program = Program(case, seed)
        self._declared = case["check"] or {}
        self._has_pool = case["threads"] > 1 and case["device"] == "cpu"
        self._call_s = self._before_calls = None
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
        self._results = Results(self._program, {**self._declared, "code": check})
        block = self.time(1)
        return {"block": block, "summary": self._results.summary()}

    def own_metrics(self, codes: dict[str, str]) -> dict[str, Any]:
        """Make the first call, and evaluate each expression after it."""
        assert self._program
        if codes:
            self._program.keep_next_result()
        block = self.time(1)
        names = {**self._program.names, "result": self._program.take_result()}
        return {"block": block, **own_metrics.evaluate(codes, names)}

    def later_calls(self, seconds: float, most: int) -> dict[str, Any]:
        assert self._results
        # The memory that reading results takes is not the case's.
        self._usage_before_check = self._usage_before_check or self._usage()
        return self._results.later_calls(seconds, most)

    def save_result(self, file: int) -> dict[str, Any]:
        assert self._results
        return self._results.save(file)

    def drop_result(self) -> dict[str, Any]:
        if self._results:
            self._results.drop()
        if isinstance(self._clock, CudaClock):
            self._clock.forget_check()
        return {}

    def time(self, loops: int, on_cpu: bool = False) -> dict[str, Any]:
        is_first = self._call_s is None
        if self._needs_lead_in():
            pool_threads.lead_in(lambda: self._block(1))
        began, before = time.perf_counter(), counters.read()
        block = self._block(loops, on_cpu)
        counts = counters.a_call_since(before, loops)
        elapsed_s = time.perf_counter() - began
        if isinstance(self._clock, CpuClock) and "waited" in block and not is_first:
            lost_s = self._clock.lost_in_bookkeeping_s(elapsed_s) / loops
            block["wall"] += lost_s
            block["waited"] += lost_s
        if self._plain:
            block["untimed"] = elapsed_s / loops - block["wall"]
        if counts:
            block["counts"] = counts
        if "full_collections" in counts and not self._saw_full_collection:
            self._saw_full_collection = True
            assert self._program
            collector.show_shared_imports(self._program.names)
        if self._watch and is_first:
            # After one call, since a second could undo it, as reversing a list does.
            block["changed"] = self._watch.changed()
        return block

    def _needs_lead_in(self) -> bool:
        is_brief = self._call_s is not None and self._call_s < _LEAD_IN_BELOW_S
        return self._has_pool and not self._plain and is_brief and system.threads() > 1

    def _block(self, loops: int, on_cpu: bool = False) -> dict[str, Any]:
        assert self._program and self._clock
        if on_cpu and isinstance(self._clock, CpuClock):
            block = self._clock.time_on_cpu(self._program, loops)
        else:
            block = self._clock.time(self._program, loops)
        self._usage_before_check, self._call_s = None, block["wall"]
        if self._results:
            self._results.calls += loops
        return block

    def time_in_a_row(
        self, loops: int, count: int, most_s: float, most_bytes: int
    ) -> dict[str, Any]:
        """Stops early after `most_s`, or once all such blocks have added `most_bytes`."""
        end, blocks = time.monotonic() + most_s, []
        self._bytes_before_row = self._bytes_before_row or system.lifetime_peak_memory()
        for _ in range(count):
            blocks.append(self.time(loops))
            self._added_bytes = system.lifetime_peak_memory() - self._bytes_before_row
            if time.monotonic() > end or self._added_bytes > most_bytes:
                break
        return {"blocks": blocks}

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

    def allow_sampling(self, coordinator: int) -> dict[str, Any]:
        return sampled.allow_sampling(coordinator)

    def be_sampled(self, loops: int, most_s: float, counted: bool) -> dict[str, Any]:
        (sampled.counted_calls if counted else sampled.timely_calls)(self._block, loops, most_s)
        return {}

    def mark_pools(self) -> dict[str, Any]:
        allocator.give_back_free_memory()
        self._before_calls = held_memory.outside_usual_heaps()
        return {}

    def call_peak(self, tried: bool) -> dict[str, Any]:
        """The most memory that one call takes, beyond what is held before it.

        A call that is `tried` also tells whether its CPU time could stand for its time.
        """
        assert self._program and self._clock
        self._program.restore()
        so_far, children, on_gpu, pooled = system.peak_memory(), DescendantsPeak(), None, 0
        with children if system.has_had_children() else contextlib.nullcontext():
            allocator.give_back_free_memory()
            if marked := self._before_calls:
                pooled = held_memory.pooled_bytes(marked, held_memory.outside_usual_heaps())
            before, counts = system.reset_peak_memory(), counters.read()
            if isinstance(self._clock, CudaClock):
                on_gpu = self._clock.call_peak(self._program)
            elif tried:
                began = time.thread_time()
                seconds, reads = clock_reads.during(functools.partial(self._program.run, 1))
                # Time lost to other programs must not set the sides too far apart for slices.
                seconds = min(seconds, time.thread_time() - began)
            else:
                self._program.run(1)
            risen = counters.a_call_since(counts, 1)
            peak = system.peak_memory()
        self._baseline_bytes -= max(0, so_far - peak)  # So that `unload` still sees the whole.
        if self._results:
            self._results.calls += 1
        on_host = max(0, peak - before)
        if on_gpu is not None:
            return {"bytes": on_gpu, "other_bytes": on_host + children.bytes}
        answer: dict[str, Any] = {"bytes": on_host, "other_bytes": children.bytes + pooled}
        if tried:
            waits = "sleeps" in risen or system.has_company()
            answer["tried"] = {"seconds": seconds, "waits": waits, "clock_reads": reads}
        return {**answer, "page_faults": risen.get("page_faults", 0)}

    def mark_memory(self) -> dict[str, Any]:
        assert self._program
        self._mark = (self._program.calls, self._held())
        return {}

    def kept_since_mark(self) -> dict[str, Any]:
        assert self._program
        now, (calls_before, before) = self._held(), self._mark
        kept = held_memory.kept_bytes(before, now)
        return {"bytes": kept, "calls": self._program.calls - calls_before}

    def follow_memory(self, most_s: float, most_bytes: int) -> dict[str, Any]:
        return held_memory.follow(self._block, self._held, most_s, most_bytes)

    def count_instructions(self, calls: int | None) -> dict[str, Any]:
        return dict(_instructions().count(self._program, calls))

    def _held(self) -> held_memory.Held:
        def on_device() -> held_memory.Held:
            if isinstance(self._clock, CudaClock):
                return self._clock.held(is_alone=self._plain)
            return held_memory.Held(0, 0)

        return held_memory.held(on_device, keeps_freed=not self._plain)

    def _usage(self) -> dict[str, Any]:
        assert self._clock
        peak_bytes = max(0, system.peak_memory() - self._baseline_bytes)
        return {"peak_bytes": peak_bytes, **self._clock.usage()}

    def unload(self) -> dict[str, Any]:
        assert self._program
        usage = self._usage_before_check or self._usage()
        usage["counts"] = {
            "threads": system.threads(),
            "has_children": int(system.has_children()),
            "has_timer": int(system.has_timer()),
            "keeps_its_waits": int(system.has_python_threads() or system.has_had_children()),
            "added_bytes": self._added_bytes,
            **compiles.since(self._compiles),
        }
        usage["metrics"] = own_metrics.evaluate(self._read_in_turns, self._program.names)["values"]
        usage["notes"] = {name: text for name, text in self._program.observations().items() if text}
        usage["used_up"] = self._watch.used_up() if self._watch else []
        if not self._plain:
            usage["counts"]["mapped_from"] = self._mapped_from
        elif self._saw_full_collection:
            usage["counts"]["objects"] = len(gc.get_objects())
        if isinstance(self._clock, ProcessClock):
            usage.update(self._clock.observations())
        self._program.close()
        self._program = self._clock = self._watch = self._results = self._usage_before_check = None
        if self._plain:
            return usage
        gc.collect()
        # What is left is modules and caches: later collections need not walk it again.
        gc.freeze()
        CudaClock.release(usage.get("peak_device_bytes", 0))
        return usage

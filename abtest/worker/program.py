"""A case's code, set up and compiled into a loop."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import itertools
import linecache
import random
import sys
import time
import types
import weakref
from typing import Any, Callable

from . import loop_code
from .children import ChildWatch
from .helpers import event_loop
from .lazy import Plan
from .reach import Inputs
from .tensors import make_tensor
from .watched_call import WatchedCall

UNROLL = 20
_UNROLL_FROM_LOOPS = 2000

Loop = Callable[[Any, Callable[[], float]], float]


class Program:
    FILES = ("<setup>", "<stmt>", "<restore>")

    def __init__(self, case: dict[str, Any], seed: int) -> None:
        # A real module, so that what setup defines can be pickled for child processes.
        module = types.ModuleType("_abtest_case")
        sys.modules[module.__name__] = module
        self.names = vars(module)
        self.names.update({"device": case["device"], "__abtest_seed__": seed, **case["params"]})
        for index, name in enumerate(sorted(case["tensors"])):
            self.names[name] = make_tensor(case["tensors"][name], seed + index, case["device"])
        made = (self.names[name] for name in case["tensors"])
        self._made = {id(tensor): (weakref.ref(tensor), tensor._version) for tensor in made}
        self._run_setup(case["setup"], seed, case["device"])
        self.stmt, self.source = case["stmt"], case["stands_for"] or case["stmt"]
        self._on_loop = loop_code.awaits(self.stmt, "<stmt>")
        self._plan = Plan()
        self._loop = self._statement_loop(1)
        self._unrolled: Loop | None = None
        self._keeping = False
        self._result: Any = None
        self._watch_next = True
        self._has_run = False
        self.calls = 0
        self._watched: WatchedCall | None = None
        self._children: ChildWatch | None = None
        self._observations = {"finished": "", "unfinished": "", "failed_child": ""}
        self._restore: Callable[[], Any] | None = None
        if restore := case["restore"]:
            on_loop = loop_code.awaits(restore, "<restore>")
            code = loop_code.timed_loop(restore, "<restore>", 1, "", (), on_loop)
            loop = loop_code.function(code, self.names, {})
            self._restore = functools.partial(
                event_loop.call_and_await, loop, (None,), time.perf_counter
            )

    def adopt(self, variables: dict[str, Any], restore: Callable[[], Any] | None) -> None:
        """Take what the case's host has prepared."""
        self.names.update(variables)
        self._restore = restore

    def is_as_made(self, value: Any) -> bool:
        """Whether it is one of the case's tensors, which setup left alone."""
        made, version = self._made.get(id(value), (None, None))
        return bool(made and made() is value and getattr(value, "_version", None) == version)

    def keep_next_result(self) -> None:
        """Also puts the inputs in place for that call, so that they can be looked at."""
        self.restore()
        self._keeping = True
        if self._needs_watching():
            self._prepare_watch()

    def take_result(self) -> Any:
        """As finished: a coroutine's result, or a generator's items as a list."""
        result, self._result = self._result, None
        return result

    def observations(self) -> dict[str, str]:
        """Phrases for what was "finished" or left "unfinished", and for a "failed_child".

        They hold from the first call on, but are surer after a second: a library may probe for a
        program, or start a helper thread, on first use alone.
        """
        return dict(self._observations)

    @property
    def restores(self) -> bool:
        return self._restore is not None

    def restore(self) -> None:
        if self._restore and not self._keeping:
            self._restore()

    def prepare(self) -> None:
        """Do now what the first `run` begins with, for a caller that puts a clock around it."""
        if not self._has_run:
            self._prepare_watch()

    def run(self, loops: int) -> float:
        """Seconds that `loops` calls take, back to back."""
        if not self._has_run and loops:
            self._prepare_watch()
            self.calls += 1
            seconds = self._run_watching_children(1)
            if self._children:
                self._children = self._child_watch()  # Later calls are judged on their own.
            return seconds + self.run(loops - 1)
        self.calls += loops
        if self._children and loops:
            return self._run_watching_children(loops)
        return self._run(loops) if loops else 0.0

    def loop_and_empty_loop(self) -> tuple[Loop, Loop]:
        """The second does all that the first does, but for the statement."""
        code = loop_code.timed_loop("pass", "<stmt>", 1, "", (), self._on_loop)
        empty = loop_code.function(code, {}, {})
        return self._loop, functools.partial(_run_on_event_loop, empty) if self._on_loop else empty

    def inputs(self) -> Inputs:
        return Inputs(self.source, self.names, self.restores)

    def close(self) -> None:
        event_loop.release()
        self._watched = self._result = None
        self.names.clear()

    def _child_watch(self) -> ChildWatch:
        return ChildWatch([sys.modules["_abtest_case"], *self.inputs().modules()])

    def _run_watching_children(self, loops: int) -> float:
        assert self._children
        with self._children:
            seconds = self._run(loops)
        self._observations["failed_child"] = self._children.failure
        # Beside the cost of a process, the watch's is nothing. Other statements are spared it.
        if not self._children.saw_a_child:
            self._children = None
        return seconds

    def _run(self, loops: int) -> float:
        if loops and (self._keeping or self._watch_next):
            seconds = self._watched_call() if self._needs_watching() else self._kept_call()
            return seconds + self._run(loops - 1) if loops > 1 else seconds
        if loops < _UNROLL_FROM_LOOPS:
            return self._loop(itertools.repeat(None, loops), time.perf_counter)
        # The loop's own few nanoseconds would water down a change in a very short statement.
        self._unrolled = self._unrolled or self._statement_loop(UNROLL)
        turns, rest = divmod(loops, UNROLL)
        return self._unrolled(itertools.repeat(None, turns), time.perf_counter) + self._run(rest)

    def _needs_watching(self) -> bool:
        """The timed loop throws a generator's items away, so it cannot keep a lazy result."""
        return self._watch_next or bool(self._plan.steps)

    def _prepare_watch(self) -> WatchedCall:
        if not self._has_run and not self._children:
            self._children = self._child_watch()
        if not self._watched:
            self._watched = WatchedCall(self.stmt, self.names, self._keeping, self._on_loop)
        return self._watched

    def _watched_call(self) -> float:
        call = self._prepare_watch()
        self._watched, self._keeping = None, False
        seconds = call.run()
        self._result, call.finisher.result = call.finisher.result, None
        if self._watch_next:
            self._learn_from(call)
        return seconds

    def _learn_from(self, call: WatchedCall) -> None:
        unfinished = set(call.unfinished)
        if self._children and self._children.has_abandoned_one():
            unfinished.add("a child process that is left running")
        self._observations["unfinished"] = " and ".join(sorted(unfinished))
        gave_up = bool(call.finisher.unfinished)
        # A first call may start a helper that lasts. A second one shows whether each call does.
        self._watch_next = bool(unfinished) and not gave_up and not self._has_run
        self._has_run = True
        # The timed loop has no limits, and could not tell an endless generator from the others.
        plan = Plan() if gave_up else call.finisher.plan
        self._observations["finished"] = " and ".join(call.finisher.finished if plan.steps else ())
        if plan.steps or self._plan.steps or call.on_loop != self._on_loop:
            self._plan, self._on_loop = plan, call.on_loop
            self._loop = self._statement_loop(1)

    def _kept_call(self) -> float:
        kept: list[Any] = []
        self._keeping = False
        loop = self._compile(1, f"_abtest_keep({loop_code.VALUE})", {"_abtest_keep": kept.append})
        seconds = loop((None,), time.perf_counter)
        self._result = kept[0] if kept else None
        return seconds

    def _statement_loop(self, copies: int) -> Loop:
        if not self._plan.steps:
            return self._compile(copies, "", {})
        return self._compile(copies, *self._plan.as_code(loop_code.VALUE))

    def _compile(self, copies: int, finish: str, bound: dict[str, Any]) -> Loop:
        on_loop = self._on_loop or loop_code.awaits(finish, "<stmt>")
        code = loop_code.timed_loop(self.stmt, "<stmt>", copies, finish, tuple(bound), on_loop)
        loop = loop_code.function(code, self.names, bound)
        return functools.partial(_run_on_event_loop, loop) if on_loop else loop

    def _run_setup(self, setup: str, seed: int, case_device: str) -> None:
        """Run setup with every generator seeded, those that setup itself imports included."""
        random.seed(seed)
        # torch.jit.script and Triton read a function's source.
        linecache.cache["<setup>"] = (len(setup), None, f"{setup}\n".splitlines(True), "<setup>")
        unseeded, flags = {"numpy", "torch"}, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        on_loop = loop_code.awaits(setup, "<setup>")
        for statement in [*ast.parse(setup, "<setup>").body, ast.Pass(lineno=1, col_offset=0)]:
            for library in unseeded & sys.modules.keys():
                with contextlib.suppress(AttributeError):  # The user's own module of that name.
                    _seed(library, seed, case_device)
                unseeded.remove(library)
            code = compile(ast.Module([statement], []), "<setup>", "exec", flags, True)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            if on_loop:
                event_loop.run_on_loop(event_loop.call_on_loop(eval, code, self.names))
            else:
                event_loop.call_and_await(exec, code, self.names)
        for value in self.names.values():
            event_loop.adopt(value)


def _run_on_event_loop(loop: Any, turns: Any, clock: Callable[[], float]) -> float:
    async def all_turns() -> Any:
        seconds = await loop(turns, clock)
        # Tasks that a statement starts and drops would otherwise pile up.
        await sys.modules["asyncio"].sleep(0)
        return seconds

    return float(event_loop.run_on_loop(all_turns()))


def _seed(library: str, seed: int, device: str) -> None:
    module = sys.modules[library]
    if library == "numpy":
        module.random.seed(seed % 2**32)
        return
    module.default_generator.manual_seed(seed)
    if device == "cuda":
        module.cuda.manual_seed(seed)

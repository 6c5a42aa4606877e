"""Finish the value of one call, within limits, and learn how to finish those of later calls."""

from __future__ import annotations

import contextlib
import copy
import itertools
import sys
import time
from collections.abc import Awaitable, Iterator
from typing import Any, Callable

from . import lazy, system
from .helpers import event_loop
from .lazy import Kind, Plan
from .reach import own_attributes

MOST_ITEMS = 20_000_000
LONGEST_DRAIN_S = 3.0
LONGEST_WAIT_S = 10.0
_MOST_KEPT_BYTES = 128 * 2**20
_CHUNK_S = 0.001
_DEEPEST = 8
_ITEMS_AT_EACH_END = 5000
_FRUITLESS_LOOKS = 500


class _GaveUp(Exception):
    def __init__(self, undone: str) -> None:
        super().__init__(undone)
        self.undone = undone
        """Names the work."""


class Finisher:
    """`keep` asks for the finished value. `running_before` is not this call's work."""

    def __init__(
        self, keep: bool, running_before: set[Any], assigned: Callable[[], list[Any]]
    ) -> None:
        self.plan = Plan()
        self.result: Any = None
        self.finished: dict[str, None] = {}
        self.unfinished: dict[str, None] = {}
        self.overhead_s = 0.0
        """Time spent here on anything but the statement's work."""
        self._keep, self._assigned = keep, assigned
        self._earlier_ids = set(map(id, running_before))
        self._on_loop = False
        self._work_s = 0.0
        self._looks_left = _FRUITLESS_LOOKS
        self._kinds: dict[type, Kind | None] = {}
        self._depth = 0
        self._items_left, self._drain_until = MOST_ITEMS, 0.0

    def finish(self, box: list[Any], awaited: bool, began: float) -> None:
        """The value comes in a list, so that its references can be counted.

        `awaited` says that it is what an `await` gave, and `began` is when it was ready.
        """
        # Outside a loop it never suspends: `_await` runs the loop for it.
        next(self._finish(box, awaited).__await__(), None)
        self.overhead_s = time.perf_counter() - began - self._work_s

    async def finish_on_loop(self, box: list[Any], awaited: bool, began: float) -> None:
        self._on_loop = True
        await self._finish(box, awaited)
        self.overhead_s = time.perf_counter() - began - self._work_s

    async def _finish(self, box: list[Any], awaited: bool) -> None:
        shared = self._is_shared(box, 0, holders=0)
        self.result = await self._visit(box[0], self.plan, shared, awaited)

    def _is_shared(self, values: list[Any], index: int, holders: int) -> bool:
        """Whether something holds it besides `values`, its `holders` and the statement."""
        others = sys.getrefcount(values[index]) - 2 - holders
        return others > 0 and others > sum(value is values[index] for value in self._assigned())

    def _kind(self, cls: type) -> Kind | None:
        if cls not in self._kinds:
            self._kinds[cls] = lazy.kind_of(cls)
        return self._kinds[cls]

    async def _visit(self, value: Any, plan: Plan, shared: bool, awaited: bool) -> Any:
        """Return `value` as finished, and add to `plan` what that took."""
        kind = self._kind(type(value))
        if kind is None:
            if not shared:
                self._flag_hidden_work(value)
            return value
        # Some connections are awaited to open them, give themselves, and cannot open twice.
        if id(value) in self._earlier_ids or (kind is lazy.AWAITABLE and (awaited or shared)):
            return value
        if self._depth >= _DEEPEST:
            if kind not in lazy.CONTAINERS:
                self.unfinished[f"{kind.noun} nested too deeply"] = None
            return value
        parts, work_before = Plan(), self._work_s
        self._depth += 1
        try:
            if kind in lazy.CONTAINERS:
                result = await self._container(value, parts, shared, awaited)
            elif kind in lazy.ITERATORS:
                result = await self._iterator(value, kind, parts, shared)
            elif kind in (lazy.THREAD, lazy.PROCESS) and value.ident is None:
                return value  # It was never started.
            else:
                result = await self._outcome(value, kind, shared)
                if result is not value:
                    was_awaited = kind in (lazy.COROUTINE, lazy.AWAITABLE, lazy.TASK)
                    result = await self._visit(result, parts, False, awaited or was_awaited)
        except _GaveUp as gave_up:
            self.unfinished[gave_up.undone] = None
            self._work_s = work_before  # Later calls will not do it.
            return value
        finally:
            self._depth -= 1
        if kind not in lazy.CONTAINERS:
            self.finished[kind.noun] = None
        if parts.steps or kind not in lazy.CONTAINERS:
            plan.add(type(value), kind, parts)
        return result

    def _flag_hidden_work(self, value: Any) -> None:
        """An object's attributes are its own business, so they are never finished."""
        name = type(value).__name__
        if lazy.computes_on_demand(type(value)):
            self.unfinished[f"a result of class {name} that is never read"] = None
        for _, attribute in own_attributes(value):
            if work := lazy.not_begun(attribute):
                self.unfinished[f"{work}, inside the {name}"] = None

    async def _container(self, value: Any, parts: Plan, shared: bool, awaited: bool) -> Any:
        contents = dict.values(value) if isinstance(value, dict) else value
        if not self._may_hold_work(contents):
            return value
        items = list(contents)
        if not await self._visit_items(items, parts, shared, awaited, holders=1):
            return value
        if isinstance(value, dict):
            finished = copy.copy(value) if self._keep else {}
            finished.update(zip(value, items))
            return finished
        if isinstance(value, tuple):
            return getattr(type(value), "_make", tuple)(items)
        return items

    def _may_hold_work(self, items: Any) -> bool:
        if len(items) > 2 * _ITEMS_AT_EACH_END and isinstance(items, (list, tuple)):
            items = [*items[:_ITEMS_AT_EACH_END], *items[-_ITEMS_AT_EACH_END:]]
        classes = set(map(type, itertools.islice(items, 2 * _ITEMS_AT_EACH_END)))
        return any(map(self._worth_a_look, classes))

    def _worth_a_look(self, cls: type) -> bool:
        kind = self._kind(cls)
        return kind is not None and (self._looks_left > 0 or kind not in lazy.CONTAINERS)

    async def _visit_items(
        self, items: list[Any], parts: Plan, shared: bool, awaited: bool, holders: int | None
    ) -> bool:
        """Replace each by its finished value, and say whether any has changed."""
        changed = False
        for index in range(len(items)):
            if not self._worth_a_look(type(items[index])):
                if self._looks_left <= 0 and not parts.steps and index > 2 * _ITEMS_AT_EACH_END:
                    break
                continue
            held = shared or (holders is not None and self._is_shared(items, index, holders))
            finished = await self._visit(items[index], parts, held, awaited)
            if finished is not items[index]:
                items[index], changed = finished, True
            elif self._kind(type(finished)) in lazy.CONTAINERS:
                self._looks_left -= 1
        return changed

    async def _iterator(self, iterator: Any, kind: Kind, parts: Plan, shared: bool) -> Any:
        """Its items as a list, or itself if they are not wanted or take too much memory."""
        if shared and kind is not lazy.POOL_ITERATOR:
            raise _GaveUp(f"{kind.noun} that is kept for later")
        if isinstance(iterator, (itertools.count, itertools.cycle)):
            raise _GaveUp("an endless iterator")
        self._drain_until = self._drain_until or time.perf_counter() + LONGEST_DRAIN_S
        kept: list[Any] | None = [] if self._keep else None
        size, memory_limit = 1, None
        while True:
            work_before = self._work_s
            chunk = await self._take(iterator, kind, size)
            ended, was_quick = len(chunk) < size, self._work_s - work_before < _CHUNK_S
            if self._may_hold_work(chunk):
                await self._visit_items(chunk, parts, False, False, holders=None)
            if kept is not None:
                kept += chunk
            if ended:
                return iterator if kept is None else kept
            self._items_left -= size
            if self._items_left < 0 or time.perf_counter() > self._drain_until:
                raise _GaveUp(f"an endless or very long {kind.noun.partition(' ')[2]}")
            if kept is not None and not was_quick:
                memory_limit = memory_limit or system.peak_memory() + _MOST_KEPT_BYTES
                if system.peak_memory() > memory_limit:
                    kept = None
            # Lazy items go one by one: a group of `groupby` is lost once the next is taken.
            size = size * 2 if was_quick and not parts.steps else max(1, size // 2)

    async def _take(self, iterator: Any, kind: Kind, count: int) -> list[Any]:
        if kind is lazy.ASYNC_GENERATOR:
            chunk: list[Any] = await self._await(_take_async(iterator, count))
            return chunk
        if not hasattr(iterator, "__iter__"):
            raise _GaveUp("an iterator that cannot be looped over")
        with self._working():
            return list(itertools.islice(iterator, count))

    async def _outcome(self, value: Any, kind: Kind, shared: bool) -> Any:
        """Wait for it, and return what it gives, or itself."""
        if kind in (lazy.COROUTINE, lazy.AWAITABLE):
            return await self._await(value)
        if kind in (lazy.TASK, lazy.FUTURE) and value.cancelled():
            raise _GaveUp("a cancelled future")
        if kind is lazy.TASK:
            event_loop.adopt(value.get_loop())
            if not await self._await(_ends_in_time(value)):
                raise _GaveUp(_still_going(kind))
            return value.result()
        if kind is lazy.ASYNC_POPEN:
            task = await self._await(_start(value.communicate()))
            if not await self._await(_ends_in_time(task)):
                task.cancel()
                raise _GaveUp(_still_going(kind))
            return value
        if kind is lazy.POPEN and shared and value.poll() is None:
            raise _GaveUp("a child process that is kept for later")
        with self._working():
            return _wait(value, kind)

    async def _await(self, awaitable: Awaitable[Any]) -> Any:
        async def timed() -> Any:
            with self._working():
                return await awaitable

        return await timed() if self._on_loop else event_loop.run_on_loop(timed())

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._work_s += time.perf_counter() - began


def _still_going(kind: Kind) -> str:
    return f"{kind.noun} that had not ended after {LONGEST_WAIT_S:g} s"


def _wait(value: Any, kind: Kind) -> Any:
    if kind is lazy.FUTURE:
        if sys.modules["concurrent.futures"].wait([value], LONGEST_WAIT_S).done:
            return value.result()
    elif kind is lazy.POOL_RESULT:
        value.wait(LONGEST_WAIT_S)
        if value.ready():
            return value.get()
    elif kind is lazy.POPEN:
        with contextlib.suppress(sys.modules["subprocess"].TimeoutExpired):
            lazy.wait_for_child(value, LONGEST_WAIT_S)
            return value
    elif kind is lazy.TORCH_FUTURE:
        return value.wait()
    elif kind is lazy.DEVICE_ARRAY:
        value.block_until_ready()
        return value
    else:
        value.join(LONGEST_WAIT_S)
        if not value.is_alive():
            return value
    raise _GaveUp(_still_going(kind))


async def _take_async(iterator: Any, count: int) -> list[Any]:
    chunk: list[Any] = []
    with contextlib.suppress(StopAsyncIteration):
        for _ in range(count):
            chunk.append(await iterator.__anext__())
    return chunk


async def _start(coroutine: Any) -> Any:
    return sys.modules["asyncio"].ensure_future(coroutine)


async def _ends_in_time(future: Any) -> bool:
    asyncio = sys.modules["asyncio"]
    if future.get_loop() is not asyncio.get_running_loop():
        raise _GaveUp("a future of another event loop")
    done, _ = await asyncio.wait([future], timeout=LONGEST_WAIT_S)
    return bool(done)

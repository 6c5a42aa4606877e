"""Notice work that one call starts and then drops, so that no clock sees it."""

from __future__ import annotations

import sys
import types
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

from .helpers import event_loop
from .patches import Patches

_NEVER_READ = {
    types.GeneratorType: "a generator that is never read",
    types.AsyncGeneratorType: "an async generator that is never read",
    map: "a map that is never read",
    filter: "a filter that is never read",
}
_POOL_MODULES = ("concurrent.futures.", "multiprocessing.", "asyncio.")


class LeftoverWatch:
    def __init__(self) -> None:
        self.dropped_classes: set[type] = set()
        """Of the values that the statement's other lines give and do not use."""
        self.running_before = _running()
        self._patches = Patches()
        self._futures: list[weakref.ref[Any]] = []
        self._pool_results: list[weakref.ref[Any]] = []
        self._never_awaited = False

    def __enter__(self) -> None:
        # Python calls this when it frees such a coroutine, whatever the warning filters say.
        self._patches.set(warnings, "_warn_unawaited_coroutine", self._note_never_awaited)
        self._note_each("concurrent.futures", "Future", self._futures)
        self._note_each("multiprocessing.pool", "ApplyResult", self._pool_results)

    def __exit__(self, *error: object) -> None:
        self._patches.undo()

    def found(self) -> Iterator[str]:
        if any(not future.done() for future in _alive(self._futures)):
            yield "a future that is still pending"
        if any(not result.ready() for result in _alive(self._pool_results)):
            yield "a pool's job that is still pending"
        for running in _running() - self.running_before:
            if hasattr(running, "get_loop"):
                yield "a task that is still pending"
            elif not _belongs_to_a_pool(running):
                noun = "process" if hasattr(running, "pid") else "thread"
                yield f"a {noun} that is left running"
        if self._never_awaited:
            yield "a coroutine that is never awaited"
        yield from (text for cls, text in _NEVER_READ.items() if cls in self.dropped_classes)

    def _note_each(self, module: str, class_name: str, made: list[weakref.ref[Any]]) -> None:
        if cls := getattr(sys.modules.get(module), class_name, None):
            self._patches.after(cls, "__init__", lambda new: made.append(weakref.ref(new)))

    def _note_never_awaited(self, coroutine: Any) -> None:
        self._never_awaited = True


def _alive(references: list[weakref.ref[Any]]) -> list[Any]:
    return [value for reference in references if (value := reference()) is not None]


def _running() -> set[Any]:
    """Tasks, threads, and the processes of `multiprocessing`."""
    running = event_loop.pending_tasks()
    if threading := sys.modules.get("threading"):
        running.update(threading.enumerate())
    if multiprocessing := sys.modules.get("multiprocessing"):
        running.update(multiprocessing.active_children())
    return running


def _belongs_to_a_pool(worker: Any) -> bool:
    """A pool's workers outlive their jobs, and it is the jobs that count."""
    target = getattr(worker, "_target", None) or type(worker).run
    module = str(getattr(target, "__module__", ""))
    # A process forgets its target once it has started.
    if module == "multiprocessing.process":
        return "PoolWorker" in worker.name or "concurrent.futures.process" in sys.modules
    return module.startswith(_POOL_MODULES)

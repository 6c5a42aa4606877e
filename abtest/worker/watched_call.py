"""Make one call slowly, to see what its value is and what it leaves undone."""

from __future__ import annotations

import ast
import functools
import time
from typing import Any

from . import lazy, loop_code
from .finishing import Finisher
from .helpers import event_loop
from .leftovers import LeftoverWatch


class WatchedCall:
    """What takes time is done when this is made, since a caller may put a clock around `run`."""

    def __init__(self, stmt: str, names: dict[str, Any], keep: bool, on_loop: bool) -> None:
        self.on_loop = on_loop
        self.unfinished: list[str] = []
        self._stmt, self._names, self._keep = stmt, names, keep
        self._assigned_names = _assigned_names(stmt)
        self._prepare()

    def run(self) -> float:
        """The seconds that the call takes, with the work of finishing its value."""
        try:
            return self._run()
        except RuntimeError as error:
            if self.on_loop or not event_loop.asks_for_a_loop(error):
                raise
        self.on_loop = True
        self._prepare()
        return self._run()

    def _prepare(self) -> None:
        self._leftovers = LeftoverWatch()
        self.finisher = Finisher(self._keep, self._leftovers.running_before, self._assigned)
        finish = self.finisher.finish_on_loop if self.on_loop else self.finisher.finish
        bound = {
            "_abtest_finish": finish,
            "_abtest_drop": self._leftovers.dropped_classes.add,
            "_abtest_type": type,
        }
        code = loop_code.watched_loop(self._stmt, self.on_loop)
        self._loop = loop_code.function(code, self._names, bound)

    def _run(self) -> float:
        with self._leftovers:
            outcome = self._loop((None,), time.perf_counter)
            seconds: float = event_loop.run_on_loop(outcome) if self.on_loop else outcome
        self.unfinished = [*self.finisher.unfinished, *self._leftovers.found()]
        if not self.unfinished:
            self.unfinished = list(filter(None, map(lazy.not_begun, self._assigned())))
        if not self._keep:
            # An ordinary call pays for freeing its value.
            began = time.perf_counter()
            self.finisher.result = None
            seconds += time.perf_counter() - began
        return seconds - self.finisher.overhead_s

    def _assigned(self) -> list[Any]:
        return [self._names[name] for name in self._assigned_names if name in self._names]


@functools.lru_cache(maxsize=64)
def _assigned_names(stmt: str) -> list[str]:
    names = (node for node in ast.walk(ast.parse(stmt)) if isinstance(node, ast.Name))
    return sorted({name.id for name in names if isinstance(name.ctx, ast.Store)})

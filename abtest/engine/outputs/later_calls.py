"""Untimed calls after the first: each side against its own earlier results, or both in step."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from abtest.engine.constants import (
    CHANGES_FOLLOWED,
    FOLLOWING_S,
    IN_STEP_SEARCH_S,
    IN_STEP_STRIDE_S,
)
from abtest.lanes.interface import Worker
from abtest.lanes.returned import LaterCalls
from abtest.model.records import NEW, REF

Catching = Callable[[str], contextlib.AbstractContextManager[None]]
"""Books a worker's fault to its side, and goes on."""


@dataclass
class Course:
    """What one side's later calls have shown so far."""

    digest: str
    """Of its latest result."""
    last: LaterCalls | None = None
    has_changed: bool = False
    calls: int = 0

    def advance(self, worker: Worker, seconds: float, most: int) -> bool:
        """Whether the stretch ended at another result."""
        self.last = last = worker.later_calls(seconds, most)
        changed = last.digest != self.digest
        self.digest, self.calls = last.digest, self.calls + last.count
        self.has_changed |= changed
        return changed

    @property
    def problem(self) -> str:
        return self.last.problem if self.last else ""


def in_step(
    courses: Mapping[str, Course], workers: Mapping[str, Worker], catching: Catching
) -> Iterator[None]:
    """Make the same calls on both sides, and pause wherever a change leaves their results unequal.

    At a pause new may have made fewer calls than ref. Ref's result was then still its first.
    """
    ref, new = courses[REF], courses[NEW]
    size, changes, left_s = 1, 0, IN_STEP_SEARCH_S
    while left_s > 0 and changes < CHANGES_FOLLOWED:
        changed = {}
        with catching(REF):
            changed[REF] = ref.advance(workers[REF], IN_STEP_SEARCH_S, size)
        if REF in changed:
            with catching(NEW):
                changed[NEW] = new.advance(workers[NEW], IN_STEP_SEARCH_S, ref.calls - new.calls)
        if len(changed) < 2 or not (ref.last and new.last) or ref.problem or new.problem:
            return
        spent_s = ref.last.seconds + new.last.seconds
        left_s -= spent_s
        if any(changed.values()):
            if ref.digest != new.digest or ref.calls != new.calls:
                yield
            size, changes, left_s = 1, changes + 1, min(left_s, FOLLOWING_S)
        elif not changes and spent_s < IN_STEP_STRIDE_S:
            size *= 2
        if ref.calls != new.calls:
            return

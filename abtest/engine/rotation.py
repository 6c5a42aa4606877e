"""Which parent pairs a device's lanes fork from, and when another is started."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from abtest.engine.constants import PARENTS_AHEAD, WORK_FOR_EACH_START
from abtest.stats.constants import PARENTS


@dataclass(frozen=True)
class Parents:
    """The pair that is already running when measuring begins."""

    first: int = 0
    start_s: float = 0.0
    import_s: float = 0.0
    """The part of that for which a fresh interpreter would have to import."""


class Rotation:
    def __init__(self, running: Parents) -> None:
        self.parents = list(range(running.first, running.first + PARENTS))
        self.fork_s = 0.0
        self.start_s = running.start_s
        self._started = {running.first}
        self._retired = 0
        self._offered: set[int] = set()
        self._busy: Counter[int] = Counter()
        self.worked_s = 0.0
        """What the visits have cost since a pair was last offered."""

    @property
    def idle(self) -> bool:
        return not any(self._busy.values())

    @property
    def _ever_started(self) -> int:
        return len(self._started) + self._retired

    @property
    def next_is_started(self) -> bool:
        return self.parents[-1] + 1 in self._started

    @property
    def has_earned_another(self) -> bool:
        """Or a few cases would run ahead, and pairs would be gone before the rest had used them."""
        return self.worked_s >= WORK_FOR_EACH_START * self.start_s

    def starting_left_s(self, pairs_in_all: int) -> float:
        """If the run is to have had this many."""
        return self.start_s * max(0, pairs_in_all - self._ever_started)

    def all_used(self, uses: Mapping[int, int]) -> bool:
        return all(uses[parent] for parent in self.parents)

    def advance(self) -> None:
        self.parents = [*self.parents[1:], self.parents[-1] + 1]

    def take(self, uses: Mapping[int, int]) -> tuple[int, bool]:
        """The pair that a case has used least, and whether it has yet to start."""
        # One that is running beats one that must start; one that another lane is starting is last.
        started = self._started
        parent = min(
            self.parents,
            key=lambda p: (uses[p], p not in started, p not in started and self._busy[p]),
        )
        self._busy[parent] += 1
        return parent, parent not in started

    def release(self, parent: int) -> list[int]:
        """Returns the pairs that are no longer needed."""
        self._busy[parent] -= 1
        retired = [p for p in self._started if p < self.parents[0] and not self._busy[p]]
        self._started.difference_update(retired)
        self._retired += len(retired)
        return retired

    def offer(self, idle: bool) -> int | None:
        """The next pair that no lane has been asked to start. An `idle` lane looks further."""
        wanted = self.parents[-1] + 1
        ahead = range(wanted, wanted + (PARENTS_AHEAD if idle else 1))
        parent = next((number for number in ahead if number not in self._offered), None)
        if parent is not None:
            self._offered.add(parent)
            self.worked_s = 0.0
        return parent

    def started(self, parent: int) -> None:
        self._started.add(parent)

    def forked(self, parent: int, was_starting: bool, seconds: float) -> None:
        if was_starting:
            self.start_s = self.start_s or seconds
        else:
            self.fork_s = min(seconds, self.fork_s or math.inf)
        self._started.add(parent)

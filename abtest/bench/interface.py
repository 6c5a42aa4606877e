"""Both sides, started somewhere, and ready to measure any cases any number of times."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Self

from abtest.bench.setup import Setup
from abtest.engine.measurement import SessionMaker
from abtest.engine.rotation import Parents
from abtest.engine.session import Session
from abtest.environments.fingerprint import Description
from abtest.lanes.interface import Executor
from abtest.model.case import Case
from abtest.model.profiles import Profile
from abtest.model.results import Difference
from abtest.system.listener import Listener

Profiling = Callable[[Case, Sequence[float], bool], Profile]
"""Takes a case, each side's time for a call, and whether to sample its stacks too."""


class Bench(ABC):
    """Use as a context manager, and call `start` before `measure.measure`."""

    executor: Executor
    sessions: SessionMaker = Session

    def __init__(self, setup: Setup, listener: Listener) -> None:
        self.setup, self.listener = setup, listener
        self.descriptions: dict[str, Description] = {}
        self.warnings: list[str] = []
        """What came up while it was in use."""
        self.lane_s = 0.0
        """How long its CPU lanes have been busy with a run's own cases."""

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    @abstractmethod
    def start(self, parent: int = 0) -> None:
        """Start the first parents, and describe the sides."""

    @abstractmethod
    def differences(self) -> tuple[list[Difference], list[str]]:
        """How the sides differ, and warnings where they are too alike."""

    @abstractmethod
    def open_lanes(self, cases: Sequence[Case]) -> Parents:
        """For these cases, in place of any earlier lanes."""

    @abstractmethod
    def check(self) -> None:
        """Raises Stopped if a side has changed."""

    @abstractmethod
    def change_parents(self) -> None:
        """Fork from other interpreters from now on."""

    @abstractmethod
    def profiler(self) -> AbstractContextManager[Profiling]: ...

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.listener.warn(text)


def phases(cases: Sequence[Case]) -> list[list[Case]]:
    """Lanes are cut to one thread count at a time. GPU cases go with the first."""
    counts = sorted({case.threads for case in cases if case.device == "cpu"}) or [1]
    return [
        [c for c in cases if (c.threads if c.device == "cpu" else counts[0]) == count]
        for count in counts
    ]

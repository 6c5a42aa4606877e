"""How the lower layers tell the user what is going on. Only the command line prints."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    cases: int
    settled: int
    replicates: int
    elapsed_s: float
    left_s: float
    wanted_budget_s: float | None = None
    """Set if the budget is likely to end first: one that would not."""


class Listener:
    """Hears nothing; subclass it."""

    def say(self, text: str) -> None:
        """A line that stays."""

    def warn(self, text: str) -> None:
        """Something that the report will say too, and that may be worth stopping for."""

    def status(self, text: str) -> None:
        """What is being done now."""

    def progress(self, progress: Progress) -> None:
        """How far the measuring has come."""

    def concluding(self) -> None:
        """The measuring is over, and only reports are left to write."""


class Step(Listener):
    """For one run among many, whose plan and warnings would bury the whole."""

    def __init__(self, listener: Listener, step: str) -> None:
        self._listener, self._step = listener, step

    def status(self, text: str) -> None:
        self._listener.status(f"{self._step}\n{' '.join(text.split())}")

    def progress(self, progress: Progress) -> None:
        self.status(f"{progress.settled}/{progress.cases} cases settled")

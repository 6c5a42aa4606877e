"""What `--test-variance` concludes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Doubt = Literal["nothing measured", "false alarms", "looked slower", "left open", "missed"]

_SHARE_TO_FIND = 0.8  # Five of six: to ask for all would fail a good machine too often.


@dataclass(frozen=True)
class Detection:
    """How many slowdowns of one size were planted, and how many were found."""

    percent: float
    planted: int
    found: int

    @property
    def reliable(self) -> bool:
        return self.found >= _SHARE_TO_FIND * self.planted


@dataclass(frozen=True)
class Trust:
    """What `--test-variance` learned about one kind of device. Spreads are fractions."""

    cases: int
    false_alarms: int
    inconclusive: int
    replicate_noise: float | None
    parent_bias: float | None
    resolves_quickly: float | None
    """A forecast: the smallest change confirmed with the fewest replicates that can confirm one."""
    resolves_at_best: float | None
    """A forecast too. Neither is below a planted slowdown that was missed."""
    detections: Sequence[Detection]
    resolves: float | None = None
    """The smallest planted slowdown that was reliably found, as were all the larger ones."""
    missed_percents: Sequence[float] = ()
    """The planted slowdowns that should have been found at this threshold, and were not."""
    looked_slower: int = 0
    """How many of the inconclusive cases did."""

    @property
    def doubt(self) -> Doubt | None:
        """The weightiest reason not to trust the machine."""
        if self.replicate_noise is None:
            return "nothing measured"
        if self.false_alarms:
            return "false alarms"
        if self.missed_percents:
            return "missed"
        if self.inconclusive > self.cases // 4:
            return "left open"
        return "looked slower" if self.looked_slower else None

    @property
    def trusted(self) -> bool:
        return self.doubt is None

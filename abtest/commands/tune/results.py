"""What `tune` concludes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from abtest.model.json_values import JSON_SCHEMA, as_coded, strict_json
from abtest.system.serial import to_data


@dataclass(frozen=True)
class Tuning:
    """One workload on one input shape, for one pass. Times are seconds a call.

    Its problem, caveats and losses' reasons are each a `Reason`, or from an old cache plain text.
    """

    key: str
    """Of the code, the inputs, the pass, the environment and the hardware."""
    workload: str
    mode: str
    device: str
    threads: int
    params: Mapping[str, Any]
    environment: str
    environment_name: str
    hardware: str
    measured_at: float
    defaults: Mapping[str, Any]
    best: Mapping[str, Any]
    """The defaults, unless a candidate was confirmed to be better."""
    default_s: float | None = None
    delta: float | None = None
    """Of the search's winner against the defaults, on fresh samples."""
    ci: Sequence[float] = ()
    verdict: str | None = None
    candidates: Sequence[Mapping[str, Any]] = ()
    """The `options`, `seconds` and `stages` of each that gave right outputs, the fastest first."""
    trials: int = 0
    losses: Sequence[Mapping[str, Any]] = ()
    """The `options`, `kind` and `reason` of each that was wrong, crashed or hung."""
    problem: str | None = None
    """Why it could not be tuned."""
    caveats: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        codes = {
            "problem": as_coded(self.problem),
            "caveats": [as_coded(caveat) for caveat in self.caveats],
            "losses": [as_coded(loss["reason"]) for loss in self.losses],
        }
        return {**to_data(self), "codes": codes}

    def ranked(self) -> list[Mapping[str, Any]]:
        tried = (candidate["options"] for candidate in self.candidates)
        return [self.best, *(options for options in tried if options != self.best)]

    def falls_short_of(self, earlier: "Tuning") -> bool:
        """Whether this search never tried the earlier winner, and found nothing as fast."""
        if earlier.best in [*self.ranked(), *(loss["options"] for loss in self.losses)]:
            return False
        if self.defaults == earlier.defaults:  # Ratios carry over better than times.
            return self._ratio > earlier._ratio
        return (self.default_s or 0) * self._ratio > (earlier.default_s or 0) * earlier._ratio

    @property
    def _ratio(self) -> float:
        """The best options' time, as a share of the defaults'."""
        if self.best == self.defaults:
            return 1
        return 1 + (self.delta or 0)


@dataclass(frozen=True)
class Tuned:
    tunings: Sequence[Tuning]
    shortfalls: Sequence[str] = ()
    notes: Sequence[str] = ()
    interrupted: bool = False

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        if not any(tuning.default_s for tuning in self.tunings):
            return 2
        return 3 if self.shortfalls or any(tuning.problem for tuning in self.tunings) else 0

    def to_json(self) -> dict[str, Any]:
        data = {
            "schema": JSON_SCHEMA,
            "exit_code": self.exit_code,
            "warnings": [*self.shortfalls, *self.notes],
            "tunings": [tuning.to_json() for tuning in self.tunings if not tuning.problem],
            "untuned": [tuning.to_json() for tuning in self.tunings if tuning.problem],
        }
        return dict(strict_json(data))

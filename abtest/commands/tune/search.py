"""Search a workload's options for the fastest, on one input shape."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from abtest.commands.tune.tunables import Candidate, Tunable
from abtest.model.reasons import Reason
from abtest.model.results import Reading
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import looks_faster
from abtest.workloads.genetic import Evolution, Habitat, Score, evolve

Stage = Literal["search", "final", "confirm"]
FINALISTS = 8
_CONFIRMED_AT_MOST = 3


@dataclass(frozen=True)
class Trial:
    """A candidate against the defaults. With neither a reading nor a loss, time ran out."""

    options: Candidate
    reading: Reading | None = None
    loss: tuple[str, Reason] | None = None
    """Its kind, and the reason."""

    @property
    def log_ratio(self) -> float:
        return self.reading.estimate.value if self.reading else math.inf

    @property
    def was_tried(self) -> bool:
        return self.reading is not None or self.loss is not None

    @property
    def score(self) -> Score | None:
        """The faster, the higher."""
        return Score(-self.log_ratio, self.reading.estimate.error) if self.reading else None


class Trier(Protocol):
    def __call__(self, candidates: Sequence[Candidate], stage: Stage) -> Sequence[Trial]:
        """Fresh samples each time, and more of them at each stage."""


@dataclass
class Search:
    trials: dict[str, Trial] = field(default_factory=dict)
    """Each candidate's latest."""
    finalists: list[Trial] = field(default_factory=list)
    confirmation: Trial | None = None
    stages: dict[str, dict[Stage, Estimate]] = field(default_factory=dict)
    """Each candidate's log ratio to the defaults, in each stage that timed it."""

    def note(self, trials: Sequence[Trial], stage: Stage) -> None:
        self.trials |= {key_of(trial.options): trial for trial in trials if trial.was_tried}
        for trial in trials:
            if trial.reading:
                self.stages.setdefault(key_of(trial.options), {})[stage] = trial.reading.estimate

    @property
    def winner(self) -> Candidate | None:
        trial = self.confirmation
        if trial and trial.reading and trial.reading.verdict == "improved":
            return trial.options
        return None

    def defaults_look_slower(self, threshold: float) -> bool:
        """Whether the confirmation stayed open, with the candidate looking faster."""
        reading = self.confirmation.reading if self.confirmation else None
        if not reading or reading.verdict != "inconclusive":
            return False
        return looks_faster(reading.estimate, threshold)

    def ranked(self) -> list[Trial]:
        """Finalists go first: the others' figures are rough, and some flatter."""
        places = {key_of(trial.options): place for place, trial in enumerate(self.finalists)}
        timed = {key: trial for key, trial in self.trials.items() if trial.reading}
        order = sorted(timed, key=lambda key: (places.get(key, math.inf), timed[key].log_ratio))
        return [timed[key] for key in order]


def key_of(options: Mapping[str, object]) -> str:
    return json.dumps(options, sort_keys=True)


def tune(
    tunable: Tunable,
    settings: Evolution,
    seed: int,
    first: Sequence[Candidate],
    attempt: Trier,
    tell: Callable[[int, Sequence[Trial]], None] = lambda generation, trials: None,
) -> Search:
    found = Search()
    latest: Sequence[Trial] = ()

    def score(candidates: Sequence[Candidate]) -> list[Score | None]:
        nonlocal latest
        latest = attempt(candidates, "search")
        found.note(latest, "search")
        return [trial.score for trial in latest]

    habitat = Habitat(tunable.draw, tunable.build, key_of, score, always_breeds=True)
    starts = (*first, tunable.defaults)
    genomes = [genome for start in starts if (genome := tunable.genome_of(start))]
    for generation, _ in enumerate(evolve(habitat, settings, seed, genomes), 1):
        tell(generation, latest)
        if not any(trial.was_tried for trial in latest):
            break  # Out of time.
    _hold_final(found, tunable.defaults, attempt)
    _confirm(found, attempt)
    return found


def _hold_final(found: Search, defaults: Candidate, attempt: Trier) -> None:
    """Measure the best few again. If that times none of them, the search's order stands."""
    rivals = [trial.options for trial in found.ranked() if trial.options != defaults][:FINALISTS]
    finals = attempt(rivals, "final")
    found.note(finals, "final")
    if timed := [trial for trial in finals if trial.reading]:
        found.finalists = sorted(timed, key=lambda trial: trial.log_ratio)
    else:
        found.finalists = [trial for trial in found.ranked() if trial.options in rivals]


def _confirm(found: Search, attempt: Trier) -> None:
    """The best of many looks better than it is, so it must win again. Only a loss gives way."""
    for finalist in found.finalists[:_CONFIRMED_AT_MOST]:
        (trial,) = attempt([finalist.options], "confirm")
        found.note([trial], "confirm")
        if not trial.loss:
            found.confirmation = trial
            return

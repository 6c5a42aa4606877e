"""Search one workload's space for its worst slowdown, or the worst change of a metric."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from abtest.findings.groups import CAREFUL, Probe, estimate_of, values_of
from abtest.model.case import Case
from abtest.model.metrics import TIME
from abtest.model.results import CaseResult
from abtest.workloads.genetic import Evolution, Habitat, Individual, Score, evolve
from abtest.workloads.sampling import Genome
from abtest.workloads.space import Space

_SCREENING_REPLICATES = 2
_FINALISTS = 5


@dataclass(frozen=True)
class Catch:
    winner: Case | None
    searched: int
    best_by_generation: Sequence[float]
    """Log ratios, or on a metric's scale. Each is the best of many noisy ones, so too high."""
    best_values: Sequence[float] = ()
    """Behind the last of those: on ref, and on new."""
    genome: Genome = ()


def hunt(
    space: Space,
    settings: Evolution,
    probe: Probe,
    first: Sequence[Genome] = (),
    on_generation: Callable[[Catch], None] = lambda catch: None,
    metric: str = TIME,
) -> Catch:
    values: dict[str, Sequence[float]] = {}

    def score(cases: Sequence[Case], replicates: int = _SCREENING_REPLICATES) -> list[Score | None]:
        scores = {}
        for result in probe(cases, replicates):
            scores[result.case.id] = _score(result, metric)
            values.setdefault(result.case.id, values_of(result))
        return [scores.get(case.id) for case in cases]

    habitat = Habitat(space.random_genome, space.case_of, lambda case: case.id, score)
    best: list[float] = []
    finalists: list[Individual[Case]] = []
    searched = 0
    best_values: Sequence[float] = ()
    for ranked in evolve(habitat, settings, space.draw.seed, first):
        if len(ranked) == searched:
            break  # Out of time.
        finalists, searched = ranked[:_FINALISTS], len(ranked)
        best.append(ranked[0].score.value if ranked[0].score else 0.0)
        best_values = values.get(ranked[0].candidate.id, ())
        on_generation(Catch(finalists[0].candidate, searched, best, best_values))
    if not finalists:
        return Catch(None, searched, best)
    # The best of many noisy scores may be luck, so a more careful round picks the winner.
    careful_scores = score([finalist.candidate for finalist in finalists], CAREFUL)
    rescored = [
        replace(finalist, score=careful_score)
        for finalist, careful_score in zip(finalists, careful_scores, strict=True)
    ]
    winner = max(rescored, key=lambda finalist: finalist.fitness)
    return Catch(winner.candidate, searched, best, best_values, winner.genome)


def _score(result: CaseResult, metric: str) -> Score:
    estimate, (ref, new) = estimate_of(result), values_of(result)
    if metric == TIME or result.metrics[metric].metric.floor or ref * new > 0:
        return Score(estimate.value, estimate.error)
    # With no floor, every change from zero is as large as any other on its own case's scale.
    size = math.copysign(math.log1p(abs(new - ref)), estimate.value)
    return Score(estimate.value + size, estimate.error)

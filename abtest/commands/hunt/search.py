"""Search one workload's space for its worst slowdown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from abtest.findings.groups import CAREFUL, Probe, estimate_of
from abtest.model.case import Case
from abtest.workloads.genetic import Evolution, Habitat, Individual, Score, evolve
from abtest.workloads.sampling import Genome
from abtest.workloads.space import Space

SCREENING = 2
_FINALISTS = 5


@dataclass(frozen=True)
class Catch:
    winner: Case | None
    searched: int
    best_by_generation: Sequence[float]
    """Log ratios. Each is the best of many noisy ones, so it is too high."""
    genome: Genome = ()


def hunt(
    space: Space,
    settings: Evolution,
    probe: Probe,
    first: Sequence[Genome] = (),
    on_generation: Callable[[Catch], None] = lambda catch: None,
) -> Catch:
    def score(cases: Sequence[Case], replicates: int = SCREENING) -> list[Score | None]:
        seen = {result.case.id: estimate_of(result) for result in probe(cases, replicates)}
        return [Score(own.value, own.error) if (own := seen.get(c.id)) else None for c in cases]

    habitat = Habitat(space.random_genome, space.case_of, lambda case: case.id, score)
    best: list[float] = []
    finalists: list[Individual[Case]] = []
    searched = 0
    for ranked in evolve(habitat, settings, space.draw.seed, first):
        if len(ranked) == searched:
            break  # Out of time.
        finalists, searched = ranked[:_FINALISTS], len(ranked)
        best.append(ranked[0].score.value if ranked[0].score else 0.0)
        on_generation(Catch(finalists[0].candidate, searched, best))
    if not finalists:
        return Catch(None, searched, best)
    again = score([each.candidate for each in finalists], CAREFUL)
    winner = max(
        (replace(each, score=own) for each, own in zip(finalists, again, strict=True)),
        key=lambda each: each.fitness,
    )
    return Catch(winner.candidate, searched, best, winner.genome)

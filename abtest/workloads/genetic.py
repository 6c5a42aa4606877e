"""A genetic search for the genome with the highest score."""

import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from deap import tools

from abtest.workloads.sampling import Genome

T = TypeVar("T")

_TOURNAMENT = 3
_NEWCOMERS = 0.15  # The share of a generation that is drawn at random, and not bred.
_STANDS_OUT = 2.5  # Standard errors.
_CROWDING = 4.0  # Of DEAP's polynomial mutation: the lower, the longer its steps.
_MOST_MUTATIONS = 60
_MOST_DRAWS = 1200


@dataclass(frozen=True)
class Evolution:
    pop_size: int = 20
    generations: int = 10
    crossover_rate: float = 0.8
    mutation_rate: float = 0.07
    elites: int = 1


class Score(NamedTuple):
    value: float
    error: float


@dataclass
class Individual(Generic[T]):
    genome: Genome
    candidate: T
    score: Score | None = None

    @property
    def fitness(self) -> float:
        """Less its error, so that a noisy candidate does not win by luck."""
        return self.score.value - self.score.error if self.score else float("-inf")


@dataclass(frozen=True)
class Habitat(Generic[T]):
    draw: Callable[[random.Random], Genome]
    build: Callable[[Genome], T | None]
    """None for a genome that stands for nothing valid."""
    key: Callable[[T], Hashable]
    score: Callable[[Sequence[T]], Sequence[Score | None]]
    always_breeds: bool = False
    """Scores are known to differ, even if none is above zero."""


def evolve(
    habitat: Habitat[T], settings: Evolution, seed: int, first: Sequence[Genome] = ()
) -> Iterator[list[Individual[T]]]:
    """After each generation, all who were ever scored, the best first. None is scored twice."""
    rng = random.Random(seed)
    population: list[Individual[T]] = []
    known: dict[Hashable, Individual[T]] = {}

    def born(genome: Genome) -> Individual[T] | None:
        """None if it is invalid, or a copy of someone."""
        candidate = habitat.build(genome)
        if candidate is None or habitat.key(candidate) in known:
            return None
        known[habitat.key(candidate)] = individual = Individual(genome, candidate)
        return individual

    def first_born(genomes: Iterator[Genome]) -> Individual[T] | None:
        return next(filter(None, map(born, genomes)), None)

    for _ in range(settings.generations):
        elites = _best(population)[: settings.elites]
        children = [child for genome in first[: settings.pop_size] if (child := born(genome))]
        breeds = _is_worth_breeding(population, habitat)
        with _seeded(rng):
            for _ in range(settings.pop_size - len(elites) - len(children)):
                child = None
                if breeds and rng.random() > _NEWCOMERS:
                    child = first_born(_offspring(population, settings))
                if child is None:
                    child = first_born(habitat.draw(rng) for _ in range(_MOST_DRAWS))
                if child is None:
                    break  # The space is used up.
                children.append(child)
        if not children:
            return
        scores = habitat.score([child.candidate for child in children])
        for child, score in zip(children, scores, strict=True):
            child.score = score
        population, first = [*elites, *children], ()
        yield _best([individual for individual in known.values() if individual.score])


def _is_worth_breeding(population: Sequence[Individual[T]], habitat: Habitat[T]) -> bool:
    """Breeding from noise would only narrow the search."""
    if habitat.always_breeds:
        return bool(population)
    scores = [individual.score for individual in population if individual.score]
    return any(score.value > _STANDS_OUT * score.error for score in scores)


def _best(individuals: Sequence[Individual[T]]) -> list[Individual[T]]:
    return sorted(individuals, key=lambda individual: -individual.fitness)


def _offspring(population: Sequence[Individual[T]], settings: Evolution) -> Iterator[Genome]:
    """One child, mutated further for as long as it is a copy of someone, or invalid."""
    parents = tools.selTournament(population, 2, _TOURNAMENT)
    mother, father = (list(parent.genome) for parent in parents)
    if random.random() < settings.crossover_rate:
        tools.cxUniform(mother, father, 0.5)
    attempts = _MOST_MUTATIONS if settings.mutation_rate else 1
    for attempt in range(attempts):
        rate = min(0.5, settings.mutation_rate * (1 + attempt))
        mutated = (
            tools.mutPolynomialBounded(list(gene), _CROWDING, 0, 1, rate)[0] for gene in mother
        )
        yield tuple(tuple(min(number, 1 - 1e-9) for number in gene) for gene in mutated)


@contextmanager
def _seeded(rng: random.Random) -> Iterator[None]:
    """DEAP draws from the global generator, which belongs to the caller."""
    state = random.getstate()
    random.seed(rng.random())
    try:
        yield
    finally:
        random.setstate(state)

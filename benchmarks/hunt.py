"""`hunt` against random sampling, at an equal number of cases, on simulated regressions."""

import argparse
import math
import random
import statistics
from collections.abc import Callable
from typing import NamedTuple

from abtest.commands.hunt.search import hunt
from abtest.model.case import Case
from abtest.model.results import Rules
from abtest.workloads.genetic import Evolution
from benchmarks.common import print_header, print_row
from benchmarks.simulated import SimulatedProbe, space_of

_SAMPLE, _SHARE = 2000, 0.01
_PEAK, _SLOPE = 0.5, 0.25


class Landscape(NamedTuple):
    ratio: Callable[[Case], float]
    inside: Callable[[Case], bool]


def landscape(seed: int, slope: bool) -> Landscape:
    """The 1% of topk's cases that are nearest to a random one are 50% slower."""
    sample = space_of("topk", seed + 10**6, cases=_SAMPLE).cases()
    centre = random.Random(seed).choice(sample).params

    def distance(case: Case) -> float:
        p = case.params
        sizes = math.hypot(*(math.log2(p[name] / centre[name]) / 13 for name in ("numel", "k")))
        return sizes + 0.25 * (p["dtype"] != centre["dtype"])

    radius = sorted(map(distance, sample))[round(_SHARE * _SAMPLE) - 1]

    def ratio(case: Case) -> float:
        beyond = distance(case) - radius
        return 1 + (_PEAK if beyond <= 0 else slope * _SLOPE * max(0.0, 1 - beyond / 0.6))

    return Landscape(ratio, lambda case: distance(case) <= radius)


def finds(land: Landscape, settings: Evolution, seed: int) -> tuple[bool, int]:
    """Whether its winner is in the region, and how many cases it searched."""
    catch = hunt(space_of("topk", seed), settings, SimulatedProbe(land.ratio, seed, Rules()))
    return bool(catch.winner and land.inside(catch.winner)), catch.searched


def race(land: Landscape, generations: int, seed: int) -> tuple[bool, bool, int]:
    """A first generation is drawn at random, so one large one is random sampling."""
    bred, searched = finds(land, Evolution(generations=generations), seed)
    return bred, finds(land, Evolution(pop_size=searched, generations=1), seed)[0], searched


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.trials)
    print_header("Around the region", "cases", "found by hunt", "by random sampling")
    for slope in (True, False):
        lands = [landscape(seed, slope) for seed in seeds]
        for generations in (3, 5, 10):
            runs = [race(land, generations, seed) for land, seed in zip(lands, seeds, strict=True)]
            bred, drawn, cases = (statistics.fmean(column) for column in zip(*runs, strict=True))
            print_row("a slope" if slope else "flat", round(cases), f"{bred:.0%}", f"{drawn:.0%}")


if __name__ == "__main__":
    main()

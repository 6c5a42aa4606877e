"""Simplify a case for as long as it still shows its change.

A case is its genome, and lower numbers draw simpler values: the first choice, a smaller size, a
power of two, no slicing and no permutation.
"""

from collections.abc import Callable, Iterator

from abtest.findings.groups import (
    FASTER,
    ROUGH,
    SLOWER,
    UNTIL_DECIDED,
    VERDICT_OF,
    Group,
    Probe,
    estimate_of,
    shows,
)
from abtest.model.case import Case
from abtest.model.results import CaseResult
from abtest.workloads.sampling import Genome

_MOST_TRIES = 14
_KEPT_SHARE = 0.5  # Of the change.


def shrink(
    start: CaseResult, group: Group, allowed: Callable[[Case], bool], probe: Probe
) -> CaseResult:
    """`allowed` rules cases out without measuring them. What is returned has a real verdict."""
    if not group.space or start.case.id not in group.drawn:
        return start
    change = estimate_of(start).value
    sign = SLOWER if change > 0 else FASTER

    def keeps_the_change(candidate: Case) -> bool:
        seen = probe([candidate], ROUGH)
        if not seen or not shows(seen[0], sign):
            return False
        return estimate_of(seen[0]).value / change > _KEPT_SHARE

    case, genome = group.drawn[start.case.id]
    tried, kept = {case.id}, []
    for gene in range(len(genome)):
        for simpler in _simpler(genome, gene):
            candidate = group.space.case_of(simpler)
            if candidate and candidate.id == case.id:
                genome = simpler
                break
            if not candidate or candidate.id in tried or not allowed(candidate):
                continue
            tried.add(candidate.id)
            if len(tried) <= _MOST_TRIES and keeps_the_change(candidate):
                case, genome = candidate, simpler
                kept.append(case)
                break
    # Afresh, since each step kept what happened to look changed.
    for case in reversed(kept[-2:]):
        if (seen := probe([case], UNTIL_DECIDED)) and seen[0].verdict == VERDICT_OF[sign]:
            return seen[0]
    return start


def _simpler(genome: Genome, gene: int) -> Iterator[Genome]:
    """The boldest first."""
    position, *rest = genome[gene]
    plain = [0.0] * max(len(rest), 8)
    options = [(position * share, *plain) for share in (0, 0.5, 0.8, 1)]
    options += [(position * share, *rest) for share in (0, 0.5)]
    for option in options:
        yield (*genome[:gene], option, *genome[gene + 1 :])

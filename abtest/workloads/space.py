"""All the cases that one workload can give in one run, on one kind of lane."""

import random
from dataclasses import dataclass, replace

from abtest.model.case import Case
from abtest.options.groups import WorkloadOptions
from abtest.workloads import sampling
from abtest.workloads.matching import matcher
from abtest.workloads.modes import in_mode
from abtest.workloads.sampling import Draw, Genome
from abtest.workloads.workload import Workload


@dataclass(frozen=True)
class Space:
    workload: Workload
    mode: str
    device: str
    threads: int
    draw: Draw
    wanted: WorkloadOptions

    @property
    def runs_in_full(self) -> bool:
        return bool(sampling.full_space(self.workload, self.draw))

    def ends_within(self, count: int) -> bool:
        """Whether it has no more than `count` cases."""
        if self.runs_in_full or not self.workload.params:
            return True
        return not self.wanted.keyword and count < (
            self.draw.cases or self.workload.cases or sampling.DEFAULT_CASES
        )

    def cases(self) -> list[Case]:
        drawn = sampling.draw_cases(self.workload, self.draw, self.device)
        return [self._finished(case) for case in drawn]

    def drawn(self, count: int) -> list[tuple[Case, Genome]]:
        """The run's whole cases come first. Those that `-k` leaves out count, but are not given."""
        draw = replace(self.draw, cases=count)
        pairs = sampling.draw_with_genomes(self.workload, draw, self.device, lenient=True)
        return [(whole, g) for case, g in pairs if self._matches(whole := self._finished(case))]

    def case_of(self, genome: Genome) -> Case | None:
        case = sampling.case_of(self.workload, genome, self.draw, self.device)
        return whole if case and self._matches(whole := self._finished(case)) else None

    def random_genome(self, rng: random.Random) -> Genome:
        return sampling.random_genome(self.workload, rng)

    def _matches(self, case: Case) -> bool:
        return not self.wanted.keyword or matcher(self.wanted.keyword)(case)

    def _finished(self, case: Case) -> Case:
        return finished(in_mode(case, self.mode), self.threads, self.wanted)


def finished(case: Case, threads: int, wanted: WorkloadOptions) -> Case:
    """With the run's settings. A workload's whole tolerances win."""
    check = case.check if wanted.check else None
    if check:
        rtol = wanted.rtol if check.rtol is None else check.rtol
        check = replace(check, rtol=rtol, atol=wanted.atol if check.atol is None else check.atol)
    return replace(case, threads=threads, check=check)

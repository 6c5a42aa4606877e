"""All the cases that one workload can give in one run, on one kind of lane."""

from dataclasses import dataclass, replace

from abtest.case import Case
from abtest.options import Options
from abtest.workloads.modes import in_mode
from abtest.workloads.sampling import Draw, draw_cases
from abtest.workloads.workload import Workload


@dataclass(frozen=True)
class Space:
    workload: Workload
    mode: str
    device: str
    threads: int
    draw: Draw
    options: Options

    def cases(self) -> list[Case]:
        return [self._finished(case) for case in draw_cases(self.workload, self.draw, self.device)]

    def _finished(self, case: Case) -> Case:
        return finished(in_mode(case, self.mode), self.threads, self.options)


def finished(case: Case, threads: int, options: Options) -> Case:
    """With the run's settings. A workload's own tolerances win."""
    check = case.check if options.check else None
    if check:
        rtol = options.rtol if check.rtol is None else check.rtol
        check = replace(check, rtol=rtol, atol=options.atol if check.atol is None else check.atol)
    return replace(case, threads=threads, check=check)

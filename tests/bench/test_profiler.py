"""What the profiler does with its workers."""

import contextlib

from abtest.bench.profiling.profiler import Profiler
from abtest.lanes.interface import WorkerFault
from abtest.model.case import Case
from abtest.model.profiles import Profile


class Worker:
    def __init__(self, crashes):
        self.crashes, self.is_set_up = crashes, False

    def load(self, *arguments):
        self.is_set_up = True

    def time(self, loops):
        if self.crashes:
            raise WorkerFault("crashed", "crashed with SIGSEGV")

    def unload(self):
        self.time(0)
        self.is_set_up = False


def test_one_sides_fault_leaves_nothing_set_up_on_the_other():
    workers = {"ref": Worker(crashes=False), "new": Worker(crashes=True)}
    case = Case("sum", "", "sum(range(10))")
    with Profiler(lambda case: contextlib.nullcontext(workers)) as profiler:
        assert profiler.profile(case, (0.001, 0.002), samples=False) == Profile(case.id)
    assert not workers["ref"].is_set_up

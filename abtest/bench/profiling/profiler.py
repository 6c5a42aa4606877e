"""Profile one case after another, on a bench's own workers."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from abtest.bench.profiling.frames import merged
from abtest.bench.profiling.sampler import CannotSample, Sampler, is_switched_off
from abtest.bench.profiling.traced import traced
from abtest.lanes.interface import WorkerFault
from abtest.lanes.worker_process import WorkerProcess
from abtest.model.case import Case
from abtest.model.profiles import Profile, Sampled
from abtest.model.records import SIDES

# Of calls on each side. A small change stands out only from many samples.
_SAMPLED_S, _SAMPLED_S_IF_SMALL = 0.3, 1.0
_SMALL_CHANGE = math.log(1.5)
_FEWEST_SAMPLES = 20

Workers = contextlib.AbstractContextManager[dict[str, WorkerProcess]]


class Profiler(contextlib.ExitStack):
    """One pair of workers serves many cases, since torch's profiler is slow to start."""

    def __init__(self, workers_for: Callable[[Case], Workers]) -> None:
        super().__init__()
        self._workers_for = workers_for
        self._kind: tuple[str, int] | None = None
        self._workers: dict[str, WorkerProcess] = {}

    def profile(self, case: Case, times_s: Sequence[float], samples: bool) -> Profile:
        """Empty if the case cannot be profiled: the finding stands without it."""
        if self._kind != (case.device, case.threads):
            self.close()
            self._kind = (case.device, case.threads)
            self._workers = self.enter_context(self._workers_for(case))
        sampled, unsampled = None, ""
        try:
            for worker in self._workers.values():
                worker.load(case, 0, False)
                if not case.whole_process:
                    worker.time(1)
            if samples and not (case.whole_process or is_switched_off()):
                try:
                    sampled = _sampled(self._workers, dict(zip(SIDES, times_s, strict=True)))
                except CannotSample as why:
                    unsampled = str(why)
            profile = traced(self._workers, case, times_s)
            for worker in self._workers.values():
                worker.unload()
        except WorkerFault:
            self._kind, profile = None, Profile(case.id)
            for worker in self._workers.values():  # One of them may still have fixtures set up.
                with contextlib.suppress(WorkerFault):
                    worker.unload()
        return replace(profile, sampled=sampled, unsampled=unsampled)


def _sampled(workers: Mapping[str, WorkerProcess], call_s: Mapping[str, float]) -> Sampled:
    is_small = math.log(max(call_s.values()) / min(call_s.values())) < _SMALL_CHANGE
    with contextlib.ExitStack() as held:
        samplers = {}
        for side in SIDES:
            samplers[side] = Sampler(workers[side], call_s[side], held)
            samplers[side].record(_SAMPLED_S_IF_SMALL if is_small else _SAMPLED_S)
        samples = {side: sampler.samples() for side, sampler in samplers.items()}
    if any(sum(each.stacks.values()) < _FEWEST_SAMPLES for each in samples.values()):
        raise CannotSample("py-spy could read too few stacks")
    return merged(samples, call_s)

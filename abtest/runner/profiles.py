"""Profile both sides of a case, and name what gained or lost the time."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from abtest.case import Case
from abtest.engine.blocks import loops_for
from abtest.findings import Gain
from abtest.lanes.interface import WorkerFault
from abtest.lanes.worker_process import WorkerProcess
from abtest.records import NEW, REF, SIDES
from abtest.runner.bench import Bench

_ROUNDS, _ROUND_S, _MOST_LOOPS = 3, 0.005, 50
_LEAST_SHARE, _SHOWN_A_KIND = 0.15, 3
_LONGEST_NAME = 90

Profile = dict[tuple[str, str], float]


class Profiler(contextlib.ExitStack):
    """One pair of workers serves many cases, since torch's profiler is slow to start."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._bench = bench
        self._kind: tuple[str, int] | None = None
        self._workers: dict[str, WorkerProcess] = {}

    def gains(self, case: Case, times_s: Sequence[float]) -> list[Gain]:
        """Empty if the case cannot be profiled: the finding stands without it."""
        if self._kind != (case.device, case.threads):
            self.close()
            self._kind = (case.device, case.threads)
            self._workers = self.enter_context(self._bench.workers_for(case))
        loops = min(_MOST_LOOPS, loops_for(_ROUND_S, max(times_s)))
        rounds: dict[str, list[Profile]] = {side: [] for side in SIDES}
        try:
            for worker in self._workers.values():
                worker.load(case, 0, False)
                worker.time(1)
            for side in SIDES * (_ROUNDS if max(times_s) < 0.2 else 1):
                answer = self._workers[side].ask("profile", loops=loops)["times"]
                rounds[side].append(
                    {(k, n): s for k, own in answer.items() for n, s in own.items()}
                )
            for worker in self._workers.values():
                worker.unload()
        except WorkerFault:
            self._kind = None
            return []
        quickest = {side: _quickest(own) for side, own in rounds.items()}
        return list(largest_gains(quickest[REF], quickest[NEW], times_s[1] - times_s[0]))


def _quickest(rounds: Sequence[Profile]) -> Profile:
    return {key: min(each.get(key, 0.0) for each in rounds) for key in rounds[0]}


def largest_gains(
    ref: Mapping[tuple[str, str], float], new: Mapping[tuple[str, str], float], change_s: float
) -> Iterator[Gain]:
    """Python functions come in only where torch's own entries leave most of it unexplained."""
    gains = [
        Gain(key[0], key[1][:_LONGEST_NAME], ref.get(key, 0), new.get(key, 0))
        for key in {*ref, *new}
    ]

    def share(gain: Gain) -> float:
        return (gain.new_s - gain.ref_s) / (change_s or 1e-12)

    explained = 0.0
    for kind in ("kernel", "ATen op", "Python function"):
        own = sorted((gain for gain in gains if gain.kind == kind), key=share, reverse=True)
        if explained < 0.5:
            yield from (gain for gain in own[:_SHOWN_A_KIND] if share(gain) >= _LEAST_SHARE)
            explained += sum(map(share, own))

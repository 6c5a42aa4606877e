"""Profile both sides of a case, and name what gained or lost the time."""

import contextlib
import statistics
from collections.abc import Callable, Iterator, Sequence

from abtest.bench.import_profiles import module_gains
from abtest.engine.blocks import loops_for
from abtest.lanes.interface import WorkerFault
from abtest.lanes.worker_process import WorkerProcess
from abtest.model.case import Case
from abtest.model.findings import Gain
from abtest.model.records import NEW, REF, SIDES

_ROUNDS, _ROUND_S, _MOST_LOOPS = 5, 0.003, 15
_LEAST_SHARE, _SHOWN_A_KIND = 0.15, 3
_LONGEST_NAME = 90
_IMPORT_ROUNDS, _SLOW_IMPORT_ROUNDS = 9, 3

Times = dict[tuple[str, str], float]
Workers = contextlib.AbstractContextManager[dict[str, WorkerProcess]]


class Profiler(contextlib.ExitStack):
    """One pair of workers serves many cases, since torch's profiler is slow to start."""

    def __init__(self, workers_for: Callable[[Case], Workers]) -> None:
        super().__init__()
        self._workers_for = workers_for
        self._kind: tuple[str, int] | None = None
        self._workers: dict[str, WorkerProcess] = {}

    def gains(self, case: Case, times_s: Sequence[float]) -> list[Gain]:
        """Empty if the case cannot be profiled: the finding stands without it."""
        if self._kind != (case.device, case.threads):
            self.close()
            self._kind = (case.device, case.threads)
            self._workers = self.enter_context(self._workers_for(case))
        loops = min(_MOST_LOOPS, loops_for(_ROUND_S, max(times_s)))
        usual, few = (_IMPORT_ROUNDS, _SLOW_IMPORT_ROUNDS) if case.whole_process else (_ROUNDS, 1)
        rounds: dict[str, list[Times]] = {side: [] for side in SIDES}
        try:
            for worker in self._workers.values():
                worker.load(case, 0, False)
                if not case.whole_process:
                    worker.time(1)
            for side in SIDES * (usual if max(times_s) < 0.2 else few):
                answer = self._workers[side].ask("profile", loops=loops)["times"]
                rounds[side].append(
                    {(kind, name): answer[kind][name] for kind in answer for name in answer[kind]}
                )
            for worker in self._workers.values():
                worker.unload()
        except WorkerFault:
            self._kind = None
            return []
        change_s = times_s[1] - times_s[0]
        if case.whole_process:
            return module_gains(_by_name(rounds[REF]), _by_name(rounds[NEW]), change_s)
        return list(largest_gains(rounds[REF], rounds[NEW], change_s))


def _by_name(rounds: Sequence[Times]) -> list[dict[str, float]]:
    return [{name: seconds for (_, name), seconds in times.items()} for times in rounds]


def largest_gains(ref: Sequence[Times], new: Sequence[Times], change_s: float) -> Iterator[Gain]:
    """Those that moved with the change in every round. Python's come in if torch's fall short."""
    gains = []
    for key in {*ref[0], *new[0]}:
        before, after = ([times.get(key, 0.0) for times in rounds] for rounds in (ref, new))
        moves = [b - a for a, b in zip(before, after, strict=True)]
        ref_s, move_s = statistics.median(before), statistics.median(moves)
        if all(move * change_s > 0 for move in moves) and move_s / change_s >= _LEAST_SHARE:
            gains.append(Gain(key[0], key[1][:_LONGEST_NAME], ref_s, max(0.0, ref_s + move_s)))
    gains.sort(key=lambda gain: -abs(gain.new_s - gain.ref_s))
    explained_s = 0.0
    for kind in ("kernel", "ATen op", "Python function"):
        if explained_s < abs(change_s) / 2:
            shown = [gain for gain in gains if gain.kind == kind][:_SHOWN_A_KIND]
            explained_s += sum(abs(gain.new_s - gain.ref_s) for gain in shown)
            yield from shown

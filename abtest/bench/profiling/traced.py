"""What the profilers of Python and torch make of a change: ops, kernels, functions and modules."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from abtest.bench.profiling.imports import module_gains
from abtest.bench.profiling.kernels import Kernel, blamed_kernels
from abtest.engine.blocks import loops_for
from abtest.lanes.worker_process import WorkerProcess
from abtest.model.case import Case
from abtest.model.profiles import Blamed, Gain, Profile
from abtest.model.records import NEW, REF, SIDES

_ROUNDS, _ROUND_S, _MOST_LOOPS = 5, 0.003, 15
_LEAST_SHARE, _SHOWN_A_KIND = 0.15, 3
_LONGEST_NAME = 90
_IMPORT_ROUNDS, _SLOW_IMPORT_ROUNDS = 9, 3

Times = dict[tuple[str, str], float]


def traced(workers: Mapping[str, WorkerProcess], case: Case, times_s: Sequence[float]) -> Profile:
    """The workers have the case loaded."""
    loops = min(_MOST_LOOPS, loops_for(_ROUND_S, max(times_s)))
    usual, few = (_IMPORT_ROUNDS, _SLOW_IMPORT_ROUNDS) if case.whole_process else (_ROUNDS, 1)
    rounds: dict[str, list[Times]] = {side: [] for side in SIDES}
    for side in SIDES * (usual if max(times_s) < 0.2 else few):
        answer = workers[side].ask("profile", loops=loops)["times"]
        rounds[side].append(
            {(kind, name): answer[kind][name] for kind in answer for name in answer[kind]}
        )
    change_s = times_s[1] - times_s[0]
    if case.whole_process:
        gains = module_gains(_by_name(rounds[REF]), _by_name(rounds[NEW]), change_s)
        return Profile(case.id, _blamed_modules(gains, change_s), gains)
    blame = blamed_kernels(_kernels(rounds[REF]), _kernels(rounds[NEW]), change_s)
    return Profile(case.id, blame, list(largest_gains(rounds[REF], rounds[NEW], change_s)))


def _blamed_modules(gains: Sequence[Gain], change_s: float) -> list[Blamed]:
    moves = [abs(gain.new_s - gain.ref_s) for gain in gains]
    whole_s = max(abs(change_s), sum(moves))
    return [
        Blamed(f"import {gain.name}", "", False, gain.ref_s, gain.new_s, move / whole_s)
        for gain, move in zip(gains, moves, strict=True)
    ]


def _kernels(rounds: Sequence[Times]) -> dict[str, Kernel]:
    def usual(kind: str, name: str) -> float:
        return statistics.median(times.get((kind, name), 0.0) for times in rounds)

    names = (name for kind, name in rounds[0] if kind == "kernel")
    return {name: Kernel(usual("kernel", name), usual("launches", name)) for name in names}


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

"""Versions of a made-up library, compared by the real engine on the fake machine."""

from dataclasses import dataclass

from abtest.model.case import Case
from abtest.model.metrics import Metric
from abtest.model.records import SIDES
from tests.fake import Noise, Truth, run_fake

MIB = 2**20
SCORE = Metric("score", "points", better="higher", code="score")
BUSY = Metric("cpu_time", "s", threshold=10.0, code="busy", from_turns=True)
CASE = Case("op", "", "pass", metrics=(SCORE, BUSY))


@dataclass(frozen=True)
class Build:
    """How one version really behaves. Each field but the last is named after its metric."""

    time: float = 1e-4
    leak: float = 0
    peak_memory: float = 16 * MIB
    first_call: float = 0.2
    score: object = 0.9
    cpu_time: float = 1.0
    cache_bytes: int = 0


WORSE = {
    "time": 2e-4,
    "leak": 186,
    "peak_memory": 32 * MIB,
    "first_call": 0.6,
    "score": 0.6,
    "cpu_time": 1.5,
}


def compared(old, new, cases, only_metric=None, seed=0, **rules):
    """The workload of `CASE` is as the two builds say, and any others never change."""
    truths = {case.workload: _truth(Build(), Build()) for case in cases}
    truths[CASE.workload] = _truth(old, new)
    noise = Noise(first_call=0.04, memory=0.01)
    how = {"watches": not only_metric, "only_metric": only_metric}
    return run_fake(truths, seed, noise=noise, cases=cases, **how, **rules).result


def _truth(old, new):
    def sides(name):
        return {side: getattr(build, name) for side, build in zip(SIDES, (old, new), strict=True)}

    return Truth(
        call_s=old.time,
        ratio=new.time / old.time,
        leak=sides("leak"),
        cache_bytes={side: size for side, size in sides("cache_bytes").items() if size},
        temporary_bytes=sides("peak_memory"),
        ref_first_call_s=old.first_call,
        first_call_s=new.first_call,
        own={SCORE.code: sides("score"), BUSY.code: sides("cpu_time")},
    )

"""A rough guess at how long cases will take, before any has run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from abtest.engine.constants import SIDE_S
from abtest.model.case import Case
from abtest.stats.constants import PARENTS

# Guesses, which order the first visits and bear on no verdict.
USUAL_VISITS = 8
_IMPORT_TORCH_S = 2.0
_BARE_START_S = 0.2
_CALLS_A_VISIT = 6
_ELEMENT_S = 2e-8
_FLOP_S = 3e-11
_GPU_SPEED_UP = 300
_QUICK_VISIT_S = 3.5 * SIDE_S


def visit_seconds(case: Case) -> float:
    if case.whole_process:
        return _CALLS_A_VISIT * _BARE_START_S
    numel = sum(tensor.numel for tensor in case.tensors.values())
    call_s = numel * _ELEMENT_S + (case.flops or 0) * _FLOP_S
    return _QUICK_VISIT_S + _CALLS_A_VISIT * call_s / (1 if case.device == "cpu" else _GPU_SPEED_UP)


def run_seconds(cases: Sequence[Case], lanes: Mapping[str, int]) -> float:
    """A statement with no tensors and no FLOP count is taken to be quick."""
    work: dict[str, float] = defaultdict(float)
    for case in cases:
        if not case.skip and lanes.get(case.device):
            share = USUAL_VISITS * visit_seconds(case) * case.threads / lanes[case.device]
            work[case.device] += share
    start_s = (
        _IMPORT_TORCH_S if any("torch" in c.setup or c.tensors for c in cases) else _BARE_START_S
    )
    rounds = max(1.0, 2 * PARENTS / max(1, sum(lanes.values())))
    # The last few cases usually call for as many parents again.
    return 2 * start_s * rounds + max(work.values(), default=0)

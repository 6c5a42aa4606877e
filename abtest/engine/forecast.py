"""A rough guess at how long cases will take, before any has run."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from abtest.engine.constants import FEW_CASES, SIDE_S
from abtest.engine.job import Method
from abtest.engine.stretch import warm_up_seconds
from abtest.engine.stretch_plan import with_stretches
from abtest.lanes.placement import Placement
from abtest.model.case import Case
from abtest.model.records import SIDES
from abtest.stats.constants import PARENTS

# Guesses, which order the first visits and bear on no verdict.
USUAL_VISITS = 8
_IMPORT_TORCH_S = 2.0
_BARE_START_S = 0.2
_OWN_START_S = 1.5
_LEAK_PROBE_S = 0.25
_PARENTS_IF_MANY_CASES = 2 * PARENTS  # The last few cases usually call for as many again.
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


def run_seconds(
    cases: Sequence[Case], placement: Placement, stretch_s: float | None, budget_s: float
) -> float:
    """`stretch_s` is the user's. A statement with no tensors or FLOP count is taken to be quick."""
    devices = [place.device for place in placement.places]
    cases = [case for case in cases if not case.skip and case.device in devices]
    if not cases:
        return _OWN_START_S
    uses_torch = any("torch" in case.setup or case.tensors for case in cases)
    import_s = _IMPORT_TORCH_S if uses_torch else _BARE_START_S
    method = with_stretches(Method(), stretch_s, cases, devices, budget_s, import_s)
    cores: Counter[str] = Counter()
    for place in placement.places:
        cores[place.device] += len(place.cpus)
    work_s: dict[str, float] = defaultdict(float)
    for case in cases:
        case_s = USUAL_VISITS * visit_seconds(case) + _spare_time_seconds(case, method, import_s)
        work_s[case.device] += case_s * case.threads / cores[case.device]
    free_cores = cores.total() + len(placement.spare_cpus)
    starts = len(SIDES) * (PARENTS if len(cases) <= FEW_CASES else _PARENTS_IF_MANY_CASES)
    return _OWN_START_S + import_s * max(1.0, starts / free_cores) + max(work_s.values())


def _spare_time_seconds(case: Case, method: Method, import_s: float) -> float:
    """Of the stretch and the leak probe that a case gets in a small run."""
    if not method.stretch_s or case.whole_process:
        return 0.0
    side_s = method.stretch_s + warm_up_seconds(method.stretch_s) + _LEAK_PROBE_S
    return len(SIDES) * (side_s + (import_s if method.fresh else 0.0))

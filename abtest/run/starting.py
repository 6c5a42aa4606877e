"""Start the sides of a new run, and fit its plan to what they turn out to be."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from abtest.bench.interface import Bench
from abtest.engine.probe_plan import counted_cases
from abtest.environments.fingerprint import Description
from abtest.errors import AbtestError
from abtest.lanes.lockdown import locked_clocks
from abtest.model.metrics import INSTRUCTIONS
from abtest.report import formats
from abtest.run.plan import RunPlan


def start(bench: Bench, plan: RunPlan) -> RunPlan:
    """Returns the plan, less what the sides cannot run."""
    if counted_cases(plan.cases, plan.rules):
        plan.hardware.require_valgrind()
    bench.start()
    plan = _without_unusable_gpus(plan, bench.descriptions)
    bench.setup = plan.setup
    return replace(plan, warnings=[*plan.warnings, *_uncounted(plan)])


def _uncounted(plan: RunPlan) -> Iterator[str]:
    if not plan.rules.asks_for(INSTRUCTIONS):
        return
    if on_gpu := sum(case.device != "cpu" for case in plan.cases):
        cases = formats.counted(on_gpu, "GPU case")
        yield f"Instructions are not counted in {cases}: Valgrind does not see a GPU's work."
    if whole := sum(case.whole_process for case in plan.cases):
        cases = formats.counted(whole, "case")
        yield f"Instructions are not counted in {cases} whose calls are whole processes."


def _without_unusable_gpus(plan: RunPlan, descriptions: Mapping[str, Description]) -> RunPlan:
    if all(case.device == "cpu" for case in plan.cases):
        return replace(plan, hardware=replace(plan.hardware, gpus=()))
    builds = {side: about["build"] for side, about in descriptions.items()}
    lacking = [side for side, build in builds.items() if not build.get("CUDA works")]
    if not lacking:
        return plan
    cpu_only = not builds[lacking[0]].get("torch CUDA")
    why = "has no CUDA build of torch" if cpu_only else "cannot start CUDA"
    who = "Each side" if len(lacking) > 1 else f"The {lacking[0]} side"
    problem = f"{who} {why}"
    cases = [case for case in plan.cases if case.device == "cpu"]
    if not cases:
        raise AbtestError(f"{problem}, and every case is for a GPU.")
    # Two CPU builds on a machine that happens to have a GPU are no shortfall.
    expected = len(lacking) == 2 and cpu_only and not plan.options.placement.asks_for_gpus
    expected = expected and {c.workload for c in cases} == {c.workload for c in plan.cases}
    shortfalls = list(plan.hardware.shortfalls)
    if not expected:
        shortfalls.append(f"{problem}, so only the CPU cases run.")
    return replace(
        plan, cases=cases, hardware=replace(plan.hardware, gpus=(), shortfalls=shortfalls)
    )


def lockdown(plan: RunPlan) -> contextlib.AbstractContextManager[list[str]]:
    """Gives a warning for each GPU that stays unlocked."""
    if not plan.options.placement.gpu_lockdown:
        return contextlib.nullcontext([])
    if not plan.hardware.gpus:
        return contextlib.nullcontext(["--gpu-lockdown does nothing: no GPU is used."])
    return locked_clocks(plan.hardware.gpus)

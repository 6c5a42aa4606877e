"""Ask the sides about a run's models, which the coordinator cannot import."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from abtest.bench.hardware import find_hardware
from abtest.bench.processes import executor_for
from abtest.bench.setup import Sides
from abtest.errors import AbtestError
from abtest.lanes import cpus
from abtest.lanes.interface import WorkerFault
from abtest.lanes.placement import Place
from abtest.model.records import NEW, REF, SIDES
from abtest.options.run import RunOptions
from abtest.workloads.models import ModelArguments
from abtest.workloads.workload import Workload, leading_imports

_Answer = Mapping[str, Any] | WorkerFault


def inquire(
    models: Sequence[Workload], sides: Sides, options: RunOptions
) -> dict[str, ModelArguments]:
    """What each takes. A Hugging Face model is downloaded now, outside the run's budget."""
    cores = find_hardware(replace(options.placement, device=())).cores  # Here, even with Ray.
    place, method = Place((cores[-1],), None), options.method
    are_alike = all(each[REF] == each[NEW] for each in (sides.environments, sides.variables))
    # Importing transformers takes seconds, which need not be spent again on each model.
    imports = list(dict.fromkeys(name for m in models for name in leading_imports(m.setup)))
    preload = dict.fromkeys(SIDES, imports if cpus.CAN_FORK_AFTER_IMPORTS else ())
    found = {}
    # In this order, an interruption cancels the requests before it waits for their threads.
    with (
        ThreadPoolExecutor(len(SIDES)) as threads,
        executor_for(sides, method, options.placement.max_memory, preload) as executor,
    ):
        executor.start_parents(place, [0], cores)  # Or both would import on the first asker's core.

        def ask(side: str, model: Workload) -> _Answer:
            own_place = Place((cores[-1] if side == REF else cores[0],), None)
            request = {**model.inquiry, "dry_run": options.control.dry_run}
            try:
                answer = executor.ask(own_place, 0, side, method.timeout, "discover", **request)
            except WorkerFault as fault:
                return fault
            return dict(answer["benchmarks"])

        for model in {model.name: model for model in models}.values():
            asked = {s: threads.submit(ask, s, model) for s in ([REF] if are_alike else SIDES)}
            answers = {side: future.result() for side, future in asked.items()}
            if arguments := _arguments(model, answers, sides):
                found[model.name] = arguments
    return found


def _arguments(
    model: Workload, answers: Mapping[str, _Answer], sides: Sides
) -> ModelArguments | None:
    """A model that fails on one side is left to fail its case there: that may be the regression."""
    told = {side: a for side, a in answers.items() if not isinstance(a, WorkerFault)}
    for side, answer in told.items():
        if missing := answer.get("missing"):
            raise AbtestError(
                f"--model {model.name} needs {missing}, which {sides.environments[side].name} "
                f"lacks. Install it there, or give `--with {missing}` if abtest creates it."
            )
    if not told and model.inquiry["kind"] == "pretrained":
        raise AbtestError(f"--model: {model.name} cannot be loaded: {answers[REF]}")
    if not told:
        return None
    names = {name for answer in told.values() for name in answer["names"]}
    first, *others = (answer.get("modules", ()) for answer in told.values())
    modules = tuple(module for module in first if all(module in other for other in others))
    return ModelArguments(names, any(answer["takes_any"] for answer in told.values()), modules)

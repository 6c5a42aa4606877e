"""Apply --param, --dtype and --mode to workloads."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.options.groups import WorkloadOptions
from abtest.workloads.modes import with_gradients
from abtest.workloads.params import Choice, Derived, Fixed, in_place_of
from abtest.workloads.tables.params import as_meant
from abtest.workloads.workload import Workload


def narrowed(
    by_mode: Mapping[str, Sequence[Workload]],
    wanted: WorkloadOptions,
    alone: bool,
    model_arguments: Collection[str] = (),
) -> tuple[dict[str, list[Workload]], list[str]]:
    """The workloads that remain, and a note on the rest. `alone`: the run has no other cases."""
    if alone:
        every = [workload for workloads in by_mode.values() for workload in workloads]
        _check_names(every, wanted, model_arguments)
    kept: dict[str, list[Workload]] = {}
    lacking: dict[str, dict[str, None]] = {}
    for mode, workloads in by_mode.items():
        kept[mode] = []
        for workload in workloads:
            narrow = _with_dtypes(_with_params(workload, wanted.param), wanted.dtype)
            lacks = "backward pass" if narrow else " or ".join(wanted.dtype)
            if narrow and mode != "fwd":
                narrow = with_gradients(narrow)
            if narrow and mode in narrow.modes:
                kept[mode].append(narrow)
            else:
                lacks = "forward pass" if narrow and mode == "fwd" else lacks
                lacking.setdefault(lacks, {})[workload.name] = None
    notes = [
        f"{', '.join(names)} are left out: they have no {what}."
        if len(names) > 1
        else f"{min(names)} is left out: it has no {what}."
        for what, names in lacking.items()
    ]
    if alone and not any(kept.values()):
        raise AbtestError(" ".join(notes))
    return kept, notes


def _check_names(
    workloads: Sequence[Workload], wanted: WorkloadOptions, model_arguments: Collection[str]
) -> None:
    names = {name for workload in workloads for name in workload.params}.union(model_arguments)
    for name in sorted(wanted.param.keys() - names):
        shown = [name for name in names if not name.startswith("_")]
        raise AbtestError(f"--param: no chosen workload has {name!r}.{suggestion(name, shown)}")
    choices = [workload.params.get("dtype") for workload in workloads]
    offered = {str(value).lower() for c in choices if isinstance(c, Choice) for value in c.values}
    for dtype in sorted(set(wanted.dtype) - offered):
        raise AbtestError(f"--dtype: no chosen workload has {dtype!r}.{suggestion(dtype, offered)}")


def _with_params(workload: Workload, given: Mapping[str, Any]) -> Workload:
    params, fixed = dict(workload.params), tuple(name for name in given if name in workload.params)
    for name in fixed:
        param, value = params[name], as_meant(name, given[name])
        param = param.instead_of if isinstance(param, Fixed) else param
        if isinstance(param, Derived):
            raise AbtestError(
                f"--param: {workload.name} computes {name} as {param.expression.source}, "
                "so fix what that uses."
            )
        if isinstance(param, Choice):
            # `--param mode=1` means the choice "1" if that is how the suite has it.
            value = next((choice for choice in param.values if str(choice) == str(value)), value)
        params[name] = in_place_of(param, Choice([value], [1]))
    return replace(workload, params=params, fixed=(*workload.fixed, *fixed))


def _with_dtypes(workload: Workload, dtypes: tuple[str, ...]) -> Workload | None:
    choice = workload.params.get("dtype")
    if not dtypes or not isinstance(choice, Choice):
        return workload
    if not (kept := [value for value in choice.values if str(value).lower() in dtypes]):
        return None
    return replace(workload, params={**workload.params, "dtype": Choice(kept, [1] * len(kept))})

"""From recordings to cases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.model.case import HELPERS, WITH_INDICES, Case, Check, TensorSpec
from abtest.options.values import as_code
from abtest.workloads.recorded.call import Call, Constant, Device, mapped
from abtest.workloads.recorded.contents import flops_of, with_contents
from abtest.workloads.recorded.logs import read_log
from abtest.workloads.recorded.traces import read_trace

FLOATS = ("float16", "bfloat16", "float32", "float64")
_SUFFIXES = re.compile(r"(\.pt\.trace)?\.(json|txt|log)(\.gz)?$|\.gz$", re.IGNORECASE)
# Repeated in place, these would drift to denormals or infinity, which take another time.
_DRIFTS = re.compile(r"(mul|div|pow|exp|log|r?sqrt|lerp|dropout|square|leaky_relu)_$")
_ONLY_SELECTS = re.compile(
    r"sort|topk|kthvalue|a?(max|min)|unique|clone|copy_?|contiguous|cat|concatenate|stack|flip"
    r"|gather|index|index_select|masked_select|take|embedding|where|clamp|max_pool\dd"
)
_CONVOLVES = re.compile(r"conv(\dd|_transpose|olution)")
_RUNNING_TOTALS = ("cumsum", "cumsum_", "cumprod", "cumprod_", "logcumsumexp")
_TIES_CHECK = "result[0] if isinstance(result, tuple) else result"


@dataclass(frozen=True)
class Recording:
    calls: Sequence[Call]
    """Those that were asked for."""
    total: int


Recordings = dict[str, Recording]


def is_aten(op: str) -> bool:
    return bool(re.match(r"(torch\.ops\.)?aten(\.|::)", op, re.IGNORECASE))


def read_recordings(paths: Sequence[Path], ops: Sequence[str]) -> tuple[Recordings, list[str]]:
    """Each model's calls, or only those of `ops`; and a note on each other file in a folder."""
    models: dict[str, list[Call]] = {}
    notes = []
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        name = _SUFFIXES.sub("", file.name)
        try:
            models[str(file) if name in models else name] = _read(file)
        except AbtestError as error:
            if file in paths:
                raise
            notes.append(f"A file is left out: {error}")
    if notes and not models:
        raise AbtestError(" ".join(notes))
    known = {name for calls in models.values() for call in calls for name in _names(call)}
    wanted = {op.lower().removeprefix("torch.ops.").replace("::", ".") for op in ops}
    for op in sorted(wanted - known):
        raise AbtestError(f"--op: the recordings have no {op}.{suggestion(op, known)}")
    return {
        name: Recording(
            [c for c in calls if not ops or wanted & _names(c)], sum(c.count for c in calls)
        )
        for name, calls in models.items()
    }, notes


def _read(file: Path) -> list[Call]:
    is_trace = ".json" in file.name.lower() or file.suffix.lower() == ".gz"
    if not (calls := [call for call in (read_trace if is_trace else read_log)(file) if call.count]):
        raise AbtestError(f"{file} records no ATen call.")
    return calls


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    named = (f for f in path.rglob("*") if f.is_file() and _SUFFIXES.search(f.name))
    others = (".", "license", "readme")
    if not (files := sorted(f for f in named if not f.name.lower().startswith(others))):
        raise AbtestError(f"{path} holds no operator log (.txt) or trace (.json, .json.gz).")
    return files


def _names(call: Call) -> set[str]:
    return {call.op.lower(), *[f"{call.op}.{call.overload}".lower()] * bool(call.overload)}


def recorded_cases(model: str, recording: Recording, dtype: str | None, device: str) -> list[Case]:
    """Floats are recast to `dtype`. Calls that come out alike share a case."""
    cases: dict[str, Case] = {}
    for call in recording.calls:
        case = _case(model, call, dtype, device)
        earlier = cases[case.id].weight if case.id in cases else 0
        cases[case.id] = replace(case, weight=earlier + call.count, model_calls=recording.total)
    return list(cases.values())


def _case(model: str, call: Call, dtype: str | None, device: str) -> Case:
    if call.problem:
        params = {"problem": call.problem}
        return Case(call.op, "", "pass", params, device=device, model=model, skip=call.problem)

    def recast(value: Any) -> Any:
        if dtype and isinstance(value, TensorSpec) and value.dtype in FLOATS:
            return replace(value, dtype=dtype)
        is_float = isinstance(value, Constant) and value.name in FLOATS
        return Constant(dtype) if dtype and is_float else value

    name = call.op.removeprefix("aten.")
    args = with_contents(name, mapped(call.args, recast))
    kwargs = {key: mapped(value, recast) for key, value in call.kwargs.items()}
    tensors: dict[str, TensorSpec] = {}
    code = [_code(value, tensors) for value in args]
    code += [f"**{{{key!r}: {_code(value, tensors)}}}" for key, value in kwargs.items()]
    finder = "logged" if call.overload else "traced"
    start = repr(f"{name}.{call.overload}") if call.overload else f"{name!r}, device"
    setup = (
        f"import torch\nfrom {HELPERS}.aten import {finder}\n"
        f"call = {finder}({', '.join([start, *code])})"
    )
    drifts = _DRIFTS.search(name) and args and isinstance(args[0], TensorSpec)
    first = next(iter(tensors.values()), None)
    shown = [*map(_shown, args), *(f"{key}={_shown(value)}" for key, value in kwargs.items())]
    return Case(
        workload=call.op,
        setup=setup + "\noriginal = t0.clone()" * bool(drifts),
        stmt="call()",
        restore="t0.copy_(original)" * bool(drifts),
        params=({"dtype": first.dtype, "shape": list(first.shape)} if first else {})
        | {"args": ", ".join(shown[1:] if args and args[0] is first else shown)},
        tensors=tensors,
        device=device,
        mutates=True,
        requires=("torch",),
        flops=flops_of(name, args),
        check=_check_of(name, first),
        model=model,
    )


def _check_of(operator: str, first: TensorSpec | None) -> Check:
    return Check(
        code=_TIES_CHECK if operator in WITH_INDICES else "",
        exact=bool(_ONLY_SELECTS.fullmatch(operator)),
        terms=first.numel if first and operator in _RUNNING_TOTALS else None,
        tf32=bool(_CONVOLVES.search(operator)),
    )


def _code(value: Any, tensors: dict[str, TensorSpec]) -> str:
    match value:
        case TensorSpec():
            tensors[name := f"t{len(tensors)}"] = value
            return name
        case list():
            return f"[{', '.join(_code(item, tensors) for item in value)}]"
        case Constant(name):
            return f"torch.{name}"
        case Device():
            return "torch.device(device)"
    return as_code(value)


def _shown(value: Any) -> str:
    match value:
        case TensorSpec():
            return f"T({'×'.join(map(str, value.shape))})"
        case list():
            return f"[{','.join(map(_shown, value))}]"
        case Constant(name):
            return name
        case Device():
            return "device"
    return repr(value)

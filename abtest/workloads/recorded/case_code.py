"""Write the case that replays one recorded call."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from abtest.model.case import HELPERS, WITH_INDICES, Case, Check, TensorSpec
from abtest.options.values import as_code
from abtest.workloads.recorded.call import Call, Constant, Device
from abtest.workloads.recorded.contents import flops_of, with_contents

# Repeated in place, these would drift to denormals or infinity, which take another time.
_DRIFTS = re.compile(r"(mul|div|pow|exp|log|r?sqrt|lerp|dropout|square|leaky_relu)_$")
_ONLY_SELECTS = re.compile(
    r"sort|topk|kthvalue|a?(max|min)|unique|clone|copy_?|contiguous|cat|concatenate|stack|flip"
    r"|gather|index|index_select|masked_select|take|embedding|where|clamp|max_pool\dd"
)
_CONVOLVES = re.compile(r"conv(\dd|_transpose|olution)")
_RUNNING_TOTALS = ("cumsum", "cumsum_", "cumprod", "cumprod_", "logcumsumexp")
_TIES_CHECK = "result[0] if isinstance(result, tuple) else result"


def case_of_call(call: Call, model: str, device: str) -> Case:
    if call.problem:
        params = {"problem": call.problem}
        return Case(call.op, "", "pass", params, device=device, model=model, skip=call.problem)
    name = call.op.removeprefix("aten.")
    args = with_contents(name, call.args)
    setup, tensors = _setup(name, call.overload, args, call.kwargs)
    restore = ""
    if _DRIFTS.search(name) and args and isinstance(args[0], TensorSpec):
        setup += "\noriginal = t0.clone()"
        restore = "t0.copy_(original)"
    first = next(iter(tensors.values()), None)
    return Case(
        workload=call.op,
        setup=setup,
        stmt="call()",
        restore=restore,
        params=_params(first, args, call.kwargs),
        tensors=tensors,
        device=device,
        mutates=True,
        requires=("torch",),
        flops=flops_of(name, args),
        check=_check_of(name, first),
        model=model,
    )


def _setup(
    name: str, overload: str | None, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[str, dict[str, TensorSpec]]:
    """Code that defines `call`, and the tensors that it names."""
    if overload:
        finder, code = "logged", [repr(f"{name}.{overload}")]
    else:
        finder, code = "traced", [repr(name), "device"]
    tensors: dict[str, TensorSpec] = {}
    code += [_code(value, tensors) for value in args]
    code += [f"**{{{key!r}: {_code(value, tensors)}}}" for key, value in kwargs.items()]
    imports = f"import torch\nfrom {HELPERS}.aten import {finder}\n"
    return f"{imports}call = {finder}({', '.join(code)})", tensors


def _params(
    first: TensorSpec | None, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """What a report shows of the call: its first tensor, and then the other arguments."""
    params: dict[str, Any] = {}
    if first:
        params = {"dtype": first.dtype, "shape": list(first.shape)}
    others = args[1:] if args and args[0] is first else args
    shown = [*map(_shown, others), *(f"{key}={_shown(value)}" for key, value in kwargs.items())]
    return params | {"args": ", ".join(shown)}


def _check_of(operator: str, first: TensorSpec | None) -> Check:
    return Check(
        code=_TIES_CHECK if operator in WITH_INDICES else "",
        exact=bool(_ONLY_SELECTS.fullmatch(operator)),
        terms=first.numel if first and operator in _RUNNING_TOTALS else None,
        tf32=bool(_CONVOLVES.search(operator)),
    )


def _code(value: Any, tensors: dict[str, TensorSpec]) -> str:
    """Each tensor gets the next variable, and is added to `tensors`."""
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

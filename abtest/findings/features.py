"""What a rule may say about a case: its parameters, and what follows from them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from abtest.model.case import Case

_LAYOUT_PARAMS = ("shape", "steps", "layout")
_ALIGNMENTS = (2, 8, 16, 64)


class Feature(NamedTuple):
    name: str
    """For a yes-or-no feature, a sentence with `{}` where its "not" goes."""
    oddness: float = 0.0
    """How much better a rule must fit for this to be preferred to a plain parameter."""


NUMEL = Feature("numel")


def features_of(case: Case) -> dict[Feature, Any]:
    found: dict[Feature, Any] = {}
    for name, value in case.params.items():
        if not isinstance(value, list | dict):
            found[Feature(name)] = value
        elif name not in _LAYOUT_PARAMS:
            found[Feature(name, 0.2)] = str(value).replace(" ", "")
            if _are_sizes(value):
                for index, size in enumerate(value):
                    found[Feature(f"{name}[{index}]", 0.2)] = size
    for feature, value in _of_first_tensor(case):
        found.setdefault(feature, value)
    for feature, value in list(found.items()):
        if type(value) is int and value > 0 and feature.name not in ("dim", "ndim"):
            found.update(_of_size(feature, value))
    return found


def _of_size(feature: Feature, size: int) -> Iterator[tuple[Feature, bool]]:
    name = feature.name.replace("{", "{{").replace("}", "}}")
    yield Feature(f"{name} is {{}}a power of two", feature.oddness + 0.2), size.bit_count() == 1
    for step in _ALIGNMENTS:
        aligned = Feature(f"{name} is {{}}a multiple of {step}", feature.oddness + 0.3)
        yield aligned, size % step == 0


def _are_sizes(value: Any) -> bool:
    return isinstance(value, list) and 0 < len(value) <= 8 and all(type(n) is int for n in value)


def _of_first_tensor(case: Case) -> Iterator[tuple[Feature, Any]]:
    spec = case.tensors.get("x") or next(iter(case.tensors.values()), None)
    shape = spec.shape if spec else case.params.get("shape")
    if not shape or not _are_sizes(list(shape) if isinstance(shape, tuple) else shape):
        return
    yield NUMEL, math.prod(shape)
    yield Feature("ndim", 0.1), len(shape)
    yield Feature("the last dimension", 0.15), shape[-1]
    yield Feature("the first dimension", 0.2), shape[0]
    layout = spec.layout if spec else range(len(shape))
    in_memory = [dim for dim in layout if shape[dim] > 1]
    if spec and not spec.strides:
        sliced = any(step > 1 for step in spec.steps)
        permuted = in_memory != sorted(in_memory)
        yield Feature("the input is {}contiguous", 0.05), not sliced and not permuted
        yield Feature("the input is {}a strided slice", 0.1), sliced
        yield Feature("the input is {}permuted in memory", 0.1), permuted
    dim = case.params.get("dim")
    if type(dim) is int and -len(shape) <= dim < len(shape):
        dim %= len(shape)
        yield Feature("dim is {}the last", 0.05), dim == len(shape) - 1
        yield Feature("dim is {}the innermost in memory", 0.15), in_memory[-1:] == [dim]
        yield Feature("the reduced length", 0.1), shape[dim]

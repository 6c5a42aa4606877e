"""Work out one of a workload's tensors for the parameters that were drawn."""

from collections.abc import Mapping
from typing import Any

from abtest.errors import suggestion
from abtest.model.case import ITEM_BYTES, TensorSpec
from abtest.options import values
from abtest.workloads.expressions import Expression

PATTERNS = ("random", "sorted", "reversed", "few")


def tensor_spec(
    name: str, expressions: Mapping[str, Expression], variables: Mapping[str, Any]
) -> TensorSpec:
    """Raises ValueError, with a message for the suite's author."""

    def value_of(key: str, default: Any) -> Any:
        return expressions[key](variables) if key in expressions else default

    def whole_numbers(key: str, default: tuple[int, ...]) -> tuple[int, ...]:
        value = value_of(key, default)
        items = tuple(value) if isinstance(value, list | tuple) else (value,)
        if not all(type(item) is int and item >= 0 for item in items):
            raise ValueError(f"tensor {name!r}: {key} must be whole numbers, not {value!r}")
        return items

    shape = whole_numbers("shape", ())
    dims = tuple(range(len(shape)))
    steps = whole_numbers("steps", (1,) * len(shape))
    layout = whole_numbers("layout", dims)
    dtype = values.dtype(value_of("dtype", "float32"))
    if dtype not in ITEM_BYTES:
        hint = suggestion(dtype, ITEM_BYTES)
        raise ValueError(f"tensor {name!r}: unknown dtype {dtype!r}.{hint}")
    if len(steps) != len(shape) or 0 in steps:
        raise ValueError(f"tensor {name!r}: steps needs a number from 1 up for each dimension")
    if tuple(sorted(layout)) != dims:
        raise ValueError(f"tensor {name!r}: layout must list each dimension once")
    pattern = values.one_of(*PATTERNS)(value_of("values", "random"))
    bounds = value_of("range", ())
    if not _are_bounds(bounds):
        raise ValueError(f"tensor {name!r}: range must be [lowest, highest], not {bounds!r}")
    stored_pattern = "" if pattern == "random" else pattern
    return TensorSpec(shape, dtype, steps, layout, (), stored_pattern, tuple(bounds))


def _are_bounds(bounds: Any) -> bool:
    if not isinstance(bounds, list | tuple):
        return False
    if not bounds:
        return True  # The dtype's usual range.
    return len(bounds) == 2 and values.number(bounds[0]) <= values.number(bounds[1])

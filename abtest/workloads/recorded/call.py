"""One recorded call, whichever format it came in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from abtest.model.case import TensorSpec


@dataclass(frozen=True)
class Constant:
    """An attribute of torch: a dtype, a layout or a memory format."""

    name: str


@dataclass(frozen=True)
class Device:
    """Wherever the call is replayed."""


@dataclass(frozen=True)
class Call:
    """Arguments are plain data, lists, `TensorSpec`s and the two kinds above."""

    op: str
    count: int
    overload: str | None = None
    """None in a trace, where the arguments must be matched to a schema."""
    args: list[Any] = field(default_factory=list)
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    problem: str = ""
    """Why it cannot be rebuilt."""


class Unreadable(Exception):
    """One call is beyond rebuilding. The rest of the file is still good."""


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    return [mapped(item, change) for item in value] if isinstance(value, list) else change(value)


def tensor(shape: Any, dtype: str, strides: Any = None) -> TensorSpec:
    for sizes in (shape, strides or shape):
        are_whole = isinstance(sizes, list) and all(
            type(size) is int and 0 <= size < 2**63 for size in sizes
        )
        if not are_whole or len(sizes) != len(shape):
            raise Unreadable("a tensor's sizes are not whole numbers")
    return TensorSpec.plain(shape, dtype, strides=tuple(strides or ()))

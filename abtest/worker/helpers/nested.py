"""The tensors inside containers and objects, and copies of those with other tensors in place."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, MutableMapping
from types import ModuleType
from typing import Any, Callable

import torch

_DEEPEST = 8

Step = tuple[bool, Any]
"""Whether it is to an attribute, and the attribute's name or the item's key."""


def parts_of(value: Any, objects: bool = True) -> dict[Step, Any]:
    """Without `objects`, only containers and dataclasses have parts."""
    if isinstance(value, Mapping):
        return {(False, key): item for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return {(False, index): item for index, item in enumerate(value)}
    if isinstance(value, (torch.Tensor, ModuleType)) or callable(value):
        return {}
    attributes = getattr(value, "__dict__", ()) if objects else ()
    names = getattr(value, "__dataclass_fields__", attributes)
    return {(True, name): getattr(value, name) for name in names if hasattr(value, name)}


def tensors_in(
    value: Any, objects: bool = True, path: tuple[Step, ...] = ()
) -> Iterator[tuple[tuple[Step, ...], Any]]:
    """Each with the way to it."""
    if isinstance(value, torch.Tensor):
        yield path, value
    if len(path) < _DEEPEST:
        for step, part in parts_of(value, objects).items():
            yield from tensors_in(part, objects, (*path, step))


def mapped(value: Any, change: Callable[[Any], Any], objects: bool = True, depth: int = 0) -> Any:
    """In the order of `tensors_in`. What holds no tensor is not copied."""
    if isinstance(value, torch.Tensor):
        return change(value)
    parts = parts_of(value, objects) if depth < _DEEPEST else {}
    fresh = {step: mapped(part, change, objects, depth + 1) for step, part in parts.items()}
    changed = {step: part for step, part in fresh.items() if part is not parts[step]}
    return with_parts(value, changed) if changed else value


def with_parts(value: Any, parts: Mapping[Step, Any]) -> Any:
    """A copy, made without the class's own `__init__` where that can be done."""
    if isinstance(value, tuple):
        items = [parts.get((False, index), item) for index, item in enumerate(value)]
        return getattr(type(value), "_make", type(value))(items)
    is_frozen = isinstance(value, Mapping) and not isinstance(value, MutableMapping)
    made = dict(value) if is_frozen else copy.copy(value)
    for (is_attribute, key), part in parts.items():
        if is_attribute:
            object.__setattr__(made, key, part)
        else:
            made[key] = part
    return made

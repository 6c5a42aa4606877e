"""Find a recorded ATen call's operator in this torch."""

from __future__ import annotations

import functools
from typing import Any

import torch

_RENAMED = {"sum.SymInt": "sum.dim_IntList"}


def _packet(name: str) -> Any:
    if not hasattr(torch.ops.aten, name):
        raise NotImplementedError(f"this torch has no aten.{name}")
    return getattr(torch.ops.aten, name)


def logged(name: str, *args: Any, **kwargs: Any) -> Any:
    """If the overload is gone, torch picks one by the arguments."""
    base, _, overload = name.partition(".")
    packet = _packet(base)
    for candidate in (overload, _RENAMED.get(name, "").partition(".")[2]):
        if candidate and candidate in packet.overloads():
            return functools.partial(getattr(packet, candidate), *args, **kwargs)
    return functools.partial(packet, *args, **kwargs)


def traced(name: str, device: str, *values: Any) -> Any:
    """A trace has no overload, gives keywords by position, and has None for what it left out."""
    packet = _packet(name)
    for op in (getattr(packet, overload) for overload in packet.overloads()):
        arguments = op._schema.arguments
        if len(arguments) == len(values) and all(map(_fits, arguments, values)):
            positional, keywords = [], {}
            for argument, value in zip(arguments, values):
                if argument.kwarg_only:
                    keywords[argument.name] = _filled(argument, value, device)
                else:
                    positional.append(_filled(argument, value, device))
            return functools.partial(op, *positional, **keywords)
    raise NotImplementedError(f"the trace does not record enough of aten.{name}'s arguments")


def _filled(argument: Any, value: Any, device: str) -> Any:
    if "Device" in str(argument.type):
        return torch.device(device)
    return argument.default_value if value is None and not _optional(argument) else value


def _optional(argument: Any) -> bool:
    return str(argument.type).startswith("Optional")


def _fits(argument: Any, value: Any) -> bool:
    kind = str(argument.type)
    if value is None:
        return kind == "Device" or _optional(argument) or bool(argument.has_default_value())
    is_list, takes_a_list = isinstance(value, list), "List" in kind
    if is_list != takes_a_list:
        return False
    if is_list and not value:
        return True
    item = value[0] if is_list else value
    if isinstance(item, torch.Tensor):
        return "Tensor" in kind
    allowed = {bool: ("bool",), int: ("int", "float"), float: ("float",)}.get(type(item), ())
    return any(word in kind for word in (*allowed, "number"))

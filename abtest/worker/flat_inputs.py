"""Take a statement's inputs apart, to see whether the sides start from the same data."""

from __future__ import annotations

import dataclasses
import functools
import sys
import types
from typing import Any

from .flatten import Flat

_MOST_HELD = 1000


class FlatInputs(Flat):
    """Also finds the data that a model, an object or a function of the case's own holds.

    Unlike in a result, the rest of an object is passed over: a path or a date may be a side's own.
    """

    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__()
        self.has_model = False
        self._names = names

    def fresh(self) -> Flat:
        return FlatInputs(self._names)

    def add_other(self, value: Any, path: str) -> None:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            self.add({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, path)
        elif numpy and hasattr(type(value), "__array__"):
            self.add(numpy.asarray(value), path)
        elif torch and isinstance(value, torch.nn.Module):
            self.has_model = True
            self.add([*value.parameters(), *value.buffers()], path)
        elif isinstance(value, functools.partial):
            self.add((value.args, value.keywords), path)
        elif isinstance(value, types.MethodType):
            self.add(value.__self__, path)
        elif isinstance(value, types.FunctionType):
            is_from_the_case = value.__globals__ is self._names
            global_names = value.__code__.co_names if is_from_the_case else ()
            used = [self._names.get(name) for name in global_names]
            self._add_arrays_among([*used, *map(_contents, value.__closure__ or ())], path)
        elif not isinstance(value, (type, types.ModuleType)):
            held = getattr(value, "__dict__", {}).items()
            self._add_arrays_among([item for name, item in held if name[:1] != "_"], path)

    def _add_arrays_among(self, values: list[Any], path: str, levels: int = 2) -> None:
        # The rest may be a side's own business, such as a version or a process id.
        for value in values:
            if hasattr(type(value), "__array__") or hasattr(type(value), "state_dict"):
                self.add(value, path)
            elif levels and isinstance(value, (list, tuple, dict)) and len(value) <= _MOST_HELD:
                items = value.values() if isinstance(value, dict) else value
                self._add_arrays_among(list(items), path, levels - 1)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None

"""Take a result apart, objects and all. What cannot be read is named, and never passed over."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import types
from collections import abc, defaultdict, deque
from typing import Any

from .flatten import LAYOUT, OPTIONAL, UNREAD, Flat
from .tables import add_table_or_sparse

_MOST_OBJECTS = 200_000
_MADE_AT_RUN_TIME = 1 << 9  # Py_TPFLAGS_HEAPTYPE, which every class written in Python has.
_LIBRARIES_READ_IN_FULL = ("numpy", "torch", "collections", "fractions")
_BOOKKEEPING = ("__dict__", "__weakref__", "__orig_class__")
# For each of these, `str` says all that there is to say.
_SAID_BY_STR = {
    "datetime": ("datetime", "date", "time", "timedelta", "timezone"),
    "pathlib": ("PurePath",),
    "uuid": ("UUID",),
    "zoneinfo": ("ZoneInfo",),
    "numpy": ("dtype",),
    "torch": ("dtype", "device", "layout"),
    "pandas": ("Period", "Interval"),
}


class FlatResult(Flat):
    def __init__(self) -> None:
        super().__init__()
        self._objects = 0

    def fresh(self) -> Flat:
        return FlatResult()

    def add_other(self, value: Any, path: str) -> None:
        self._objects += 1
        if self._objects > _MOST_OBJECTS:
            raise RecursionError("it holds too many objects")
        try:
            if not (self._add_familiar(value, path) or add_table_or_sparse(self, value, path)):
                self._add_object(value, path)
        except (RecursionError, MemoryError):
            raise
        except Exception:
            self._add_unread(value, path)

    def add_extras(self, value: Any, path: str) -> None:
        if _is_a(value, "enum", "Enum"):
            self.note(f"{path}.name", _member(value), OPTIONAL)
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            self.note(f"{path}._fields", ", ".join(value._fields), OPTIONAL)
        elif _is_a(value, "torch", "Tensor"):
            if any(names := getattr(value, "names", ())):
                self.add(names, f"{path}.names")
            # Torch leaves private marks of its own on a tensor, as when it compiles.
            self._add_attributes(_public(vars(value)), path, are_all=False)
        elif type(value) is deque:
            self.note(f"{path}.maxlen", str(value.maxlen), OPTIONAL)
        elif type(value) is defaultdict:
            name = getattr(value.default_factory, "__name__", "")
            self.note(f"{path}.default_factory", name, OPTIONAL)
        elif type(value).__module__.partition(".")[0] not in _LIBRARIES_READ_IN_FULL:
            held = _attributes(value)
            if isinstance(value, abc.Mapping) and not isinstance(value, dict):
                # Its items were read, and this is where it keeps them, in whatever order.
                held = _public(held)
            self._add_attributes(held, path, are_all=False)

    def _add_array(self, value: Any, path: str) -> None:
        if hasattr(value, "data_ptr") and value.numel() and not value.data_ptr():
            self._add_unread(value, path)  # A tensor that only wraps others.
        else:
            super()._add_array(value, path)

    def _add_unread(self, value: Any, path: str) -> None:
        self.note(path, f"of type {type(value).__name__}", UNREAD)

    def _add_familiar(self, value: Any, path: str) -> bool:
        """Kinds whose meaning is known, so that how a release stores them does not matter."""
        if _is_a(value, "enum", "Enum"):
            self.note(path, _member(value))
            self.add(value.value, f"{path}.value")
        elif kind := _kind_said_by_str(value):
            self.note(path, f"{kind}({value})")
            if zone := getattr(getattr(value, "tzinfo", None), "key", None):
                self.note(f"{path}.tzinfo", zone, OPTIONAL)
        elif value is Ellipsis or value is NotImplemented:
            self.note(path, repr(value))
        elif isinstance(value, slice):
            self._add_fields(value, path, "start", "stop", "step")
        elif _is_a(value, "re", "Pattern"):
            self._add_fields(value, path, "pattern", "flags")
        elif _is_a(value, "re", "Match"):
            self._add_fields(value, path, "re", "string", "regs")
        elif _is_a(value, "logging", "Logger"):
            self._add_fields(value, path, "name")
        elif isinstance(value, memoryview):
            self._add_fields(value, path, "format", "shape")
            self.add(value.tobytes(), f"{path}.tobytes()")
        elif _is_a(value, "io", "StringIO") or _is_a(value, "io", "BytesIO"):
            self.add(value.getvalue(), f"{path}.getvalue()")
        elif isinstance(value, BaseException):
            self._add_fields(value, path, "args", "__cause__")
            self._add_attributes(vars(value), path, are_all=False)
        elif _is_a(value, "torch.nn", "Module"):
            self._add_module(value, path)
        elif isinstance(value, abc.ValuesView):
            self.add(list(value), path)
        elif isinstance(value, (type, types.ModuleType, types.FunctionType)):
            self._add_by_name(value, path)
        else:
            return False
        return True

    def _add_module(self, module: Any, path: str) -> None:
        self.note(path, f"of type {', '.join(type(part).__name__ for part in module.modules())}")
        self.add(module.state_dict(), f"{path}.state_dict()")
        with self.privately():  # Its settings, which releases word differently.
            self.note(f"repr({path})", " ".join(repr(module).split()))
            self.add([part.training for part in module.modules()], f"{path}.training")

    def _add_by_name(self, value: Any, path: str) -> None:
        name = getattr(value, "__qualname__", value.__name__)
        if "<" in name:  # A lambda or a closure, whose name does not say what it does.
            self._add_unread(value, path)
        else:
            self.note(path, f"the {type(value).__name__} {name}")

    def _add_fields(self, value: Any, path: str, *names: str) -> None:
        self.note(path, f"{type(value).__name__}({', '.join(names)})")
        for name in names:
            self.add(getattr(value, name), f"{path}.{name}")

    def _add_object(self, value: Any, path: str) -> None:
        kind = type(value)
        if isinstance(value, (abc.Iterator, abc.AsyncIterator, abc.Awaitable)) or kind is object:
            self._add_unread(value, path)  # To read an iterator would change what later calls do.
        elif dataclasses.is_dataclass(value):
            self._add_dataclass(value, path)
        elif "numpy" in sys.modules and hasattr(kind, "__array__"):
            self._add_array_like(value, path)
        elif _is_plain(value):
            self.note(path, f"of type {kind.__name__}")
            self._add_attributes(_attributes(value), path, are_all=True)
        else:
            self._add_native(value, path)

    def _add_dataclass(self, value: Any, path: str) -> None:
        compared = [field.name for field in dataclasses.fields(value) if field.compare]
        self._add_fields(value, path, *compared)
        with self.privately():
            others = {key: item for key, item in _attributes(value).items() if key not in compared}
            self._add_attributes(others, path, are_all=False)

    def _add_array_like(self, value: Any, path: str) -> None:
        on_gpu = hasattr(value, "__cuda_array_interface__") and hasattr(value, "get")
        self.add(sys.modules["numpy"].asarray(value.get() if on_gpu else value), path)
        for name in ("column_names", "columns", "dims"):
            labels = getattr(value, name, None)
            if isinstance(labels, (list, tuple)) and all(type(label) is str for label in labels):
                self.add(labels, f"{path}.{name}")
        if _is_plain(value):
            self._add_attributes(_attributes(value), path, are_all=False)

    def _add_attributes(self, held: dict[str, Any], path: str, are_all: bool) -> None:
        """`are_all` says that nothing else of the object is compared."""
        private = sorted(name for name in held if name.startswith("_"))
        for name in sorted(held.keys() - private):
            self.add(held[name], f"{path}.{name}")
        # Beside public attributes, private ones are often caches. Alone, they are the value.
        are_the_value = are_all and len(private) == len(held)
        if are_the_value:
            self.note(f"{path}.__dict__", ", ".join(private), LAYOUT)
        with contextlib.nullcontext() if are_the_value else self.privately():
            for name in private:
                self.add(held[name], f"{path}.{name}")

    def _add_native(self, value: Any, path: str) -> None:
        """What it would be pickled as. That raises if there is state which it cannot give."""
        reduced = value.__reduce_ex__(2)
        self.note(path, f"of type {type(value).__name__}")
        if isinstance(reduced, str):
            self.note(f"{path}.__name__", reduced)
            return
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if type(state) is dict and all(type(name) is str for name in state):
            self._add_attributes(state, path, are_all=False)
            state = None
        with self.privately():
            self.add([arguments, state, [*(items or ())], [*(pairs or ())]], f"{path}.__reduce__()")


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the module, which the statement would then find loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _kind_said_by_str(value: Any) -> str:
    for module, names in _SAID_BY_STR.items():
        if module in sys.modules:
            for name in names:
                if _is_a(value, module, name):
                    return name.replace("Pure", "")
    return ""


def _member(value: Any) -> str:
    if _is_a(value, "enum", "Flag"):  # Before Python 3.11, a combination has no name.
        members = type(value).__members__.items()
        names = (name for name, member in members if member.value and member in value)
        return f"{type(value).__name__}({'|'.join(names)})"
    return f"{type(value).__name__}.{value.name}"


def _public(held: dict[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in held.items() if not name.startswith("_")}


def _is_plain(value: Any) -> bool:
    """Whether its attributes are all of it. A class written in C may hold more."""
    for kind in type(value).__mro__[:-1]:
        is_in_c = isinstance(vars(kind).get("__new__"), types.BuiltinFunctionType)
        if is_in_c or not kind.__flags__ & _MADE_AT_RUN_TIME:
            return kind is types.SimpleNamespace
    return hasattr(value, "__dict__") or hasattr(type(value), "__slots__")


def _attributes(value: Any) -> dict[str, Any]:
    held = dict(getattr(value, "__dict__", ()))
    for kind in type(value).__mro__:
        if "__slots__" in vars(kind):
            for name, slot in vars(kind).items():
                if isinstance(slot, types.MemberDescriptorType):
                    with contextlib.suppress(AttributeError):  # It was never set.
                        held[name] = slot.__get__(value)
    return {str(name): item for name, item in held.items() if name not in _BOOKKEEPING}

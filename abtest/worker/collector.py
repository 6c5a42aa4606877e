"""Python's garbage collector: out of the way of imports, and then as they left it."""

from __future__ import annotations

import collections
import ctypes
import functools
import gc
import sys
import types
from typing import Any

from . import system

# Not `gc.disable()`: an import that switches the collector on or off must keep its effect.
_NEVER = 10**7
_USUAL = gc.get_threshold()[0]

_hidden_modules: dict[str, types.ModuleType] = {}
"""Those of the standard library that the worker has imported, and a bare interpreter has not."""
_imported_before_the_case: set[str] = set()


def postpone() -> None:
    """Imports make almost no garbage, and looking for it slows them by a sixth."""
    gc.set_threshold(_NEVER)


def resume() -> None:
    # An import that sets a threshold keeps it, and one that multiplies it keeps the factor.
    factor, rest = divmod(gc.get_threshold()[0], _NEVER)
    if factor and not rest:
        gc.set_threshold(factor * _USUAL)


def hide_the_worker() -> None:
    """Leave the collector only what a bare interpreter has. The worker triples a small heap."""
    if sys.implementation.name != "cpython":
        return
    own = sys.modules[__package__].interpreters_own_objects
    own_modules = {id(value) for value in own if type(value) is types.ModuleType}
    _hidden_modules.update(
        (name, module)
        for name, module in _modules().items()
        if id(module) not in own_modules and not name.startswith(__package__)
    )
    _imported_before_the_case.update(sys.modules)
    gc.freeze()
    for value in filter(gc.is_tracked, own):
        _unfreeze(value)
    gc.collect()


def show_shared_imports(case_names: dict[str, Any]) -> None:
    """Give the collector back the hidden modules that the case uses too, such as `typing`.

    With pandas, they are a seventh of what a full collection visits.
    """
    # Code that changed a dict while it is being unfrozen would crash the interpreter.
    if not _hidden_modules or system.has_python_threads() or system.has_timer():
        return
    others = {name: vars(m) for name, m in _modules().items() if name not in _hidden_modules}
    imported = others.keys() - _imported_before_the_case
    users = [case_names, *(others[name] for name in imported if not name.startswith(__package__))]
    used = {_home_of(value) for names in users for value in list(names.values())}
    waiting: list[Any] = [module for name, module in _hidden_modules.items() if name in used]
    # Many small sets, since freeing a large one would move malloc's mmap threshold.
    seen: dict[int, set[int]] = collections.defaultdict(set)
    for border in (sys.modules, _hidden_modules, *others.values()):
        seen[id(border) >> 16].add(id(border))
    while waiting:
        value = waiting.pop()
        if gc.is_tracked(value) and id(value) not in (nearby := seen[id(value) >> 16]):
            nearby.add(id(value))
            _unfreeze(value)
            waiting += gc.get_referents(value)
    gc.collect()


def _modules() -> dict[str, types.ModuleType]:
    """Without lazy ones, which a look at their names would load."""
    return {name: m for name, m in sys.modules.copy().items() if type(m) is types.ModuleType}


def _home_of(value: Any) -> str | None:
    """The name of the module that had to be imported for it."""
    if type(value) is types.ModuleType:
        name = vars(value).get("__name__")
    elif type(value) is types.FunctionType or issubclass(type(value), type):
        name = getattr(value, "__module__", None)
    else:
        return None
    return name if isinstance(name, str) else None


def _unfreeze(value: Any) -> None:
    """`gc.unfreeze` is all or nothing. This brings back one object."""
    ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(value))
    ctypes.pythonapi.PyObject_GC_Track(ctypes.py_object(value))


@functools.cache
def catch_up() -> None:
    """Age the imported objects, as the postponed collections would have."""
    gc.collect()

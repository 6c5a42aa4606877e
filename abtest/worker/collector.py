"""Python's garbage collector: out of the way of imports, and then as they left it."""

from __future__ import annotations

import ctypes
import functools
import gc
import sys

# Not `gc.disable()`: an import that switches the collector on or off must keep its effect.
_NEVER = 10**7
_USUAL = gc.get_threshold()[0]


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
    gc.freeze()
    for value in filter(gc.is_tracked, sys.modules[__package__].interpreters_own_objects):
        # `gc.unfreeze` is all or nothing. This brings back one object.
        ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(value))
        ctypes.pythonapi.PyObject_GC_Track(ctypes.py_object(value))
    gc.collect()


@functools.cache
def catch_up() -> None:
    """Age the imported objects, as the postponed collections would have."""
    gc.collect()

"""Notice inputs that a call uses up, so that later calls have less to do or nothing."""

from __future__ import annotations

import array
import collections
import contextlib
import functools
import gc
import io
import itertools
import operator
import os
import types
from typing import Any, Callable

from .reach import Inputs, reachable

_SIZED = (list, dict, set, bytearray, collections.deque, array.array)
_FRAMES: dict[type, str] = {types.GeneratorType: "gi_frame", types.AsyncGeneratorType: "ag_frame"}

UsedUp = Callable[[], bool]


class Supplies:
    """Make it before the call. Nothing here may change an input or fail the case."""

    def __init__(self, inputs: Inputs) -> None:
        values = list(reachable(inputs))
        called = set(inputs.attributes)
        for _, value in values:
            if type(value) is types.FunctionType:
                called.update(value.__code__.co_names)
        self._tests: list[tuple[str, UsedUp]] = []
        for name, value in inputs.items():
            if type(value) in (str, bytes, tuple, list):
                self._tests.append((name, _is_cut_short(inputs.current, name)))
        for name, value in values:
            with contextlib.suppress(Exception):
                if test := _test_for(value, rewinds="seek" in called):
                    self._tests.append((name, test))

    def used_up(self) -> list[str]:
        names: list[str] = []
        for name, test in self._tests:
            is_part = any(f"{name}.".startswith(f"{known}.") for known in names)
            with contextlib.suppress(Exception):
                if not is_part and test():
                    names.append(name)
        return names


def _test_for(value: Any, rewinds: bool) -> UsedUp | None:
    cls = type(value)
    if issubclass(cls, _SIZED):
        return _falls(value.__len__)
    if hasattr(cls, "qsize"):
        return _falls(value.qsize)
    if hasattr(cls, "tell") and hasattr(cls, "read"):
        # A call that seeks leaves a file at its end too, but the next one starts afresh.
        return None if rewinds or not _has_more_to_read(value) else _is_read(value)
    if cls in _FRAMES:
        return _loses_its_frame(value, _FRAMES[cls])
    if hasattr(cls, "__length_hint__"):
        return _falls(functools.partial(operator.length_hint, value))
    if isinstance(getattr(cls, "__next__", None), types.FunctionType):
        before = _counters(value)
        return lambda: _counters(value) != before
    if hasattr(cls, "__next__") and cls is not itertools.cycle:
        # A built-in iterator lets go of its source when that ends.
        return _falls(lambda: len(gc.get_referents(value)))
    return None


def _falls(amount: Callable[[], int]) -> UsedUp:
    before = amount()
    return lambda: amount() < before


def _loses_its_frame(generator: Any, attribute: str) -> UsedUp:
    had_one = getattr(generator, attribute) is not None
    return lambda: had_one and getattr(generator, attribute) is None


def _is_cut_short(variables: dict[str, Any], name: str) -> UsedUp:
    """As by `rest = rest[1:]`, which leaves the first object whole."""
    return _falls(lambda: len(variables[name]))


def _counters(iterator: Any) -> list[int]:
    return [value for value in vars(iterator).values() if isinstance(value, int)]


def _has_more_to_read(file: Any) -> bool:
    """A file that is only written to moves on as well, and is not used up."""
    if isinstance(file, (io.StringIO, io.BytesIO)):
        position = file.tell()
        end = file.seek(0, os.SEEK_END)
        file.seek(position)
        return position < end
    if not isinstance(file, io.IOBase) or not file.writable():
        return True
    return file.readable() and (_position(file) or 0) < os.fstat(file.fileno()).st_size


def _is_read(file: Any) -> UsedUp:
    before = _position(file)
    return lambda: getattr(file, "closed", False) or _position(file) != before


def _position(file: Any) -> int | None:
    try:
        return int(file.tell())
    except OSError:
        return None  # A pipe, or a text file in the middle of a `for`.

"""Arithmetic that refuses to make a huge value, before it has taken the memory for it."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

from abtest.system.limits import NESTING, NUMBER_BITS, VALUE_ITEMS

_TOO_MANY = f"it makes more than the limit of {VALUE_ITEMS:,} items"
_TOO_LARGE = f"it makes a number of more than the limit of {NUMBER_BITS:,} bits"
_SIZED = (list, tuple, str, bytes)


def checked(value: Any) -> Any:
    """A part counts each time that it is there, as it would in JSON."""
    if isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= NUMBER_BITS):
        return value
    level, items = [value], 0
    for _ in range(NESTING + 1):
        if any(isinstance(each, int) and each.bit_length() > NUMBER_BITS for each in level):
            raise OverflowError(_TOO_LARGE)
        if (items := items + sum(len(e) for e in level if isinstance(e, _SIZED))) > VALUE_ITEMS:
            raise OverflowError(_TOO_MANY)
        if not (level := [item for e in level if isinstance(e, list | tuple) for item in e]):
            return value
    raise OverflowError(f"it is nested more deeply than the limit of {NESTING} levels")


def _multiply(left: Any, right: Any) -> Any:
    for items, times in ((left, right), (right, left)):
        if (
            isinstance(items, _SIZED)
            and isinstance(times, int)
            and len(items) * times > VALUE_ITEMS
        ):
            raise OverflowError(_TOO_MANY)
    return checked(left * right)


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > 1024 or abs(base) > 2**64:
        raise OverflowError("the power is too large")
    return checked(base**exponent)


def _shift(number: Any, bits: Any) -> Any:
    if bits > NUMBER_BITS:
        raise OverflowError(_TOO_LARGE)
    return checked(number << bits)


def _remainder(left: Any, right: Any) -> Any:
    """Of text, it fills in a format, which may ask for any width."""
    if isinstance(left, str | bytes) and re.search(r"%[-+ #.\d]{0,9}(\d{4}|\*)", str(left)):
        raise OverflowError(_TOO_MANY)
    return checked(left % right)


def product(factors: Iterable[Any]) -> Any:
    return functools.reduce(_multiply, factors, 1)


def rounded(number: Any, digits: int | None = None) -> Any:
    if digits and abs(digits) > NUMBER_BITS:
        raise OverflowError(_TOO_LARGE)
    return round(number, digits)


def total(terms: Iterable[Any], start: Any = 0) -> Any:
    return sum(checked(terms), start)


GROWING: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: lambda left, right: checked(operator.add(left, right)),
    ast.Mult: _multiply,
    ast.Pow: _power,
    ast.LShift: _shift,
    ast.Mod: _remainder,
}
"""The operators whose result can be much larger than what they are given."""

"""Pair the parts of two results by their paths, and say how two of them differ."""

import cmath
import os
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from abtest.engine.constants import NEAR_NOW
from abtest.engine.outputs.tolerance import Tolerance
from abtest.lanes.returned import Part, SavedArray
from abtest.model.reasons import Reason
from abtest.report.wording import worded

T = TypeVar("T", Part, SavedArray)

# The roles that a worker gives to parts, besides the usual one.
PRIVATE = "private"
"""An object's own business. A difference there need not be one that its user sees."""
OPTIONAL = "optional"
"""Compared only if both sides have it, as the order of a mapping."""
LAYOUT = "layout"
"""The names of an object's attributes, all private. If they differ, so may what each means."""
UNREAD = "unread"
"""It cannot be compared, and its text says what it is."""

_SHOWN = 60
_CLOCK_UNITS = (1, 1e3, 1e6, 1e9)


class Difference(NamedTuple):
    path: str
    ref_fingerprint: str
    """Tells whether ref gave the same for this part in another process."""
    detail: Reason
    error: float | None = None
    worst: Sequence[Any] = ()
    """The place of the worst element, and ref's and new's value there."""


def by_path(items: Iterable[T]) -> dict[tuple[str, int], T]:
    """Numbered as well, since a multidict's keys and a table's labels can repeat."""
    uses: Counter[str] = Counter()
    found = {}
    for item in items:
        found[item.path, uses[item.path]] = item
        uses[item.path] += 1
    return found


def text_difference(ref: Part, new: Part) -> Difference:
    same = len(os.path.commonprefix([ref.text, new.text]))  # noqa: RUF071
    start = 0 if same < _SHOWN - 10 else same - _SHOWN // 2
    shown = {"ref": _excerpt(ref.text, start), "new": _excerpt(new.text, start)}
    detail = worded("part_differs", path=ref.path, **shown)
    return Difference(ref.path, str(zlib.crc32(ascii(ref.text).encode())), detail)


def _excerpt(text: str, start: int) -> str:
    before = "..." if start else ""
    after = "..." if len(text) > start + _SHOWN else ""
    return before + text[start : start + _SHOWN] + after


def float_difference(ref: Part, new: Part, within: Tolerance) -> tuple[float, Difference | None]:
    """The error, and the difference if that is too large. A lone number is its own scale."""
    a, b = complex(ref.text), complex(new.text)
    if a == b:
        return 0.0, None
    said = text_difference(ref, new)
    gap = abs(a - b)
    is_same_kind = ("j" in ref.text) == ("j" in new.text)
    if not (cmath.isfinite(gap) and is_same_kind):
        return 0.0, said
    atol = within.rtol * abs(a) if within.atol is None else within.atol
    allowed = atol + within.rtol * abs(a)
    if gap <= allowed:
        return gap, None
    detail = worded("float_differs", error=gap, allowed=allowed, **said.detail.fields)
    return gap, said._replace(detail=detail, error=gap, worst=[ref.path, a.real, b.real])


def are_clock_readings(ref: float, new: float) -> bool:
    """A clock reads so much that the time between the sides' calls would pass for rounding."""
    readings = [now * unit for now in (time.time(), time.monotonic()) for unit in _CLOCK_UNITS]
    return any(max(abs(ref - now), abs(new - now)) < NEAR_NOW * now for now in readings)

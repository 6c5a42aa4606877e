"""Compare two saved arrays, element by element."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from abtest.engine.constants import LEADING_DIGITS, MASK_FILL_UP_TO, MOST_COLUMNS
from abtest.engine.outputs.tolerance import Tolerance
from abtest.lanes.returned import SavedArray, SavedResult
from abtest.model.reasons import Reason
from abtest.report.wording import worded

_CHUNK = 2**20
_STORED_AS = {"bfloat16": "uint16", "complex32": "float16"}


def _chunks(saved: SavedResult, array: SavedArray) -> Iterator[Any]:
    """Floats come as doubles, and a complex number as two."""
    name = "uint8" if "float8" in array.dtype else _STORED_AS.get(array.dtype, array.dtype)
    stored = np.dtype(name if hasattr(np, name) else "uint8")
    left = math.prod(array.shape) * (2 if array.dtype == "complex32" else 1)
    saved.file.seek(array.start)
    while left:
        chunk = np.frombuffer(saved.file.read(min(left, _CHUNK) * stored.itemsize), stored)
        left -= min(left, _CHUNK)
        if array.dtype == "bfloat16":
            chunk = (chunk.astype("uint32") << 16).view("float32")
        elif stored.kind == "c":
            chunk = chunk.view(chunk.real.dtype)
        yield chunk.astype("float64") if chunk.dtype.kind == "f" else chunk


def fingerprint(saved: SavedResult, array: SavedArray) -> str:
    checksum = 0
    for chunk in _chunks(saved, array):
        checksum = zlib.crc32(chunk, checksum)
    return str(checksum)


@np.errstate(all="ignore")
def typical_size(saved: SavedResult, array: SavedArray) -> float:
    """The root mean square, with which rounding errors grow even where most values are tiny."""
    norm, count = 0.0, 0
    inexact = "float" in array.dtype or "complex" in array.dtype
    for chunk in _chunks(saved, array) if inexact else ():
        kept = chunk[np.isfinite(chunk) & (chunk != 0)].astype("float64")
        lowest = kept.min(initial=0)
        if lowest <= MASK_FILL_UP_TO and np.count_nonzero(kept == lowest) > 1:
            kept = kept[kept > lowest]  # A mask's fill value must not hide errors in the rest.
        largest = float(np.abs(kept).max(initial=0))
        if largest:
            norm = math.hypot(norm, largest * math.sqrt(np.square(kept / largest).sum()))
            count += len(kept)
    return norm / math.sqrt(count) if count else 0.0


@dataclass
class Errors:
    place: str = ""
    wrong: int = 0
    of: int = 0
    largest: float = 0.0
    """Among the wrong elements, if there are any."""
    ref: float = 0.0
    new: float = 0.0
    allowed: float = 0.0
    dwarfed: int = 0
    """How many differ in their leading digits, and pass only because others are far larger."""

    def describe(self) -> Reason:
        count = {"wrong": self.wrong, "of": self.of}
        values = {"path": self.place, "ref": f"{self.ref:.9g}", "new": f"{self.new:.9g}"}
        if not math.isfinite(self.largest):
            return worded("nans_differ", **count, **values)
        return worded("values_differ", **count, **values, error=self.largest, allowed=self.allowed)

    def evidence(self) -> list[Any]:
        finite = math.isfinite(self.largest)
        return [self.place, self.ref, self.new] if finite else []


@np.errstate(all="ignore")
def errors(
    ref: SavedResult,
    new: SavedResult,
    arrays: tuple[SavedArray, SavedArray],
    within: Tolerance,
    size: float,
) -> Errors:
    found, array, position = Errors(), arrays[0], 0
    atol = within.rtol * size if within.atol is None else within.atol
    for a, b in zip(_chunks(ref, array), _chunks(new, arrays[1]), strict=True):
        apart = np.flatnonzero((a != b) & ~((a != a) & (b != b)))
        start, found.of = found.of, found.of + len(a)
        if not len(apart):
            continue
        x, y = a[apart].astype("float64"), b[apart].astype("float64")
        gaps = np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)
        if a.dtype.kind != "f":
            gaps = np.maximum(gaps, 1)  # Doubles cannot tell all large integers apart.
        allowed = atol + within.rtol * np.abs(x)
        wrong = (gaps > allowed) | np.isinf(gaps)
        if within.atol is None:
            found.dwarfed += int((~wrong & (gaps > LEADING_DIGITS * np.abs(x))).sum())
        if wrong.any() and not found.wrong:
            found.largest = 0.0
        found.wrong += int(wrong.sum())
        index = int(np.argmax(np.where(wrong, gaps, 0) if found.wrong else gaps))
        if gaps[index] > found.largest and (wrong[index] or not found.wrong):
            found.largest, found.allowed = float(gaps[index]), float(allowed[index])
            found.ref, found.new = float(x[index]), float(y[index])
            position = start + int(apart[index])
    found.place = array.path
    if array.shape and found.of:
        element = position // 2 if "complex" in array.dtype else position
        found.place += str([int(n) for n in np.unravel_index(element, array.shape)])
    return found


@np.errstate(all="ignore")
def hides_a_column(
    ref: SavedResult, new: SavedResult, arrays: tuple[SavedArray, SavedArray]
) -> bool:
    """Whether a narrow array has a column that is wrong in its leading digits, at its own scale.

    Such an array may be a table, whose columns have nothing to do with one another.
    """
    columns = arrays[0].shape[-1] if arrays[0].shape else 1
    if columns > MOST_COLUMNS or "complex" in arrays[0].dtype:
        return False
    sizes, gaps, start = np.zeros(columns), np.zeros(columns), 0
    for a, b in zip(_chunks(ref, arrays[0]), _chunks(new, arrays[1]), strict=True):
        finite = np.flatnonzero(np.isfinite(a))
        column = (start + finite) % columns
        np.maximum.at(sizes, column, np.abs(a[finite]))
        np.maximum.at(gaps, column, np.abs(a[finite] - b[finite]))
        start += len(a)
    return bool((gaps > LEADING_DIGITS * sizes).any())

"""Among equal elements, any index is right. So compare what the indices point to."""

from __future__ import annotations

import re
import sys
from typing import Any

_ASKS_FOR_STABLE = re.compile(r"""\bstable\s*=(?!\s*False)|['"](stable|mergesort)['"]""")


def without_ties(result: Any, stmt: str, inputs: list[Any]) -> tuple[Any, bool]:
    """`result` with its indices replaced by the elements that they pick; and if those are right."""
    if _ASKS_FOR_STABLE.search(stmt):
        return result, False
    if type(result).__module__ == "torch.return_types" and hasattr(result, "indices"):
        picks = list(_picks(inputs, result.indices))
        if any(_same(picked, result.values) for picked in picks):
            return (result.values, result.values), True
        return (result.values, picks[0] if picks else result.indices), False
    if re.search(r"\bargsort\b", stmt) and "int" in str(getattr(result, "dtype", "")):
        for picked, (source, dim) in zip(_picks(inputs, result), _axes(inputs, result)):
            if picked.shape == source.shape and _ordered(picked, dim):
                return (picked, result.sum(dim)), True  # The sum shows an index used twice.
    return result, False


def _axes(inputs: list[Any], indices: Any) -> list[tuple[Any, int]]:
    """Each input and dimension that `indices` fit."""
    found = []
    for source in inputs:
        if type(source) is not type(indices):
            continue
        for dim in range(source.ndim):
            other_sizes = _without(source.shape, dim)
            is_reduced = indices.ndim < source.ndim
            index_sizes = list(indices.shape) if is_reduced else _without(indices.shape, dim)
            if index_sizes != other_sizes:
                continue
            if indices.min() >= 0 and indices.max() < source.shape[dim]:
                found.append((source, dim))
    return found


def _without(shape: Any, dim: int) -> list[int]:
    return [size for position, size in enumerate(shape) if position != dim]


def _picks(inputs: list[Any], indices: Any) -> Any:
    for source, dim in _axes(inputs, indices):
        if not hasattr(source, "gather"):
            yield sys.modules["numpy"].take_along_axis(source, indices, dim)
        elif indices.ndim < source.ndim:
            yield source.gather(dim, indices.unsqueeze(dim)).squeeze(dim)
        else:
            yield source.gather(dim, indices)


def _same(a: Any, b: Any) -> bool:
    """NaN counts as equal to NaN."""
    return bool(((a == b) | ((a != a) & (b != b))).all())


def _ordered(values: Any, dim: int) -> bool:
    along = values.swapaxes(0, dim)
    return not (along[1:] < along[:-1]).any() or not (along[1:] > along[:-1]).any()

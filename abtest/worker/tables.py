"""The parts of pandas' tables and scipy's sparse arrays: their labels and places as well."""

from __future__ import annotations

import sys
from typing import Any

from .flatten import Flat


def add_table_or_sparse(flat: Flat, value: Any, path: str) -> bool:
    """Whether it was one."""
    pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(value):
        _add_sparse(flat, value, path)
    elif not pandas or not hasattr(pandas, "DataFrame"):
        return False
    elif value is pandas.NA:
        flat.note(path, "NA")
    elif isinstance(value, pandas.DataFrame):
        _add_frame(flat, value, path)
    elif isinstance(value, pandas.Series):
        _add_series(flat, value, path)
    elif isinstance(value, pandas.Index):
        _add_index(flat, value, path)
    elif isinstance(value, pandas.api.extensions.ExtensionArray):
        _add_column(flat, pandas.Series(value), path)
    else:
        return False
    return True


def _add_sparse(flat: Flat, matrix: Any, path: str) -> None:
    """The format, the order of entries and zeros that are stored do not change the matrix."""
    numpy, entries = sys.modules["numpy"], matrix.tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    places = numpy.array(getattr(entries, "coords", None) or (entries.row, entries.col), "int64")
    order = numpy.lexsort(places[::-1])
    flat.note(path, f"a sparse array of shape {[int(size) for size in matrix.shape]}")
    flat.add(places[:, order], f"{path}.coords")
    flat.add(entries.data[order], f"{path}.data")


def _add_frame(flat: Flat, frame: Any, path: str) -> None:
    flat.note(path, "a DataFrame")
    _add_index(flat, frame.columns, f"{path}.columns")
    _add_index(flat, frame.index, f"{path}.index")
    flat.add(frame.attrs, f"{path}.attrs")
    for position, (label, column) in enumerate(frame.items()):
        name = f"[{str(label)!r}]" if isinstance(label, str) else f".iloc[:, {position}]"
        _add_column(flat, column, path + name)


def _add_series(flat: Flat, series: Any, path: str) -> None:
    flat.note(path, "a Series")
    flat.add(series.name, f"{path}.name")
    _add_index(flat, series.index, f"{path}.index")
    flat.add(series.attrs, f"{path}.attrs")
    if series.index.inferred_type == "string" and str(series.dtype) == "float64":
        flat.add(series.tolist(), f"{path}.values")  # A row, or each column's mean.
    else:
        _add_column(flat, series, f"{path}.values")


def _add_index(flat: Flat, index: Any, path: str) -> None:
    flat.add(list(index.names), f"{path}.names")
    if index.nlevels == 1:
        _add_column(flat, index, path)
        return
    for level in range(index.nlevels):
        _add_column(flat, index.get_level_values(level), f"{path}.get_level_values({level})")


def _add_column(flat: Flat, column: Any, path: str) -> None:
    """Of a Series or an Index."""
    numpy, dtype, values = sys.modules["numpy"], column.dtype, column.array
    if dtype.name == "category":
        flat.note(path, "ordered categories" if dtype.ordered else "categories")
        _add_column(flat, values.categories, f"{path}.categories")
        flat.add(values.codes.astype("int64"), f"{path}.codes")
    elif isinstance(dtype, numpy.dtype) and dtype.kind != "O":
        flat.add(column.to_numpy(), path)
    elif hasattr(values, "asi8"):  # Times in a zone, and periods.
        flat.note(f"{path}.dtype", dtype.name)
        flat.add(values.asi8, path)
    elif dtype.kind in "biuf":  # Numbers that may be missing, or are stored sparsely.
        plain = getattr(dtype, "numpy_dtype", None) or getattr(dtype, "subtype", "float64")
        flat.note(f"{path}.dtype", dtype.name)
        flat.add(numpy.asarray(column.isna()), f"{path}.isna()")
        flat.add(numpy.asarray(values.fillna(numpy.zeros((), plain).item()), plain), path)
    else:
        # Releases differ in the dtype of text, and in what stands for a missing one.
        items = column.to_numpy(object, copy=True)
        items[numpy.asarray(column.isna())] = None
        flat.add(items.tolist(), path)

"""Check a table's keys."""

import keyword
from collections.abc import Collection, Mapping
from typing import Any

from abtest.errors import suggestion


def checked_table(
    raw: Any, known: Collection[str], required: Collection[str] = ()
) -> dict[str, Any]:
    """With its keys in their usual spelling."""
    if not isinstance(raw, Mapping):
        raise ValueError(f"expected a table, got {raw!r}")
    table = {key.lower().replace("-", "_"): value for key, value in raw.items()}
    if len(table) < len(raw):
        raise ValueError("a key is given twice, in different letter case")
    for key in table:
        if key not in known:
            raise ValueError(f"unknown key {key!r}.{suggestion(key, known)}")
    for key in required:
        if key not in table:
            raise ValueError(f"{key!r} is missing")
    return table


def table_of_variables(raw: Any) -> Mapping[str, Any]:
    if not isinstance(raw, Mapping):
        raise ValueError(f"expected a table, got {raw!r}")
    for name in raw:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot be a Python variable")
    return raw

"""Values as the JSON export holds them."""

import math
from collections.abc import Mapping
from typing import Any

from abtest.model.reasons import Reason, reasons_to_json

JSON_SCHEMA = 1


def strict_json(value: Any) -> Any:
    """JSON has no infinity or NaN, though a parameter can be either. A reason is its text."""
    if isinstance(value, Mapping):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    is_not_finite = isinstance(value, float) and not math.isfinite(value)
    return str(value) if is_not_finite or isinstance(value, Reason) else value


def as_text(reason: Reason | None) -> str | None:
    """An exact `str`, since some writers, such as YAML's, refuse a subclass."""
    return None if reason is None else str(reason)


def as_coded(reason: str | None) -> Any:
    """A result that a program has put together itself may hold plain text."""
    if reason is None:
        return None
    return reasons_to_json(reason if isinstance(reason, Reason) else Reason(reason))

"""Short digests of values, by which two processes see that they hold the same."""

from __future__ import annotations

import hashlib
from typing import Any, Callable

from .arrays import checksum, describe_array
from .flat_inputs import FlatInputs
from .flatten import Flat


def digest(flat: Flat, trusted: Callable[[Any], bool] = lambda values: False) -> str:
    """The elements of a `trusted` array are not read."""
    arrays = [
        (*describe_array(values), 0 if trusted(values) else checksum(values))
        for _, values in flat.arrays
    ]
    return hashlib.sha256(ascii((flat.parts, arrays)).encode()).hexdigest()[:16]


def input_digests(names: dict[str, Any], used: list[str]) -> dict[str, str]:
    """For a setup that goes on to change its inputs, as a backend may a model's weights."""
    digests = {}
    for name in used:
        flat = FlatInputs(names)
        flat.add(names[name], name)
        digests[name] = digest(flat)
    return digests

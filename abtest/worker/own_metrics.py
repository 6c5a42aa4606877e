"""Evaluate the numbers that a case declares for itself."""

from __future__ import annotations

import math
from typing import Any

from .faults import fault_of


def evaluate(codes: dict[str, str], names: dict[str, Any]) -> dict[str, Any]:
    """One that fails leaves the others standing."""
    values, faults = {}, {}
    for name, code in codes.items():
        try:
            values[name] = _number(eval(compile(code, "<metric>", "eval"), names))
        except Exception as error:
            faults[name] = fault_of(error)
    return {"values": values, "faults": faults}


def _number(value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"a metric must be a number, and this is a {type(value).__name__}")
    if not math.isfinite(number := float(value)):
        raise ValueError(f"a metric must be finite, and this is {number}")
    return number

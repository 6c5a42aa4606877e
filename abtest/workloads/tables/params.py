"""Read one entry of a workload's `params` table."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from abtest.model.case import ITEM_BYTES
from abtest.options import values
from abtest.workloads.expressions import Expression
from abtest.workloads.params import Choice, Derived, Param, Permutation, Range, Repeat, Split
from abtest.workloads.tables.keys import checked_table

# For the key that marks each kind of parameter, all the keys that the kind takes.
_PARAM_KEYS = {
    "choices": ("choices", "weights"),
    "expr": ("expr",),
    "split": ("split", "parts", "pow2"),
    "permutation": ("permutation", "identity"),
    "min": ("min", "max", "scale", "pow2"),
}
_REQUIRED_KEYS = {"min": ("min", "max"), "split": ("parts",)}


def read_param(name: str, raw: Any, earlier: Collection[str]) -> Param:
    """Its expressions may use the `earlier` variables."""
    if not isinstance(raw, Mapping):
        return _choice(name, raw if isinstance(raw, list) else [raw], None)
    table = checked_table(raw, {"repeat"}.union(*_PARAM_KEYS.values()))
    if "repeat" in table:
        times = Expression(table.pop("repeat"), earlier)
        return Repeat(read_param(name, table, earlier), times)
    kind = next((key for key in _PARAM_KEYS if key in table), "min")
    checked_table(table, _PARAM_KEYS[kind], _REQUIRED_KEYS.get(kind, ()))

    def expression(key: str) -> Expression:
        return Expression(table[key], earlier)

    def share(key: str) -> float:
        value = values.number(table.get(key, 0))
        if not 0 <= value <= 1:
            raise ValueError(f"{key} is a share, from 0 to 1")
        return value

    if kind == "choices":
        return _choice(name, table["choices"], table.get("weights"))
    if kind == "expr":
        return Derived(expression("expr"))
    if kind == "split":
        return Split(expression("split"), expression("parts"), share("pow2"))
    if kind == "permutation":
        return Permutation(expression("permutation"), share("identity"))
    low, high = table["min"], table["max"]
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise ValueError(f"min ({low}) is above max ({high})")
    log = is_log_scale(table)
    return Range(expression("min"), expression("max"), log, share("pow2"))


def is_log_scale(table: Mapping[str, Any]) -> bool:
    return values.one_of("linear", "log")(table.get("scale", "linear")) == "log"


def _choice(name: str, choices: Any, weights: Any) -> Choice:
    if not isinstance(choices, list) or not choices:
        raise ValueError("expected a list with at least one choice")
    try:
        json.dumps(choices)
    except TypeError as error:
        raise ValueError("dates and times cannot be parameters; put them in quotes") from error
    weights = [1] * len(choices) if weights is None else weights
    if not isinstance(weights, list) or len(weights) != len(choices):
        raise ValueError("expected one weight for each choice")
    weights = [values.number(weight) for weight in weights]
    if min(weights) < 0 or not any(weights):
        raise ValueError("weights must be 0 or more, and not all 0")
    return Choice([as_meant(name, value) for value in choices], weights)


def as_meant(name: str, value: Any) -> Any:
    """A dtype in its usual spelling."""
    if name != "dtype" or not isinstance(value, str) or not value.strip():
        return value
    dtype = values.dtype(value)
    return dtype if dtype in ITEM_BYTES else value

"""Read a workload's `metrics` table."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from abtest.errors import suggestion
from abtest.model.metrics import ALL, BUILT_IN, TIME, Metric
from abtest.options import values
from abtest.workloads.located import located
from abtest.workloads.tables.code import read_expression
from abtest.workloads.tables.keys import checked_table

_BUILT_IN = {metric.name: metric for metric in BUILT_IN}
# The two clocks have columns in the CSV that a metric of their name would overwrite.
_RESERVED = (TIME, ALL, "wall", "device")
_LIMITS = ("threshold", "floor")


def read_metrics(raw: Any) -> tuple[Metric, ...]:
    if not isinstance(raw, Mapping):
        raise ValueError(f'expected a table such as {{ loss = "result.item()" }}, got {raw!r}')
    metrics = []
    for name, row in raw.items():
        with located(repr(name)):
            metrics.append(_read_metric(name, row))
    return tuple(metrics)


def _read_metric(name: str, raw: Any) -> Metric:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError("a metric's name has only letters, digits, `_`, `.` and `-`")
    if name.lower() in _RESERVED:
        raise ValueError("that name is taken. The workload's own `threshold` is that of its time")
    if not isinstance(raw, str | Mapping):
        raise ValueError(f"expected an expression in quotes, or a table, got {raw!r}")
    table = checked_table({"code": raw} if isinstance(raw, str) else raw, _READERS)
    built_in = _BUILT_IN.get(name.lower().replace("-", "_"))
    if built_in and not table.keys() <= set(_LIMITS):
        raise ValueError(
            "abtest measures this one, so it takes only `threshold` and `floor`. "
            "A number of your own needs another name"
        )
    if not built_in and "code" not in table:
        hint = suggestion(name, _BUILT_IN)
        raise ValueError(f"'code' is missing, and no built-in metric has this name.{hint}")
    fields = {}
    for key, value in table.items():
        with located(key):
            fields[key] = _READERS[key](value)
    return replace(built_in or Metric(name), **fields)


def _unit(raw: Any) -> str:
    if not (unit := values.text(raw).strip()).isprintable():
        raise ValueError(f"expected one line of text, got {raw!r}")
    return unit


def _floor(raw: Any) -> float:
    """Also as a size, such as "8Mi"."""
    is_size = isinstance(raw, str) and raw.strip()[-1:].isalpha()
    return float(values.whole(raw)) if is_size else values.not_negative(raw)


_READERS: Mapping[str, values.Reader[Any]] = {
    "code": read_expression,
    "unit": _unit,
    "better": values.one_of("lower", "higher"),
    "threshold": values.percent,
    "floor": _floor,
}

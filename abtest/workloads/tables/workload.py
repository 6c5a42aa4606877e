"""Read one workload's table."""

import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any

from abtest.model.case import ITEM_BYTES
from abtest.model.records import REF
from abtest.options import values
from abtest.workloads.expressions import Expression
from abtest.workloads.located import located
from abtest.workloads.params import Choice, Param
from abtest.workloads.side_code import with_code
from abtest.workloads.tables.code import read_check, read_loop_body
from abtest.workloads.tables.keys import checked_table, table_of_variables
from abtest.workloads.tables.metrics import read_metrics
from abtest.workloads.tables.options import read_option
from abtest.workloads.tables.params import read_param
from abtest.workloads.tables.sides import SETUP_KEYS, STATEMENT_KEYS, read_sides
from abtest.workloads.tensor_specs import PATTERNS
from abtest.workloads.workload import Workload

WORKLOAD_KEYS = (
    *SETUP_KEYS,
    *STATEMENT_KEYS,
    *("name", "restore", "mutates", "params", "tensors", "constraints"),
    *("flops", "threshold", "devices", "requires", "keywords", "bytes", "modes"),
    *("check", "rtol", "atol", "slack", "exact", "terms", "tf32"),
    *("cases", "max_numel", "op", "options", "metrics", "timed"),
)
_TENSOR_KEYS = ("shape", "dtype", "steps", "layout", "values", "range")
_GIVEN_VARIABLES = ("max_numel", "device", "fixed")


def read_workload(raw: Any, folder: Path | None = None) -> Workload:
    table = checked_table(raw, WORKLOAD_KEYS, required=("name",))

    def read(key: str, reader: values.Reader[Any], default: Any = None) -> Any:
        with located(key):
            return reader(table[key]) if key in table else default

    timed, metrics = read("timed", values.switch, True), read("metrics", read_metrics, ())
    if not timed and not any(metric.code for metric in metrics):
        raise ValueError("it is not timed and has no number of its own: give it `metrics`")
    sides = read_sides(table, timed)

    params: dict[str, Param] = {}
    for name, spec in read("params", table_of_variables, {}).items():
        with located(f"parameter {name!r}"):
            params[name] = read_param(name, spec, (*_GIVEN_VARIABLES, *params))

    options = {}
    for name, spec in read("options", table_of_variables, {}).items():
        with located(f"option {name!r}"):
            if name in params:
                raise ValueError("a parameter has that name too")
            options[name], default = read_option(spec)
            params[name] = Choice([default], [1])

    tensors = {}
    for name, spec in read("tensors", table_of_variables, {}).items():
        with located(f"tensor {name!r}"):
            tensors[name] = _read_tensor(spec, params, options)

    def expression(source: Any) -> Expression:
        return Expression(source, (*_GIVEN_VARIABLES, *params))

    requires = read("requires", values.listed(values.name), ())
    check = read("check", read_check, True)
    workload = Workload(
        # The name seeds the cases, and editors differ in how they save an accent.
        name=unicodedata.normalize("NFC", read("name", values.name)),
        stmt=sides[REF]["stmt"],
        restore=read("restore", read_loop_body, ""),
        mutates=read("mutates", values.switch, False),
        params=params,
        options=options,
        tensors=tensors,
        constraints=read("constraints", values.many(expression), ()),
        flops=read("flops", expression),
        bytes=read("bytes", expression),
        checked=check is not False,
        check_code=check if isinstance(check, str) else "",
        rtol=read("rtol", values.not_negative),
        atol=read("atol", values.not_negative),
        slack=read("slack", expression),
        exact=read("exact", values.switch, False),
        terms=read("terms", expression),
        tf32=read("tf32", values.switch, False),
        declared_modes=read("modes", values.listed(values.mode), ()),
        cases=read("cases", values.count_of_cases),
        max_numel=read("max_numel", values.count),
        threshold=read("threshold", values.percent),
        declared_devices=read("devices", values.listed(values.device), ()),
        requires=tuple(dict.fromkeys(("torch", *requires))) if tensors else requires,
        keywords=read("keywords", values.listed(values.name), ()),
        folder=folder,
        metrics=metrics,
        timed=timed,
    )
    return with_code(workload, sides)


def _read_tensor(
    raw: Any, params: Collection[str], options: Collection[str]
) -> dict[str, Expression]:
    table = checked_table(raw, _TENSOR_KEYS, required=("shape",))
    # Each value is an expression, but a dtype or a pattern may be named without quotes.
    dtype, pattern = table.get("dtype"), str(table.get("values"))
    if isinstance(dtype, str) and values.dtype(dtype) in ITEM_BYTES:
        table["dtype"] = repr(values.dtype(dtype))
    if pattern.lower() in PATTERNS and pattern not in params:
        table["values"] = repr(pattern)
    variables = (*_GIVEN_VARIABLES, *params)
    expressions = {key: Expression(source, variables) for key, source in table.items()}
    for option in options:
        if any(option in expression.names for expression in expressions.values()):
            raise ValueError(f"all candidates get the same inputs: apply {option!r} in setup")
    return expressions

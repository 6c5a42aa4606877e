"""Read suite files. docs/suites.md describes the format."""

import ast
import json
import keyword
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.model.case import ITEM_BYTES
from abtest.options import values
from abtest.system.files import read_toml
from abtest.workloads.expressions import Expression
from abtest.workloads.option_values import KEYS as OPTION_KEYS
from abtest.workloads.option_values import read_option
from abtest.workloads.params import (
    Choice,
    Derived,
    Param,
    Permutation,
    Range,
    Repeat,
    Split,
    in_place_of,
)
from abtest.workloads.workload import Workload

GIVEN_VARIABLES = ("max_numel", "device", "fixed")
_WORKLOAD_KEYS = (
    *("name", "setup", "stmt", "restore", "mutates", "params", "tensors", "constraints"),
    *("flops", "threshold", "devices", "requires", "keywords", "bytes", "modes"),
    *("check", "rtol", "atol", "slack", "exact", "terms", "tf32"),
    *("cases", "max_numel", "op", "options"),
)
_FILE_KEYS = ("workload", "defaults", "extends")
_TENSOR_KEYS = ("shape", "dtype", "steps", "layout", "values", "range")
PATTERNS = ("random", "sorted", "reversed", "few")
_PARAM_KEYS = {
    "choices": ("choices", "weights"),
    "expr": ("expr",),
    "split": ("split", "parts", "pow2"),
    "permutation": ("permutation", "identity"),
    "min": ("min", "max", "scale", "pow2"),
}


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where a ValueError arose. Nested uses give the whole path, outermost first."""
    try:
        yield
    except ValueError as error:
        end = "" if str(error).endswith((".", "?")) else "."
        raise AbtestError(f"{place}: {error}{end}") from error
    except AbtestError as error:
        raise AbtestError(f"{place}, {error}") from error


def suite_files(folder: Path) -> list[Path]:
    """A name that starts with `_` is for defaults that other files extend."""
    others = ("abtest", "pyproject", "ruff", "pytest", "uv")
    files = (f for f in folder.iterdir() if f.suffix.lower() == ".toml" and f.name[0] not in "_.")
    return sorted(file for file in files if file.stem not in others)


def read_suite(path: Path) -> list[Workload]:
    """The workloads in a file, or in every suite file of a folder."""
    if path.is_dir():
        if not (files := suite_files(path)):
            raise AbtestError(f"{path} holds no suite (.toml) file.")
        return [workload for file in files for workload in read_suite(file)]
    workloads = []
    for place, table in read_tables(path):
        with located(place):
            read = _from_op if "op" in table else read_workload
            workloads.append(read(table, path.absolute().parent))
    return workloads


def read_tables(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Each workload's place, for errors, and its keys over the file's defaults."""
    document = read_toml(path)
    with located(str(path)):
        document = _table(document, _FILE_KEYS)
        defaults = _defaults(document, [path])
        if not (tables := document.get("workload")):
            raise ValueError("there is no [[workload]] table")
    found = []
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
        name = table.get("name") if isinstance(table, dict) else None
        with located(place := f"{path}, workload {repr(name) if name else number}"):
            found.append((place, _merged(defaults, table)))
    return found


def _from_op(own: Mapping[str, Any], folder: Path) -> Workload:
    """A built-in workload, with these keys over its own."""
    from abtest.workloads import catalog  # Which is itself read by this module.

    with located("op"):
        base = catalog.built_in(values.name(own["op"]))
    table = _merged(catalog.tables()[base.name], own)
    if "stmt" in own and "exact" not in own:
        table["exact"] = False  # That was said of the built-in statement.
    workload = read_workload(table, folder)
    fixed = tuple(name for name in own.get("params", ()) if name in base.params)
    params = {name: in_place_of(base.params[name], workload.params[name]) for name in fixed}
    return replace(workload, params={**workload.params, **params}, fixed=fixed)


def _defaults(document: Mapping[str, Any], chain: Sequence[Path]) -> dict[str, Any]:
    inherited: dict[str, Any] = {}
    if "extends" in document:
        with located("extends"):
            base = chain[-1].parent / values.path(document["extends"])
            if base.resolve() in map(Path.resolve, chain):
                raise ValueError(f"{base.name} extends itself")
            inherited = _defaults(_table(read_toml(base), _FILE_KEYS), [*chain, base])
    with located("defaults"):
        return _merged(inherited, document.get("defaults", {}))


def _merged(defaults: Mapping[str, Any], raw: Any) -> dict[str, Any]:
    """A workload's own keys over the file's defaults. Tables and constraints add up."""
    merged = dict(defaults)
    for key, own in _table(raw, _WORKLOAD_KEYS).items():
        shared = defaults.get(key)
        if isinstance(own, dict) and isinstance(shared, dict):
            own = shared | own
        elif key == "constraints" and shared:
            own = values.many(values.text)(shared) + values.many(values.text)(own)
        merged[key] = own
    return merged


def read_workload(raw: Any, folder: Path | None = None) -> Workload:
    table = _table(raw, _WORKLOAD_KEYS, required=("name", "stmt"))

    def read(key: str, reader: values.Reader[Any], default: Any = None) -> Any:
        with located(key):
            return reader(table[key]) if key in table else default

    params: dict[str, Param] = {}
    for name, spec in read("params", _variables, {}).items():
        with located(f"parameter {name!r}"):
            params[name] = _param(name, spec, (*GIVEN_VARIABLES, *params))

    options = {}
    for name, spec in read("options", _variables, {}).items():
        with located(f"option {name!r}"):
            if name in params:
                raise ValueError("a parameter has that name too")
            own = _table(spec, OPTION_KEYS) if isinstance(spec, Mapping) else {"choices": spec}
            options[name], default = read_option(own)
            params[name] = Choice([default], [1])

    def expression(source: Any) -> Expression:
        return Expression(source, (*GIVEN_VARIABLES, *params))

    tensors = {}
    for name, spec in read("tensors", _variables, {}).items():
        with located(f"tensor {name!r}"):
            spec = _table(spec, _TENSOR_KEYS, required=("shape",))
            if isinstance(spec.get("dtype"), str) and values.dtype(spec["dtype"]) in ITEM_BYTES:
                spec["dtype"] = repr(values.dtype(spec["dtype"]))
            if (pattern := str(spec.get("values"))).lower() in PATTERNS and pattern not in params:
                spec["values"] = repr(pattern)
            tensors[name] = {key: expression(source) for key, source in spec.items()}
            for option in options.keys() & {n for e in tensors[name].values() for n in e.names}:
                raise ValueError(f"all candidates get the same inputs: apply {option!r} in setup")
    requires = read("requires", values.listed(values.name), ())
    check = read("check", _check, True)
    return Workload(
        # The name seeds the cases, and editors differ in how they save an accent.
        name=unicodedata.normalize("NFC", read("name", values.name)),
        stmt=read("stmt", _statement),
        setup=read("setup", _code, ""),
        restore=read("restore", _loop_body, ""),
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
        cases=read("cases", values.count),
        max_numel=read("max_numel", values.count),
        threshold=read("threshold", values.percent),
        declared_devices=read("devices", values.listed(values.device), ()),
        requires=tuple(dict.fromkeys(("torch", *requires))) if tensors else requires,
        keywords=read("keywords", values.listed(values.name), ()),
        folder=folder,
    )


def _table(raw: Any, known: Collection[str], required: Collection[str] = ()) -> dict[str, Any]:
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


def _variables(raw: Any) -> Mapping[str, Any]:
    if not isinstance(raw, Mapping):
        raise ValueError(f"expected a table, got {raw!r}")
    for name in raw:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot be a Python variable")
    return raw


def _code(raw: Any, flags: int = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) -> str:
    source = textwrap.dedent(values.lines(raw)).strip()
    try:
        compile(source, "<code>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        raise ValueError(f"not valid Python: {error.msg} (line {error.lineno})") from error
    return source


def _check(raw: Any) -> bool | str:
    if isinstance(raw, bool):
        return raw
    body = ast.parse(source := _code(raw, flags=0)).body
    if len(body) != 1 or not isinstance(body[0], ast.Expr):
        raise ValueError("expected true, false, or one expression over `result`")
    return source


def _loop_body(raw: Any) -> str:
    source = _code(raw)
    if any(isinstance(n, ast.alias) and n.name == "*" for n in ast.walk(ast.parse(source))):
        raise ValueError("`import *` belongs in setup")
    return source


def _statement(raw: Any) -> str:
    if not ast.parse(source := _loop_body(raw)).body:
        raise ValueError("there is nothing to time")
    return source


def _param(name: str, raw: Any, earlier: Collection[str]) -> Param:
    if not isinstance(raw, Mapping):
        return _choice(name, raw if isinstance(raw, list) else [raw], None)
    table = _table(raw, {"repeat"}.union(*_PARAM_KEYS.values()))
    if "repeat" in table:
        times = Expression(table.pop("repeat"), earlier)
        return Repeat(_param(name, table, earlier), times)
    kind = next((key for key in _PARAM_KEYS if key in table), "min")
    required = {"min": ("min", "max"), "split": ("parts",)}.get(kind, ())
    _table(table, _PARAM_KEYS[kind], required)

    def expression(key: str) -> Expression:
        return Expression(table[key], earlier)

    def share(key: str) -> float:
        if not 0 <= (value := values.number(table.get(key, 0))) <= 1:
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
    log = values.one_of("linear", "log")(table.get("scale", "linear")) == "log"
    return Range(expression("min"), expression("max"), log, share("pow2"))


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
    known = (
        name == "dtype"
        and isinstance(value, str)
        and value.strip()
        and values.dtype(value) in ITEM_BYTES
    )
    return values.dtype(value) if known else value

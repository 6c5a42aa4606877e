"""Read PyTorch's operator input logs. They look like Python, and are parsed, never run."""

import ast
import math
import re
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.system import limits
from abtest.system.files import read_text
from abtest.workloads.recorded.call import Call, Constant, Device, Unreadable, tensor

_DTYPES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (32, 64, 128)},
    "bf16": "bfloat16",
    "b8": "bool",
    "u8": "uint8",
}
_NUMBERS = {"inf": math.inf, "nan": math.nan}
_DEVICE = re.compile(r"(cuda|cpu)(:\d+)?|(torch\.)?device\(.*\)")
_OPERATOR = re.compile(r"Operator:\s*(\S+)")
_COUNT = re.compile(r"cnt:\s*(\d{1,12})\s*,(.*)")
_ATEN = re.compile(r"aten\.([A-Za-z_]\w*)(?:\.(\w+))?", re.ASCII)


def read_log(path: Path) -> list[Call]:
    calls, operator = [], None
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if len(line) > limits.CODE_CHARACTERS:
            raise AbtestError(
                f"{path}, line {number}, is longer than the limit of "
                f"{limits.CODE_CHARACTERS:,} characters."
            )
        if found := _OPERATOR.fullmatch(line):
            operator = found[1]
        elif operator and (found := _COUNT.fullmatch(line)):
            calls.append(_call(operator, int(found[1]), found[2].strip(), number))
        elif line and not line.startswith("#"):
            raise AbtestError(
                f"{path}, line {number}: expected `Operator: aten.NAME`, or after it "
                f"`cnt: N, (args, kwargs)`, but got {line[:60]!r}."
            )
    return calls


def _call(operator: str, count: int, source: str, line: int) -> Call:
    if not (name := _ATEN.fullmatch(operator)):
        return Call(operator, count, problem="it is not an ATen operator")
    op = f"aten.{name[1]}"
    try:
        args, kwargs = _value(ast.parse(source, mode="eval").body)
        if not isinstance(args, list) or not isinstance(kwargs, dict):
            raise Unreadable("expected (args, kwargs)")
        return Call(op, count, name[2] or "default", args, kwargs)
    except Unreadable as error:
        return Call(op, count, problem=f"line {line}: {error}")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return Call(op, count, problem=f"line {line} cannot be read")


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(str(text)) if _DEVICE.fullmatch(text):
            return Device()
        case ast.Constant(value) if value is None or isinstance(value, int | float | str):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, items):
            return {_keyword(key): _value(item) for key, item in zip(keys, items, strict=True)}
        case ast.Name(name) if name in _DTYPES:
            return Constant(_DTYPES[name])
        case ast.Name(name) if name in _NUMBERS:
            return _NUMBERS[name]
        case ast.Attribute(ast.Name("torch"), name):
            return Constant(name)
        case ast.Call(ast.Name("T"), [shape, ast.Name(dtype), *rest], named) if dtype in _DTYPES:
            strides = [*rest, *(keyword.value for keyword in named if keyword.arg == "stride")]
            return tensor(_value(shape), _DTYPES[dtype], *map(_value, strides))
        case ast.Call(ast.Name("ST")):
            raise Unreadable("a sparse tensor's entries are not recorded")
    raise Unreadable(f"{ast.unparse(node)[:40] if node else '**'} is not a known kind of argument")


def _keyword(node: ast.expr | None) -> str:
    if not (isinstance(node, ast.Constant) and str(node.value).isidentifier()):
        raise Unreadable("a keyword is not a name")
    return str(node.value)

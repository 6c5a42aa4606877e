"""Read the keys of a workload that hold Python code."""

import ast
import textwrap
from typing import Any

from abtest.options import values
from abtest.system import limits


def read_code(raw: Any, flags: int = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) -> str:
    source = textwrap.dedent(values.lines(raw)).strip()
    try:
        limits.parsed(source)
        compile(source, "<code>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        raise ValueError(f"not valid Python: {error.msg} (line {error.lineno})") from error
    return source


def read_check(raw: Any) -> bool | str:
    if isinstance(raw, bool):
        return raw
    return read_expression(raw, "true, false, or one expression over `result`")


def read_expression(raw: Any, expected: str = "one expression") -> str:
    source = read_code(raw, flags=0)
    try:
        ast.parse(source, mode="eval")
    except SyntaxError as error:
        raise ValueError(f"expected {expected}") from error
    return source


def read_loop_body(raw: Any) -> str:
    source = read_code(raw)
    if any(isinstance(n, ast.alias) and n.name == "*" for n in ast.walk(ast.parse(source))):
        raise ValueError("`import *` belongs in setup")
    return source


def read_statement(raw: Any) -> str:
    if not ast.parse(source := read_loop_body(raw)).body:
        raise ValueError("there is nothing to time")
    return source

"""The arithmetic that a suite may use to tie parameters together."""

import ast
import math
from collections.abc import Collection, Mapping
from typing import Any

from abtest.errors import suggestion
from abtest.model.case import ITEM_BYTES
from abtest.system import limits
from abtest.system.files import read_number
from abtest.workloads import bounded

_FUNCTIONS: dict[str, Any] = {
    **{f.__name__: f for f in (abs, all, any, float, int, len, list, max, min, sorted)},
    **{f.__name__: f for f in (math.ceil, math.floor, math.log2, math.sqrt)},
    "prod": bounded.product,
    "round": bounded.rounded,
    "sum": bounded.total,
    "itemsize": ITEM_BYTES.__getitem__,
}
_OPERATORS = {f"__{kind.__name__}": operate for kind, operate in bounded.GROWING.items()}
_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.List, ast.Tuple, ast.Starred),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice),
    *(ast.Call, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


class _AsMeant(ast.NodeTransformer):
    """Bounds what can grow, and reads 1e6 as a whole number."""

    def __init__(self, source: str) -> None:
        self._source = source

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, float):
            return node
        return ast.Constant(read_number(ast.get_source_segment(self._source, node) or "0"))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if type(node.op) not in bounded.GROWING:
            return node
        return ast.Call(
            ast.Name(f"__{type(node.op).__name__}", ast.Load()), [node.left, node.right], []
        )


class Expression:
    """Raises ValueError, when made or evaluated, with a message for the suite's author."""

    def __init__(
        self,
        source: Any,
        variables: Collection[str],
        most_characters: int = limits.EXPRESSION_CHARACTERS,
    ) -> None:
        self.source = source.strip() if isinstance(source, str) else repr(source)
        try:
            tree = limits.parsed(self.source, "eval", most_characters)
        except SyntaxError as error:
            raise ValueError(f"{self.source[:200]!r} is not a valid expression") from error
        except ValueError as error:
            raise ValueError(f"{self.source[:40]!r}…: {error}") from error
        for node in ast.walk(tree):
            if not isinstance(node, _SYNTAX):
                raise ValueError(f"{self.source!r}: {type(node).__name__} is not allowed here")
            if (
                isinstance(node, ast.Name)
                and node.id not in variables
                and node.id not in _FUNCTIONS
            ):
                raise ValueError(
                    f"{self.source!r} uses {node.id!r}, which is not an earlier parameter."
                    + suggestion(node.id, variables)
                )
        self.names = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n.id in variables}
        self.depends = bool(self.names)
        as_meant = ast.fix_missing_locations(_AsMeant(self.source).visit(tree))
        self._code = compile(as_meant, "<expression>", "eval")
        self._globals = {"__builtins__": _FUNCTIONS, **_OPERATORS}

    def __call__(self, variables: Mapping[str, Any]) -> Any:
        try:
            return bounded.checked(eval(self._code, self._globals, variables))
        except Exception as error:
            raise ValueError(f"{self.source!r} failed: {error}") from error

"""What a statement's text says about its result."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from abtest.case import WITH_INDICES, Case

_SELECTS = re.compile(
    r"\[\]|sort|topk|kthvalue|a?(max|min)|unique|clone|copy_?|contiguous|cat|concatenate|stack|flip"
    r"|gather|index|index_select|masked_select|take|embedding|where|clamp|max_pool\dd"
)
_UNINITIALISED = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")
_MANY_ANSWERS = re.compile(r"(arg)?partition|svd|eigh?|qr")
_TIES = re.compile(rf"\b(argsort|argpartition|{'|'.join(WITH_INDICES)})\(")
_UNSEEDED = re.compile(r"\b(default_rng|RandomState|Random|SystemRandom|uuid4)\(\)|\burandom\(")


@dataclass(frozen=True)
class Operation:
    name: str
    """Of the outermost call."""
    code: str
    alone: bool
    """Its arguments are not computed in the statement."""
    backward: bool

    @classmethod
    def of(cls, case: Case) -> "Operation":
        if case.model:
            return cls(case.workload.removeprefix("aten."), "", True, False)
        if case.mode != "fwd":
            return cls("", case.setup.rpartition("\n")[2], False, True)
        return cls._of_statement(case.source)

    @classmethod
    @lru_cache(maxsize=256)  # A model's result has thousands of arrays, and each asks.
    def _of_statement(cls, source: str) -> "Operation":
        body = ast.parse(source).body
        while isinstance(body[-1], ast.With) and len(body) == 1:
            body = body[-1].body
        last = body[-1]
        while isinstance(last, ast.With):
            last = last.body[-1]
        node = getattr(last, "value", None)
        while isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(
            node.value, ast.Name
        ):
            node = node.value
        name = "[]" * isinstance(node, ast.Subscript)
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        steps = sum(isinstance(each, ast.Call | ast.BinOp) for each in ast.walk(last))
        return cls(name, ast.unparse(last), len(body) == 1 and steps <= (name != "[]"), False)

    @property
    def is_exact(self) -> bool:
        """It only picks or moves its input's elements, so it has nothing to round."""
        return self.alone and bool(_SELECTS.fullmatch(self.name))

    @property
    def may_tie(self) -> bool:
        return bool(_TIES.search(self.code)) and "stable" not in self.code.replace(
            "stable=False", ""
        )

    def may_pick_other_indices(self, arrays: int) -> bool:
        """Whether a result of that many arrays holds indices, among which ties are open."""
        gives_values = self.code.endswith((".values", "[0]")) or (
            self.name in ("sort", "max", "min", "median")
            and arrays == 1
            and "indices" not in self.code
        )
        return self.may_tie and not (gives_values or self.backward)

    @property
    def is_unseeded(self) -> bool:
        return bool(_UNSEEDED.search(self.code))

    @property
    def excuse(self) -> str | None:
        """Why two right builds may give different values."""
        if _UNINITIALISED.fullmatch(self.name):
            return "it returns uninitialised memory"
        if self.backward and self.may_tie:
            return "the sides differ, but among equal elements any may get the gradient"
        if _MANY_ANSWERS.fullmatch(self.name) or "sorted=False" in self.code:
            return "the sides differ, but it has more than one right answer: give it a `check`"
        return None

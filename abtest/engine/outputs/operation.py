"""What a statement's text says about its result.

That can only excuse a difference, which leaves the case unchecked. It sets no tolerance.
"""

import ast
import re
from dataclasses import dataclass

from abtest.model.case import WITH_INDICES, Case
from abtest.model.reasons import Reason
from abtest.model.records import SIDES
from abtest.report.wording import worded

_UNINITIALISED = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")
_MANY_ANSWERS = re.compile(r"(arg)?partition|svd|eigh?|qr")
_TIES = re.compile(rf"\b(argsort|argpartition|{'|'.join(WITH_INDICES)})\(")
_ASKS_FOR_STABLE = re.compile(r"\bstable=(?!False)|'(stable|mergesort)'")
_CONVOLUTION = re.compile(r"\bconv(_transpose)?\dd\(")
_UNSEEDED = re.compile(r"\b(default_rng|RandomState|Random|SystemRandom|uuid4)\(\)|\burandom\(")


@dataclass(frozen=True)
class Operation:
    name: str
    """Of the outermost call."""
    code: str
    backward: bool

    @classmethod
    def of(cls, case: Case) -> "Operation":
        if case.model:
            return cls(case.workload.removeprefix("aten."), "", False)
        if case.mode != "fwd":
            return cls("", case.setup.rpartition("\n")[2], True)
        return cls._of_statement(case.source)

    @classmethod
    def of_sides(cls, case: Case) -> list["Operation"]:
        return [cls.of(case.on(side)) for side in SIDES]

    @classmethod
    def _of_statement(cls, source: str) -> "Operation":
        last = ast.parse(source).body[-1]
        while isinstance(last, ast.With):
            last = last.body[-1]
        node = getattr(last, "value", None)
        while isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(
            node.value, ast.Name
        ):
            node = node.value
        name = ""
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        return cls(name, ast.unparse(last), False)

    @property
    def may_tie(self) -> bool:
        return bool(_TIES.search(self.code)) and not _ASKS_FOR_STABLE.search(self.code)

    def may_pick_other_indices(self, arrays: int) -> bool:
        """Whether a result of that many arrays holds indices, among which ties are open."""
        gives_values = self.code.endswith((".values", "[0]")) or (
            self.name in ("sort", "max", "min", "median")
            and arrays == 1
            and "indices" not in self.code
        )
        return self.may_tie and not (gives_values or self.backward)

    @property
    def convolves(self) -> bool:
        return bool(_CONVOLUTION.search(self.code))

    @property
    def is_unseeded(self) -> bool:
        return bool(_UNSEEDED.search(self.code))

    @property
    def excuse(self) -> Reason | None:
        """Why two right builds may give different values."""
        if _UNINITIALISED.fullmatch(self.name):
            return worded("uninitialised")
        if self.backward and self.may_tie:
            return worded("tied_gradient")
        if _MANY_ANSWERS.fullmatch(self.name) or "sorted=False" in self.code:
            return worded("many_answers")
        return None

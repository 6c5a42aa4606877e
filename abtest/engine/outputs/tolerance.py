"""How far two right answers may lie apart: by the dtypes, the shapes and the workload's keys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from abtest.lanes.returned import Summary
from abtest.model.case import Case, Check

# Four steps of a half-precision number. The wider types leave room for approximate kernels.
_USUAL = {"bfloat16": 3.2e-2, "float16": 4e-3, "float32": 2e-5, "float64": 1e-12}
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
_TERMS_WITHIN_USUAL = 1024
_MOST_TERMS, _MOST_IN_A_MODEL = 2**22, 4096  # Longer sums are done in blocks.
_SLACK_FOR_MODELS = 10


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float | None
    """None stands for `rtol` times the result's typical size, since sums cancel."""


def tolerance(case: Case, call: Summary, dtype: str, shape: Sequence[int]) -> Tolerance:
    check = case.check or Check()
    kinds = {_PARTS.get(each, each) for each in (dtype, *call.input_dtypes)} & _USUAL.keys()
    if _PARTS.get(dtype, dtype) not in _USUAL:
        return Tolerance(0.0, 0.0)
    if check.rtol is not None:
        return Tolerance(check.rtol, check.atol)
    if check.exact:
        return Tolerance(0.0, check.atol)
    if case.device == "cuda" and "float32" in kinds and (check.tf32 or call.has_model):
        kinds.add("float16")  # TF32 has as many digits.
    coarsest = max(_USUAL[kind] for kind in kinds)
    # Reordering a sum of n terms moves it by about sqrt(n) steps. Halves are summed as float32.
    summed = min(coarsest, _USUAL["float32"]) * math.sqrt(
        min(_terms(case, call, shape), _MOST_IN_A_MODEL if call.has_model else _MOST_TERMS)
        / _TERMS_WITHIN_USUAL
    )
    slack = check.slack * (_SLACK_FOR_MODELS if call.has_model else 1)
    # No slack may let a result through that is wrong in its first digit.
    return Tolerance(min(0.1, max(coarsest, summed) * slack), check.atol)


def _terms(case: Case, call: Summary, shape: Sequence[int]) -> float:
    """How many numbers may have been added up for one element of the result."""
    if case.check and case.check.terms:
        return case.check.terms
    largest = max(map(math.prod, call.input_shapes), default=1)
    inner = max((max(each) for each in call.input_shapes if len(each) > 1), default=1)
    return max(inner, max(largest, case.flops or 0) / max(1, math.prod(shape)))

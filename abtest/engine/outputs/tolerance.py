"""How far two right answers may lie apart: by the dtypes, the shapes and the workload's keys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from abtest.engine.constants import (
    MOST_RTOL,
    MOST_TERMS,
    MOST_TERMS_IN_A_MODEL,
    SLACK_FOR_MODELS,
    TERMS_WITHIN_USUAL,
    USUAL_RTOL,
)
from abtest.lanes.returned import Summary
from abtest.model.case import Case, Check

_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float | None
    """None stands for `rtol` times the result's typical size, since sums cancel."""


def tolerance(case: Case, call: Summary, dtype: str, shape: Sequence[int]) -> Tolerance:
    check = case.check or Check()
    kinds = {_PARTS.get(name, name) for name in (dtype, *call.input_dtypes)} & USUAL_RTOL.keys()
    if _PARTS.get(dtype, dtype) not in USUAL_RTOL:
        return Tolerance(0.0, 0.0)
    if check.rtol is not None:
        return Tolerance(check.rtol, check.atol)
    if check.exact:
        return Tolerance(0.0, check.atol)
    if case.device == "cuda" and "float32" in kinds and (check.tf32 or call.has_model):
        kinds.add("float16")  # TF32 has as many digits.
    coarsest = max(USUAL_RTOL[kind] for kind in kinds)
    # Reordering a sum of n terms moves it by about sqrt(n) steps. Halves are summed as float32.
    terms = min(_terms(case, call, shape), MOST_TERMS_IN_A_MODEL if call.has_model else MOST_TERMS)
    summed = min(coarsest, USUAL_RTOL["float32"]) * math.sqrt(terms / TERMS_WITHIN_USUAL)
    slack = check.slack * (SLACK_FOR_MODELS if call.has_model else 1)
    return Tolerance(min(MOST_RTOL, max(coarsest, summed) * slack), check.atol)


def _terms(case: Case, call: Summary, shape: Sequence[int]) -> float:
    """How many numbers may have been added up for one element of the result."""
    if case.check and case.check.terms:
        return case.check.terms
    largest = max(map(math.prod, call.input_shapes), default=1)
    inner = max((max(sizes) for sizes in call.input_shapes if len(sizes) > 1), default=1)
    return max(inner, max(largest, case.flops or 0) / max(1, math.prod(shape)))

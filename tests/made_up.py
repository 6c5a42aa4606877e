"""Results with exactly the numbers that a test needs."""

import math

from abtest.model.case import Case
from abtest.model.results import CaseResult, Change, Reading, Result, Rules
from abtest.stats.estimate import Estimate


def reading(verdict, ratio, error=0.02, ref_s=1e-3):
    estimate = Estimate(math.log(ratio), error**2, 0, 20, 3)
    return Reading(verdict, Change.of(estimate), ref_s, ref_s * ratio, estimate)


def case_result(verdict, ratio=None, error=0.02, name="op", **fields):
    clocks = {"wall": reading(verdict, ratio, error)} if ratio else {}
    return CaseResult(Case(name, "", "pass"), verdict, clocks, **fields)


def several(count, verdict, ratio=None, **fields):
    return [case_result(verdict, ratio, name=f"{verdict}{n}", **fields) for n in range(count)]


def result_of(*cases, **rules):
    return Result(cases, Rules(**rules), {})

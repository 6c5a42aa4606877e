"""The search itself, on simulated measurements."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abtest.bisection.following import suspects, worth_following
from abtest.bisection.search import Bisection, Unusable
from abtest.model.case import Case
from abtest.model.metrics import TIME
from abtest.model.results import Rules
from benchmarks.simulated import SimulatedProbe
from tests.made_up import case_result, reading

CASES = [Case(name, "", "", {"numel": 10**6}) for name in ("a", "b")]


def bisect(steps, broken=(), length=32, replicates=64, seed=0):
    """`steps` has, for each case's name, the factor at each version that changes it."""
    line, asked = [str(number) for number in range(length)], []

    def compare(old, new, case_ids, confirming=False):
        if int(new) in broken:
            raise Unusable("it does not build")
        asked.append((old, new, confirming))

        def ratio(case):
            factors = steps.get(case.workload, {})
            return math.prod(factor for at, factor in factors.items() if int(old) < at <= int(new))

        cases = [case for case in CASES if case.id in case_ids]
        return SimulatedProbe(ratio, seed + len(asked), Rules())(cases, replicates)

    ends = compare(line[0], line[-1], [case.id for case in CASES])
    found = Bisection(compare, TIME, {}).search(line, ends)
    return [(step.kind, [int(version) for version in step.candidates]) for step in found], asked


@settings(max_examples=30)
@given(st.lists(st.integers(1, 31), min_size=3, max_size=3, unique=True), st.integers(0, 10**6))
def test_every_culprit_is_found_and_confirmed_against_its_parent(places, seed):
    small, large, other = places
    found, asked = bisect({"a": {small: 1.1, large: 1.2}, "b": {other: 1.5}}, seed=seed)
    assert found == [("culprit", [place]) for place in sorted(places)]
    assert {(str(place - 1), str(place), True) for place in places} <= set(asked)


@pytest.mark.parametrize(
    ("broken", "expected"),
    [({15}, [9]), ({9}, [9, 10]), ({8}, [8, 9]), ({7, 8, 9, 10}, [7, 8, 9, 10, 11])],
)
def test_commits_that_do_not_build_widen_the_answer_only_where_they_must(broken, expected):
    assert bisect({"a": {9: 1.3}}, broken)[0] == [("culprit", expected)]


def test_a_creep_is_named_as_a_range_and_no_commit_is_blamed():
    found, _ = bisect({"a": dict.fromkeys(range(1, 9), 1.01)}, length=9)
    assert found == [("gradual", list(range(1, 9)))]


def test_a_step_that_stays_unclear_is_not_guessed():
    assert bisect({"a": {9: 1.3}}, replicates=3)[0][0][0] == "unclear"
    assert ("unclear", [9]) in bisect({"a": {9: 1.3}}, replicates=3)[0]


def test_a_creep_that_looks_slower_is_unclear_though_each_half_is_unchanged():
    def compare(old, new, case_ids, confirming=False):
        return [case_result("unchanged", 1.03, error=0.005)]

    ends = [case_result("inconclusive", 1.06)]
    steps = Bisection(compare, TIME, {}).search(["a", "b", "c"], ends)
    assert [(step.kind, step.candidates) for step in steps] == [("unclear", ["b", "c"])]


def test_a_case_that_looks_slower_is_followed_beside_those_that_regressed():
    cases = [case_result("regressed", 1.2), case_result("inconclusive", 5)]
    assert worth_following([*cases, case_result("inconclusive", 1.04)], TIME) == cases[::-1]


def test_a_gpu_case_stays_a_suspect_while_either_clock_may_hide_a_slowdown():
    clocks = {"wall": reading("inconclusive", 0.95), "device": reading("inconclusive", 1.04)}
    case = replace(case_result("inconclusive", 1), clocks=clocks)
    assert suspects([case], TIME) == [case]


def test_a_confirmation_that_fails_leaves_the_step_unclear():
    def compare(old, new, case_ids, confirming=False):
        raise Unusable("it hung")

    ends = SimulatedProbe(lambda case: 2, 0, Rules())(CASES, 32)
    assert [step.kind for step in Bisection(compare, TIME, {}).search(["a", "b"], ends)] == [
        "unclear"
    ]


def test_nothing_is_searched_where_nothing_got_slower():
    assert bisect({"a": {9: 0.5}}) == ([], [("0", "31", False)])

"""From two values to an outcome, through the worker's own code but with no processes."""

import time
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abtest.engine.outputs.confirm import settled
from abtest.model.case import Case, Check
from abtest.model.records import Outputs
from tests.engine.outputs.in_process import Returns, Side, first_calls, outcome

BIG = np.random.default_rng(0).standard_normal(3_000_000).astype("float32")


def changed(array, index, value):
    copy = array.copy()
    copy.flat[index] = value
    return copy


@pytest.mark.parametrize("index", [0, 1_500_001, len(BIG) - 1])
def test_one_wrong_element_in_a_large_result_is_found_and_named(index):
    result = outcome(BIG, changed(BIG * (1 + 1e-7), index, BIG[index] + 0.001))
    assert result.status == "differ"
    assert result.error == pytest.approx(0.001, rel=0.01)
    assert result.detail.startswith("1 of 3,000,000 values differ")
    assert f"result[{index}]" in result.detail


@dataclass
class Pair:
    a: object
    b: object


@pytest.mark.parametrize(
    ("ref", "new", "words"),
    [
        (np.zeros((2, 3)), np.zeros((3, 2)), "shape of result is [2, 3] on ref and [3, 2]"),
        (np.zeros(3), np.zeros(3, "float32"), "dtype of result is float64 on ref and float32"),
        (np.array([1.0, np.nan]), np.array([1.0, 2.0]), "pattern of NaN"),
        (np.array([np.inf]), np.array([-np.inf]), "pattern of NaN and infinity"),
        (np.array([np.inf]), np.array([1e308]), "pattern of NaN and infinity"),
        (np.array([2**60]), np.array([2**60 + 1]), "1 of 1 values differ"),
        (np.array([True]), np.array([False]), "1 of 1 values differ"),
        (np.array([[1j, 2j]]), np.array([[1j, 3j]]), "result[0, 1]"),
        (np.array([1.0, -1e9, -1e9]), np.array([1.1, -1e9, -1e9]), "largest error 0.1"),
        (np.array([1e-30]), np.array([2e-30]), "1 of 1 values differ"),
        (np.array(["a"]), np.array(["b"]), "the result is"),
        ({"a": [1, {"b": np.ones(2)}]}, {"a": [1, {"b": np.zeros(2)}]}, "result['a'][1]['b'][0]"),
        (Pair(1, 2.0), Pair(1, 2.5), "largest error 0.5"),
        (list(range(10**5)), [*range(10**5 - 1), 0], "99998, 99999] on ref and ..."),
        (3, 4, "the result is 3 on ref and 4 on new"),
        ("a", "b", "the result is 'a' on ref and 'b' on new"),
        ([], [1], "the result is [] on ref and [1] on new"),
        (1.0, None, "on the new side, the statement has no result"),
    ],
)
def test_what_differs_is_said(ref, new, words):
    result = outcome(ref, new)
    assert result.status == "differ"
    assert words in result.detail


@pytest.mark.parametrize(
    ("ref", "new"),
    [
        (np.array([np.nan, np.inf, 1.0]), np.array([-np.nan, np.inf, 1 + 1e-15])),
        (np.array([0.0]), np.array([-0.0])),
        (np.arange(6.0).reshape(2, 3), np.asfortranarray(np.arange(6.0).reshape(2, 3))),
        (np.arange(3), np.arange(3).astype(">i8")),
        ((1, 2), [np.int64(1), 2]),
        (np.bytes_(b"a"), b"a"),
        ({"a": 1, "b": {2, 3}}, {"b": {3, 2}, "a": 1}),
        (0.1 + 0.2, 0.3),
        (np.zeros((0, 3)), np.zeros((0, 3))),
        (np.ma.masked_array([1, 2], [0, 1]), np.ma.masked_array([1, 9], [0, 1])),
    ],
)
def test_equal_results_in_other_forms_match(ref, new):
    assert outcome(ref, new).status == "match"


@given(st.integers(0, 2**32), st.integers(1, 200_000), st.sampled_from(["float32", "float64"]))
def test_a_reordered_sum_is_no_alarm(seed, count, dtype):
    x = np.random.default_rng(seed).uniform(-1, 1, count).astype(dtype)
    assert outcome(x.sum(), x[::-1].cumsum()[-1], "f(x)", [{"x": x}] * 2).status == "match"


def test_the_transform_of_a_pure_tone_is_no_alarm():
    x = np.sin(np.arange(2**16) * np.pi / 8).astype("float32")
    exact = np.fft.fft(x.astype("float64")).astype("complex64")
    assert outcome(np.fft.fft(x).astype("complex64"), exact).status == "match"


def test_tolerances_follow_the_dtype_and_the_user():
    def status(dtype, **check):
        return outcome(np.ones(4, dtype), np.full(4, 1.002, dtype), **check).status

    assert (status("float16"), status("float32")) == ("match", "differ")
    assert status("float32", rtol=0.01) == status("float32", atol=0.01) == "match"
    assert status("float16", rtol=0) == "differ"
    assert outcome(np.array([5]), np.array([6]), atol=1).status == "differ"


def test_ties_may_go_either_way_but_an_unsorted_order_may_not():
    def status(order, stmt="f.argsort(a)"):
        return outcome(np.array([1, 2, 0]), np.array(order), stmt, [{"a": np.array([2, 1, 1])}] * 2)

    assert status([2, 1, 0]).status == "match"
    assert status([0, 1, 2]).status == status([2, 0, 1]).status == "differ"
    assert status([1, 1, 0]).status == "differ"
    assert status([2, 1, 0], "f.argsort(a, kind='stable')").status == "differ"


@pytest.mark.parametrize(
    ("stmt", "inputs", "words"),
    [
        ("f(a)", ({"a": np.ones(2)}, {"a": np.zeros(2)}), "the inputs already differ: a"),
        ("f(np.random.rand())", ({}, {}), "it is random"),
        ("f(g.random())", [{"g": np.random.default_rng(0)} for _ in "ab"], "it is random"),
        ("f.empty(2)", ({}, {}), "uninitialised"),
        ("f.partition(\n  2,\n)[:1]", ({}, {}), "give it a `check`"),
        ("f(np.random.default_rng().random())", ({}, {}), "it is random"),
        ("for _ in [0]: f()", ({}, {}), "no result"),
        ("object()", ({}, {}), "holds nothing that can be compared"),
    ],
)
def test_what_cannot_be_judged_is_unchecked_with_its_reason(stmt, inputs, words):
    result = outcome(np.ones(2), np.zeros(2), stmt, inputs)
    assert result.status == "unchecked"
    assert words in result.detail


def test_a_check_picks_what_to_compare_and_an_assignment_has_a_result():
    assert outcome([1, 2], [2, 1], code="sorted(result)").status == "match"
    assert outcome(1, 2, "y = f()").status == "differ"
    assert outcome(1, 2, "with np.errstate():\n    f()").status == "differ"


def test_a_difference_counts_only_when_it_repeats():
    def status(*seen):
        return settled(Case("w", "", "f()", check=Check()), seen).status

    def differ(ref_digest, ref_value):
        return Outputs("", "differ", "", 1.0, [ref_digest, "new"], ["result[3]", ref_value, 6.0])

    assert status(differ("a", 5.0), differ("a", 5.0)) == "differ"
    assert status(differ("a", 5.0), differ("b", 5.0001)) == "differ"
    assert status(differ("a", 5.0), differ("b", 25.0)) == "unchecked"
    assert status(differ("a", 5.0), Outputs("", "match")) == status(differ("a", 5.0)) == "unchecked"


def test_the_workload_sets_the_tolerance_and_words_in_the_statement_do_not():
    def status(stmt, new, **check):
        return outcome(
            np.ones(len(BIG), "f4"),
            np.full(len(BIG), new, "f4"),
            stmt,
            [{"x": BIG, "document": 1}] * 2,
            **check,
        ).status

    assert status("f.amax(x)", 1.00001) == "match"
    assert status("f(x)", 1.00001, exact=True) == "differ"
    assert status("f.cumsum(x)", 1.0005) == status("f(x, document)", 1.0005) == "differ"
    assert status("f(x)", 1.0005, terms=len(BIG)) == "match"


def test_tf32_passes_only_where_it_is_declared():
    def status(stmt, new, **check):
        case = Case("w", "", stmt, check=Check(**check))
        sides = [{"f": Returns(np.full(4, value, "f4"))} for value in (1, new)]
        return first_calls(case, *sides, device="cuda").status

    assert status("f()", 1.001, tf32=True) == "match"
    assert status("f.conv2d()", 1.001) == "unchecked"
    assert status("f()", 1.001) == status("f.conv2d()", 1.1) == "differ"


def test_only_the_keyword_asks_for_a_stable_order():
    inputs = [{"unstable": np.array([2, 1, 1])}] * 2
    ties = outcome(np.array([1, 2, 0]), np.array([2, 1, 0]), "f.argsort(unstable)", inputs)
    assert ties.status == "match"


@pytest.mark.parametrize("clock", [time.time, time.monotonic])
@pytest.mark.parametrize(
    "form", [float, lambda now: {"ms": now * 1e3}, lambda now: np.array([now])]
)
def test_a_clock_is_no_match_however_close_its_readings_are(clock, form):
    now = clock()
    result = outcome(form(now), form(now * (1 + 1e-14)))
    assert (result.status, "a clock's reading" in result.detail) == ("unchecked", True)


def test_only_the_outermost_call_can_excuse_a_difference():
    assert outcome(np.ones(2), np.zeros(2), "f(out=np.empty(2))").status == "differ"


def test_indices_that_cannot_be_traced_to_an_input_are_unchecked():
    inputs = [{"a": np.array([2, 1, 1])}] * 2
    assert (
        outcome(np.array([1, 2]), np.array([2, 1]), "f.argsort(a)[:1]", inputs).status
        == "unchecked"
    )


def test_after_an_item_is_assigned_the_whole_array_counts():
    class Forgets(np.ndarray):
        def __setitem__(self, index, value): ...

    inputs = {"x": np.zeros(3)}, {"x": np.zeros(3).view(Forgets)}
    assert outcome(None, None, "x[1] = 5", inputs).status == "differ"


def test_a_graph_is_unchecked_rather_than_walked_for_ever():
    nodes = [{} for _ in range(20)]
    for node in nodes:
        node["links"] = list(nodes)
    assert "refers to its own parts" in outcome(1, 1, "f(nodes)", [{"nodes": nodes}] * 2).detail


def test_a_restore_that_draws_numbers_does_not_make_the_statement_random():
    case = Case("w", "import random", "1", restore="random.random()", check=Check())
    side = Side(case, {})
    assert (side.summary.random, side.summary.problem) == (False, "")

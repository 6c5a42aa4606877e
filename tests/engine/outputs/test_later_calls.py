"""Results that are right at first, or now and then. `n` is the call's number, `p` the process's."""

import random
from dataclasses import replace

import pytest

from abtest.engine.outputs.confirm import settled
from abtest.engine.outputs.looks import needs_another_look
from abtest.lanes.returned import Summary
from abtest.model.case import Case, Check
from abtest.model.records import Outputs
from tests.engine.outputs.in_process import looks, run
from tests.fake import FakeWorker, Truth, run_fake

IN_DOUBT = ("the outputs differed once", "the outputs differ now and then")
VARIES = "its result varies from process to process, even on one side"
NOT_IN_STEP = "its result changes from call to call, and only the first calls were compared"


def wrong_if(condition):
    return 2.0 if condition else 1.0


def steady(n, p):
    return 1.0


def counter(n, p):
    return n


def raises_late(n, p):
    return 1.0 / (n < 100)


@pytest.mark.parametrize(
    ("right", "wrong", "call"),
    [
        (steady, lambda n, p: wrong_if(n > 1), 2),
        (steady, lambda n, p: 1.0 if n == 1 else None, 2),
        (steady, lambda n, p: wrong_if(n % 2 == 0), 2),
        (steady, lambda n, p: wrong_if(n % 50 == 0), 50),
        (steady, lambda n, p: wrong_if(n > 150), 151),
        (counter, lambda n, p: 1, 2),
        (counter, lambda n, p: min(n, 9), 10),
        (lambda n, p: {"a": [n > 100]}, lambda n, p: {"a": [n > 120]}, 101),
    ],
)
def test_a_result_that_goes_wrong_later_differs_on_either_side(right, wrong, call):
    for result in (run(right, wrong), run(wrong, right)):
        assert result.status == "differ"
        assert result.detail.startswith(f"at call {call}, ")


@pytest.mark.parametrize(
    "same",
    [
        steady,
        counter,
        lambda n, p: n % 7 == 0,
        lambda n, p: n > 40,
        lambda n, p: n > 225,  # Only the side with more timed calls gets there by itself.
        lambda n, p: random.random(),
    ],
)
def test_equal_code_matches_though_it_keeps_state_and_is_called_unequally_often(same):
    result = run(same, same)
    assert (result.status, result.detail) == ("match", "")


def test_rounding_that_varies_from_call_to_call_is_no_alarm():
    def atomic(seed):
        return lambda n, p: 1 + 1e-14 * random.Random(f"{seed} {n} {p}").random()

    assert run(atomic(0), atomic(1)).status == run(steady, atomic(1)).status == "match"


def test_sides_that_take_turns_have_later_calls_compared_too():
    assert run(steady, lambda n, p: wrong_if(n > 1), take_turns=True).status == "differ"
    assert run(counter, lambda n, p: 1, take_turns=True).status == "differ"
    assert run(counter, counter, take_turns=True).status == "match"
    assert run(steady, steady, take_turns=True).status == "match"


def test_a_result_that_is_wrong_at_random_calls_differs():
    result = run(steady, lambda n, p: wrong_if(n > 1 and random.Random(f"{n} {p}").random() < 0.05))
    assert (result.status, "now and then" in result.detail) == ("differ", True)


def test_drawing_numbers_excuses_nothing_if_refs_result_does_not_depend_on_them():
    def wrong_in(share):
        return lambda n, p: wrong_if(random.random() < share)

    assert run(steady, wrong_in(0.1)).status == "differ"
    assert (
        run(wrong_in(0), wrong_in(0.1)).status == run(wrong_in(0), wrong_in(1)).status == "differ"
    )
    drawn = run(lambda n, p: random.random(), lambda n, p: random.gauss())
    assert (drawn.status, "it is random" in drawn.detail) == ("unchecked", True)


def test_a_result_that_is_steady_because_every_call_has_the_same_draw_is_still_random():
    def seeded(draw):
        return lambda n, p: random.seed(0) or draw()

    result = run(seeded(random.random), seeded(lambda: random.gauss(0, 1)))
    assert (result.status, "it is random" in result.detail) == ("unchecked", True)


@pytest.mark.parametrize(
    ("wrong", "status"),
    [
        (lambda n, p: 1.0 + p % 2, "differ"),
        (lambda n, p: wrong_if(p == 0), "unchecked"),
        (lambda n, p: wrong_if(p == 3), "unchecked"),
        (lambda n, p: wrong_if(p == 0 and n == 60), "unchecked"),
    ],
)
def test_a_result_that_is_wrong_in_some_processes_is_not_a_pass(wrong, status):
    result = run(steady, wrong)
    assert (result.status, result.detail.startswith(IN_DOUBT)) == (status, True)


def test_a_result_that_wavers_on_ref_too_does_not_fail():
    for ref, new in [
        (lambda n, p: p // 2 % 2, lambda n, p: 1 - p // 2 % 2),
        (lambda n, p: n > 1 and n % (5 + p) == 0, lambda n, p: n > 1 and n % (4 + p) == 0),
    ]:
        assert run(ref, new).detail.startswith(VARIES)


def test_a_part_that_varies_hides_no_difference_in_another():
    result = run(lambda n, p: {"id": p, "ok": True}, lambda n, p: {"id": p + 99, "ok": False})
    assert (result.status, result.detail) == (
        "differ",
        "result['ok'] is True on ref and False on new",
    )


def test_a_later_call_that_raises_is_in_doubt_unless_the_inputs_may_be_used_up():
    assert run(steady, raises_late).detail.startswith(IN_DOUBT)
    both = run(raises_late, raises_late)
    assert (both.status, both.detail.startswith(IN_DOUBT)) == ("unchecked", False)


def test_a_run_that_ends_before_calls_are_made_in_step_claims_no_match():
    case, seen = looks(counter, counter)
    assert settled(case, seen[:1]) == Outputs(case.id, "unchecked", NOT_IN_STEP)


def test_a_case_gets_the_visits_that_its_outputs_need_whatever_its_times_say(monkeypatch):
    first_call, new_sides = FakeWorker.first_call, []

    def loses_its_result_once(worker, check):
        block, summary = first_call(worker, check)
        if worker.side == "new":
            new_sides.append(worker)
            if len(new_sides) == 2:
                return block, Summary("the statement has no result", "no_result")
        return block, replace(summary, inputs_s=0.0)

    monkeypatch.setattr(FakeWorker, "first_call", loses_its_result_once)
    cases = [Case("a", "", "pass", check=Check())]
    result = run_fake({"a": Truth(ratio=0.1)}, cases=cases).result.cases[0]
    assert result.outputs_in_doubt
    assert "in 1 of 8 pairs of processes" in result.outputs_detail


def test_a_coin_that_falls_the_same_way_in_two_processes_is_not_believed():
    tossed = Outputs("w", "differ", digests=["heads", "tails"], changing=["ref", "new"])
    case = Case("w", "", "toss()")
    assert needs_another_look(case, [tossed] * 2)
    assert not needs_another_look(case, [replace(tossed, changing=[])] * 2)

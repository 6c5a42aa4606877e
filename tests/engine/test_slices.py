"""Long calls, which the sides alternate within."""

import pytest

from abtest.engine import slicing
from abtest.model.records import Replicate
from tests.fake import Noise, Truth, alike, run_fake

SEEDS = range(5)


def sliced(run):
    return [slicing.is_sliced(r) for r in run.records if isinstance(r, Replicate)]


@pytest.mark.parametrize("seed", SEEDS)
def test_long_calls_settle_in_a_few_replicates_where_whole_ones_scatter(seed):
    truths = {**alike(10, "same", call_s=0.5), **alike(5, "slower", call_s=0.5, ratio=1.15)}
    run = run_fake(truths, seed, noise=Noise(block=0.1))
    assert {run[f"same{n}"].verdict for n in range(10)} == {"unchanged"}
    assert {run[f"slower{n}"].verdict for n in range(5)} == {"regressed"}
    assert sum(case.replicates for case in run.result.cases) < 8 * len(truths)


@pytest.mark.parametrize(
    "truth",
    [
        Truth(call_s=0.001),
        Truth(call_s=0.05, ratio=3),
        Truth(call_s=0.05, sleeps_from_call=0),
        Truth(call_s=0.05, busy_wait_s={"new": 0.01}),
    ],
    ids=["short", "far apart", "sleeps", "watches the clock"],
)
def test_these_are_timed_whole(truth):
    assert not any(sliced(run_fake({"a": truth})))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("side", ["ref", "new"])
@pytest.mark.parametrize(
    ("first_call_s", "call", "factor"),
    [(1.0, 1, 5), (0.3, 1, 1.3), (0, 0, 1.15)],
    ids=["compiles in its second call", "a slow second call", "a first call that seems typical"],
)
def test_one_sides_warm_up_is_no_change(first_call_s, call, factor, side, seed):
    def warms_up(worker):
        return factor if (worker.side, worker.calls) == (side, call) else 1

    truth = Truth(0.3, first_call_s=first_call_s, ref_first_call_s=first_call_s, quick=warms_up)
    run = run_fake({"a": truth}, seed, noise=Noise(drift=0))
    assert run["a"].verdict == "unchanged"
    assert abs(run["a"].reading.change.delta) < 0.03


STEADY = Noise(drift=0, sliced_block=0.004)


def calls_timed(run):
    return [r.sides["ref"].calls for r in run.records if isinstance(r, Replicate)]


@pytest.mark.parametrize("seed", SEEDS)
def test_once_first_calls_have_proved_warm_a_replicate_is_one_call_a_side(seed):
    run = run_fake({"a": Truth(10, ratio=1.1)}, seed, noise=STEADY)
    assert run["a"].verdict == "regressed"
    assert calls_timed(run) == [1, 2, 2, 1, 1, 1]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("threshold", "factor"), [(5, 1.07), (1, 1.018)])
def test_a_first_call_that_is_a_little_slow_on_one_side_never_stands_alone(threshold, factor, seed):
    def warms_up(worker):
        return factor if (worker.side, worker.calls) == ("new", 0) else 1

    truths = {"a": Truth(0.3, ratio=1.1, quick=warms_up)}
    run = run_fake(truths, seed, noise=STEADY, threshold=threshold)
    assert min(r.cost_s for r in run.records if isinstance(r, Replicate)) > 3.5 * 0.3


def test_a_later_process_whose_first_call_is_far_slower_still_warms_up():
    truth = Truth(10, ratio=1.1)

    def begin_to_compile(progress):
        truth.first_call_s = 5 * (progress.replicates >= 2)

    run = run_fake({"a": truth}, noise=STEADY, on_record=begin_to_compile, budget=1000)
    assert calls_timed(run)[:3] == [1, 2, 2]
    assert run["a"].reading.change.delta == pytest.approx(0.1, abs=0.025)


def test_on_a_machine_that_became_slower_only_the_first_call_goes_untimed():
    truth = Truth(0.3, first_call_s=1.0, ref_first_call_s=1.0)

    def slow_down(progress):
        truth.call_s = 0.6

    run = run_fake({"a": truth}, noise=Noise(drift=0, sliced_block=0.003), on_record=slow_down)
    second = [record for record in run.records if isinstance(record, Replicate)][1]
    untimed_s = second.cost_s - sum(sum(timing.wall) for timing in second.sides.values())
    assert untimed_s == pytest.approx(2 * (1.0 + 0.6), rel=0.1)


def test_gpu_cases_are_timed_whole():
    assert not any(sliced(run_fake({"a": Truth(0.05, kernel_s=0.05)}, device="cuda")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("side", "verdict"), [("new", "regressed"), ("ref", "improved")])
def test_a_busy_wait_that_slices_would_hide_is_found_in_whole_calls(seed, side, verdict):
    run = run_fake(
        {"a": Truth(0.1, busy_wait_s={side: 0.007})},
        seed,
        noise=Noise(0.005, 0.003, 0.002, drift=0),
    )
    assert run["a"].verdict == verdict
    assert 0.055 < abs(run["a"].reading.change.delta) < 0.085


def test_once_a_later_process_sleeps_only_whole_calls_count():
    truth = Truth(0.05, ratio=1.2)

    def begin_to_sleep(progress):
        if progress.replicates:
            truth.sleeps_from_call = 0

    run = run_fake({"a": truth}, on_record=begin_to_sleep)
    assert sliced(run)[0] and not sliced(run)[-1]
    assert (run["a"].verdict, run["a"].replicates) == ("regressed", sliced(run).count(False))


def test_a_sleep_within_the_slices_has_the_calls_timed_whole():
    assert not any(sliced(run_fake({"a": Truth(0.05, sleeps_from_call=3)})))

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
        Truth(call_s=0.05, busy_wait_s={"ref": 0.01, "new": 0.01}),
    ],
    ids=["short", "far apart", "sleeps", "both sides watch the clock"],
)
def test_these_are_timed_whole(truth):
    assert not any(sliced(run_fake({"a": truth})))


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
    assert sliced(run)[0] and not sliced(run)[-1]
    assert run["a"].replicates == sliced(run).count(False)


def test_a_slowdown_that_slices_may_understate_says_so():
    case = run_fake({"a": Truth(0.1, busy_wait_s={"new": 0.03})})["a"]
    assert case.verdict == "regressed"
    assert [(c.code, c.fields) for c in case.caveats] == [("watches_clock", {"side": "new"})]


def test_slices_never_pass_a_side_that_watches_the_clock():
    run = run_fake({"a": Truth(0.1, busy_wait_s={"new": 0.001})}, budget=12)
    assert len(sliced(run)) >= 3 and all(sliced(run))
    assert run["a"].verdict == "inconclusive"


def test_a_sleep_within_the_slices_has_the_calls_timed_whole():
    assert not any(sliced(run_fake({"a": Truth(0.05, sleeps_from_call=3)})))

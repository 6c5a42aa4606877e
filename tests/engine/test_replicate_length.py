"""A replicate grows where its setup is dear and its blocks scatter."""

import math
import statistics

import pytest

from abtest.engine.blocks import blocks_worth_adding
from abtest.model.records import Replicate
from tests.fake import Noise, Truth, alike, run_fake


def added(log_ratios, setup_in_blocks, luck=0.015):
    new = list(map(math.exp, log_ratios))
    return blocks_worth_adding([1.0] * len(new), new, setup_in_blocks, luck)


@pytest.mark.parametrize(
    ("log_ratios", "setup_in_blocks", "luck", "blocks"),
    [
        ([0.1, -0.1], 50, 0.015, 2),
        ([0.005, -0.005], 50, 0.015, 0),
        ([0.1, -0.1], 0.5, 0.015, 0),
        ([0.1, -0.1], 4, 0.2, 0),
        ([2.1, 1.9], 2, 0.015, 0),
        ([0.3, -0.3] * 32, 1000, 0.015, 0),
    ],
    ids=["scatter", "precise", "cheap setup", "processes differ more", "huge change", "the most"],
)
def test_blocks_are_added_only_where_they_pay(log_ratios, setup_in_blocks, luck, blocks):
    assert added(log_ratios, setup_in_blocks, luck) == blocks


def noisy_run(setup_s, ratio, seed):
    truths = alike(10, call_s=0.002, ratio=ratio, first_call_s=setup_s, ref_first_call_s=setup_s)
    return run_fake(truths, seed, noise=Noise(block=0.12), budget=3000)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("ratio", "verdict"), [(1, "unchanged"), (1.15, "regressed")])
def test_cases_with_a_dear_setup_settle_in_fewer_processes(seed, ratio, verdict):
    dear, cheap = noisy_run(1.0, ratio, seed), noisy_run(0.0, ratio, seed)
    assert {case.verdict for case in (*dear.result.cases, *cheap.result.cases)} == {verdict}
    replicates = [sum(case.replicates for case in run.result.cases) for run in (dear, cheap)]
    assert replicates[0] < 0.75 * replicates[1]
    deltas = [case.reading.change.delta for case in dear.result.cases]
    assert 1 + statistics.fmean(deltas) == pytest.approx(ratio, abs=0.02)


def test_one_disturbed_block_of_a_long_call_is_outvoted():
    def disturbed(worker):
        return 1.3 if worker.side == "new" and worker.calls == 2 else 1

    run = run_fake({"a": Truth(0.05, first_call_s=1.0, ref_first_call_s=1.0, quick=disturbed)})
    assert all(len(r.sides["new"].wall) >= 4 for r in run.records if isinstance(r, Replicate))
    assert run["a"].verdict == "unchanged"

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from abtest.engine.constants import PATIENCE_FOR_SLOWDOWNS, PATIENCE_WITH_OWN_BUDGET
from abtest.engine.schedule import most_replicates
from abtest.stats.constants import LAST_LOOK
from abtest.stats.estimate import (
    Sample,
    estimate,
    observed_parent_bias,
    overall,
    unpaired_estimate,
)
from abtest.stats.ratios import Ratio, total_ratio, trimmed_ratio
from abtest.stats.stopping import alpha_at_look, decide, may_be_parents_luck, needs_fresh_parent

times = st.lists(st.tuples(st.floats(1e-9, 10), st.floats(1e-9, 10)), min_size=2, max_size=40)


def samples(values, parents=4):
    return [Sample(Ratio(value, 0.0), index % parents) for index, value in enumerate(values)]


@given(times)
def test_trimmed_ratio_is_scipys_trimmed_mean(pairs):
    expected = stats.trim_mean([math.log(new / ref) for ref, new in pairs], 0.25)
    assert trimmed_ratio(*zip(*pairs, strict=True)).value == pytest.approx(expected, abs=1e-9)


@given(times)
def test_swapping_the_sides_only_changes_the_sign(pairs):
    ref, new = zip(*pairs, strict=True)
    for ratio in (trimmed_ratio, total_ratio):
        forward, backward = ratio(ref, new), ratio(new, ref)
        assert forward == pytest.approx((-backward.value, backward.variance), abs=1e-9)


def test_a_stall_moves_the_total_but_not_the_trimmed_mean():
    ref, new = [1.0] * 12, [1.0] * 11 + [13.0]
    assert trimmed_ratio(ref, new).value == 0
    assert total_ratio(ref, new).value == pytest.approx(math.log(2))


def test_a_clock_that_reads_zero_is_survived():
    assert trimmed_ratio([0.0, 0.0], [0.0, 0.0]) == (0, 0)


def test_the_error_follows_the_documented_formula():
    values = [0.10, 0.12, 0.09, 0.11]
    merged = estimate([Sample(Ratio(y, 1e-4), parent) for parent, y in enumerate(values)], 0.007)
    spread = (0.0005 + 2 * (1e-4 + 0.02**2)) / 5
    assert merged.value == pytest.approx(0.105)
    assert merged.error**2 == pytest.approx(spread / 4 + 0.007**2 / 4)
    assert merged.p_value == pytest.approx(2 * stats.t.sf(0.105 / merged.error, 5))
    assert merged.interval == pytest.approx(stats.t.interval(0.95, 5, 0.105, merged.error))


def test_all_the_looks_together_spend_alpha():
    assert sum(alpha_at_look(0.01, n) for n in range(1, 10**5)) == pytest.approx(0.01, rel=1e-9)


@pytest.mark.parametrize("alpha", [0.05, 0.005])
def test_the_looks_at_a_fine_threshold_together_err_less_often_than_alpha(alpha):
    draws = np.random.default_rng(0).standard_normal((30_000, LAST_LOOK), dtype="float32")
    counts = np.arange(3, LAST_LOOK + 1)
    sums, squares = draws.cumsum(1)[:, 2:], (draws**2).cumsum(1)[:, 2:]
    t = abs(sums) / np.sqrt(counts * (squares - sums**2 / counts) / (counts - 1))
    levels = np.array([alpha_at_look(alpha, count, is_fine=True) for count in counts])
    erred = (t > stats.t.isf(levels / 2, counts - 1)).any(1).mean()
    assert alpha / 3 < erred < alpha


def test_no_case_is_measured_past_the_last_look():
    assert (
        most_replicates(1e-6) * max(PATIENCE_FOR_SLOWDOWNS, PATIENCE_WITH_OWN_BUDGET) <= LAST_LOOK
    )


@pytest.mark.parametrize(
    ("values", "parents", "threshold", "verdict"),
    [
        ([1.6] * 3, 3, 0.05, "regressed"),
        ([-1.6] * 3, 3, 0.05, "improved"),
        ([5.0] * 2, 2, 0.05, "inconclusive"),
        ([1.6] * 5, 2, 0.05, "inconclusive"),
        ([0.6] * 5, 4, 0.05, "inconclusive"),
        ([0.9, 1.6, 2.3], 3, 0.05, "inconclusive"),
        ([0.8, 0.81, 0.79], 3, 1.22, "inconclusive"),
    ],
)
def test_early_verdicts(values, parents, threshold, verdict):
    merged = estimate(samples(values, parents), 0.007)
    assert decide(merged, threshold, 0.01, early=True) == verdict
    assert decide(merged, threshold, 0.01) == "inconclusive"


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([0.0], "inconclusive"),
        ([0.0, 0.001, 0.0], "unchanged"),
        ([1.0] * 5, "inconclusive"),
        ([1.0] * 6, "regressed"),
        ([-1.0] * 6, "improved"),
        ([0.047] * 30, "inconclusive"),
        ([0.03] * 30, "unchanged"),
    ],
)
def test_verdicts(values, verdict):
    assert decide(estimate(samples(values), 0.007), 0.05, 1e-4) == verdict


def test_forks_of_one_parent_never_confirm_a_change():
    assert decide(estimate(samples([0.5] * 50, parents=1), 0.007), 0.05, 0.01) == "inconclusive"


def test_a_change_that_one_of_four_parents_denies_asks_for_another_parent():
    merged = estimate(samples([0.2, 0.2, 0.2, 0.0] * 10), 0.007)
    assert decide(merged, 0.05, 0.01) == "inconclusive"
    assert needs_fresh_parent(merged, 0.05, 0.01)


@pytest.mark.parametrize(
    ("values", "parents", "is_wanted"),
    [
        ([0.07, 0.13, 0.19] * 4, 4, True),
        ([-0.07, -0.13, -0.19] * 4, 4, True),
        ([0.07, 0.13, 0.19] * 3, 4, False),
        ([0.07, 0.13, 0.19] * 7, 7, False),
        ([-0.06, 0.0, 0.06] * 4, 4, False),
    ],
    ids=["slower", "faster", "forks to spare", "parents enough", "no change"],
)
def test_a_noisy_change_is_not_proven_by_forks_alone(values, parents, is_wanted):
    assert may_be_parents_luck(estimate(samples(values, parents), 0.007), 0.05) == is_wanted


def test_parent_bias_is_recovered():
    rng = random.Random(1)
    for bias in (0.0, 0.03):
        lucks = ([rng.gauss(0, bias) for _ in range(4)] for _ in range(300))
        cases = [samples([luck[i % 4] + rng.gauss(0, 0.01) for i in range(8)]) for luck in lucks]
        assert observed_parent_bias(cases) == pytest.approx(bias, abs=0.005)
    assert observed_parent_bias([samples([0.0, 0.1])] * 100) is None


def test_the_overall_interval_keeps_what_the_cases_share():
    one = estimate(samples([0.0] * 4), 0.02)
    assert overall([one] * 10_000).error == pytest.approx(0.02 / 2, rel=1e-3)


def test_unpaired_intervals_cover_the_truth():
    rng, covered = random.Random(2), 0
    for _ in range(1000):
        ref, new = ([Ratio(rng.gauss(mean, 0.05), 0) for _ in range(5)] for mean in (0, 0.1))
        low, high = unpaired_estimate(ref, new).interval
        covered += low < 0.1 < high
    assert covered >= 950


def test_one_stray_fork_of_a_late_parent_weighs_as_one_replicate():
    steady = [Sample(Ratio(0.2, 1e-4), parent) for parent in range(4) for _ in range(5)]
    found = estimate([*steady, Sample(Ratio(0.7, 1e-4), 4)], parent_bias=0.007, trim=False)
    assert found.error == pytest.approx(0.5 / 21, rel=0.25)

"""What `--test-variance` may say of a machine."""

from xml.etree import ElementTree

import pytest

from abtest.model.case import Case
from abtest.model.results import Trust
from abtest.report.junit import as_junit
from abtest.report.terminal import full_text
from tests.fake import Noise, alike, run_fake


def self_test(planted, truths=None, own_threshold=None, **settings):
    truths = truths or alike(6)
    cases = [
        Case(name, "", "pass", planted=size, threshold=own_threshold)
        for name in truths
        for size in (0, *planted)
    ]
    return run_fake(truths, cases=cases, test_variance=True, **settings).result


def words_of(result):
    return " ".join(full_text(result).split())


def test_the_resolution_is_the_smallest_planted_slowdown_that_was_found():
    result = self_test([0.02, 0.1, 0.2])
    trust = result.trust["cpu"]
    assert (len(result.cases), result.exit_code, trust.false_alarms) == (6, 0, 0)
    assert [(d.percent, d.planted, d.found) for d in trust.detections] == [
        (2, 6, 0),
        (10, 6, 6),
        (20, 6, 6),
    ]
    assert 0.01 < trust.replicate_noise < 0.03
    assert 0.1 == trust.resolves <= trust.resolves_at_best <= trust.resolves_quickly
    assert "can be trusted on cpu to find a 10% slowdown" in words_of(result)
    assert "shown to resolve: 10%" in words_of(result)


def test_missed_slowdowns_are_distrust_even_with_no_false_alarm():
    result = self_test([0.005, 0.2], threshold=0.35, noise=Noise(0.03, 0.012, 0.002))
    trust = result.trust["cpu"]
    assert (trust.false_alarms, trust.missed_percents, trust.resolves) == (0, [0.5], 0.2)
    assert (result.exit_code, trust.resolves_at_best) == (3, 0.2)
    assert "missed slowdowns that were planted at 0.5%" in words_of(result)
    assert "can be trusted" not in words_of(result)


def test_copies_that_the_budget_never_reached_were_not_found():
    trust = self_test([0.2], alike(100), budget=1).trust["cpu"]
    assert [(d.planted, d.found) for d in trust.detections] == [(100, 0)]
    assert (trust.trusted, trust.resolves, trust.resolves_at_best) == (False, None, None)


@pytest.mark.parametrize("planted", [[], [0.02]])
def test_with_nothing_planted_past_the_threshold_no_resolution_is_claimed(planted):
    result = self_test(planted)
    assert (result.exit_code, result.trust["cpu"].resolves) == (0, None)
    assert "No resolution is shown" in words_of(result)


def test_a_workload_that_lets_small_slowdowns_through_has_not_missed_them():
    result = self_test([0.1, 1.0], own_threshold=30)
    assert (result.exit_code, result.trust["cpu"].resolves) == (0, 1.0)


@pytest.mark.parametrize("ratio", [0.8, 1.25])
def test_a_machine_that_favours_one_side_exits_3(ratio):
    result = self_test([], alike(2, ratio=ratio))
    assert result.conclusion == (3, "The self-test does not vouch for cpu at a 5% threshold.")
    junit = ElementTree.fromstring(as_junit(result).encode())
    assert (junit.get("failures"), junit.get("errors")) == ("0", "3")


@pytest.mark.parametrize(
    ("inconclusive", "looked_slower", "noise", "trusted"),
    [(2, 0, 0.01, True), (3, 0, 0.01, False), (1, 1, 0.01, False), (0, 0, None, False)],
)
def test_open_cases_count_against_the_machine(inconclusive, looked_slower, noise, trusted):
    trust = Trust(8, 0, inconclusive, noise, None, None, None, [], looked_slower=looked_slower)
    assert trust.trusted == trusted

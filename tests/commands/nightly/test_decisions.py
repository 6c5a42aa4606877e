"""Which alerts a series of nights gives, on simulated measurements."""

import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abtest.commands.nightly.decisions import Watch
from abtest.commands.nightly.state import State, Version
from abtest.model.case import Case
from abtest.model.metrics import TIME
from abtest.model.records import SIDES
from abtest.model.results import CaseResult
from benchmarks.simulated_nights import measured
from tests.made_up import case_result

CASES = [Case("op", "", "pass", {"n": n}) for n in range(4)]


class Nights:
    """Each night gives the cases' true times, in percent of the first night's.

    A case with no time fails, and one with a negative time gives other outputs.
    """

    def __init__(self, noise=0.005, first=100):
        self.state, self.times, self.rng = State("key"), {}, random.Random(1)
        self.machine, self.noise, self.blind = "A", noise, False
        self(first)

    def compare(self, old, new, cases, metric=None):
        return [self.result(case, old, new) for case in cases]

    def result(self, case, *versions):
        old, new = (self.times[version.spec][case.params["n"]] for version in versions)
        if failed := tuple(side for side, time in zip(SIDES, (old, new), strict=True) if not time):
            return CaseResult(case, "failed", failed_sides=failed)
        result = measured(case, 0 if self.blind else math.log(abs(new / old)), self.rng, self.noise)
        return replace(result, outputs="match" if old * new > 0 else "differ")

    def __call__(self, *times, cases=CASES, again=None, fluke=False):
        state = self.state = State.from_json(self.state.to_json())
        tonight = Version(f"v{len(self.times) + 1}", len(self.times) + 1)
        self.times[tonight.spec] = times * 4
        step, drift = (
            self.compare(old or tonight, tonight, cases) for old in (state.previous, state.baseline)
        )
        step = [replace(result, verdict="regressed") for result in step] if fluke else step
        watch = Watch(state, tonight, self.machine, TIME, again or self.compare)
        watch.review(step, drift)
        self.unsettled = len(watch.unsettled)
        state.baseline, state.previous = state.baseline or tonight, tonight
        opened = [f"{r.good.spec}→{r.bad.spec}" for r in watch.opened]
        return [*opened, *(f"fixed {r.number}" for r in watch.fixed)]


def test_a_step_is_announced_once_and_so_is_its_recovery():
    night = Nights()
    said = [night(time) for time in (100, 130, 130, 130, 100, 100)]
    assert said == [[], ["v2→v3"], [], [], ["fixed 1"], []]


def test_one_percent_a_night_is_announced_once_however_far_it_goes():
    night = Nights()
    said = [night(100 + n, 100 + 0.9 * n) for n in range(1, 25)]
    (first,) = [n for n, alerts in enumerate(said, 1) if alerts]
    assert 5 <= first <= 7
    assert len(night.state.regressions[0].cases) == 4


def test_a_change_at_the_threshold_does_not_come_and_go():
    night = Nights()
    assert [alert[:3] for _ in range(60) for alert in night(105.2)] == ["v1→"]


def test_a_fluke_is_not_announced():
    night = Nights()
    assert (night(100, fluke=True), night.unsettled) == ([], 0)


def test_losing_a_gain_and_slowing_further_are_both_news():
    night = Nights()
    assert [night(time) for time in (50, 100, 150, 150)] == [[], ["v2→v3"], ["v3→v4"], []]


def test_a_step_that_could_not_be_confirmed_is_tried_again_the_next_night():
    night = Nights()
    night(50)
    assert night(100, again=lambda *arguments: ()) == []
    assert night(100) == ["v2→v4"]


@pytest.mark.parametrize("second_look", [{"ratio": 2}, {"ratio": 1.3, "error": 0.3}])
def test_a_slowdown_that_measuring_again_leaves_open_is_never_a_quiet_night(second_look):
    def again(old, new, cases, metric):
        return [replace(case_result("inconclusive", **second_look), case=case) for case in cases]

    night = Nights()
    for _ in range(5):  # Longer than a step is carried over.
        assert (night(200, again=again), night.unsettled) == ([], 4)
    assert (night(200), night.unsettled) == (["v1→v7"], 0)


def test_a_new_case_repeats_no_known_regression_but_can_show_an_older_one():
    night = Nights()
    assert night(100, 100, 130, 100, cases=CASES[:1]) == []
    assert night(130, 130, 130, 100, cases=CASES[:1]) == ["v2→v3"]
    assert night(130, 130, 130, 100, cases=CASES[:2]) == []
    assert night(130, 130, 130, 100) == ["v1→v2"]


def test_after_accepting_only_a_further_slowdown_is_news():
    night = Nights()
    night(130)
    night.state.regressions[0].status = "accepted"
    assert [night(time) for time in (130, 134, 135, 139.5)] == [[], [], [], ["v2→v6"]]


def test_a_machine_that_never_showed_it_does_not_announce_a_recovery():
    night = Nights()
    night(130)
    night.machine, night.blind = "B", True
    assert night(130) == []
    night.blind = False
    assert night(100) == ["fixed 1"]


def test_a_year_of_noise_says_nothing():
    night = Nights(noise=0.02)
    assert not any(night(100) for _ in range(365))


def test_a_scare_that_a_closer_look_clears_leaves_nothing_open():
    scares = []

    def again(old, new, cases, metric):
        scares.extend(cases)
        return [replace(case_result("unchanged", 1, 0.01), case=case) for case in cases]

    night = Nights(noise=0.02)
    assert not any(night(100, again=again) or night.unsettled for _ in range(100))
    assert scares


def test_a_slowdown_that_a_failure_hid_is_announced_when_the_case_runs_again():
    night = Nights()
    said = [night(time) for time in (200, None, 1200, 1200)]
    assert said == [["v1→v2"], ["v2→v3"], ["v2→v4", "fixed 2"], []]
    night = Nights()
    night(None)
    night.state.regressions[0].status = "accepted"
    assert [night(time) for time in (None, 800, 800)] == [[], ["v1→v4"], []]


def test_accepting_other_outputs_does_not_accept_a_slowdown():
    night = Nights()
    night(-500)
    outputs, slower = night.state.regressions
    assert (outputs.trouble, slower.trouble) == ("outputs", "slower")
    outputs.status = "accepted"
    assert [night(time) for time in (-500, -100, -103, -106.5)] == [[], ["fixed 2"], [], ["v1→v6"]]


def test_a_case_that_the_baseline_cannot_run_cannot_creep_past():
    night = Nights(first=None)
    assert [night(time) for time in (100, 103.5, 107, 110.5)] == [[], [], ["v2→v4"], []]
    assert "v2" in night.state.needed


def test_outputs_that_are_right_again_are_a_recovery_and_nothing_else():
    night = Nights()
    assert [night(time) for time in (-100, 100, 100)] == [["v1→v2"], ["fixed 1"], []]


def test_accepting_on_a_night_when_the_case_fails_hides_no_later_creep():
    night = Nights()
    night(200), night(None)
    for regression in night.state.regressions:
        regression.status, regression.bad = "accepted", night.state.previous
    assert [night(time) for time in (200, 207, 214, 214)] == [[], [], ["v2→v6"], []]


def test_a_slowdown_that_was_mended_is_not_blamed_again():
    night = Nights()
    said = [night(*times) for times in ((130, 100), (134.5, 130), (103.5, 130), (107.1, 130))]
    assert said == [["v1→v2"], ["v2→v3"], ["fixed 1"], ["v1→v5"]]


@given(st.lists(st.tuples(*[st.sampled_from([None, -100, -170, 100, 130, 170])] * 2), max_size=7))
def test_the_same_build_again_is_no_news_and_the_first_again_closes_everything(series):
    night = Nights()
    for times in series:
        night(*times)
        assert night(*times) == []
    night(100)
    assert night.state.with_status("open") == []

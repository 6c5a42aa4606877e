"""Whole bisections that follow metrics, with each comparison made on the fake machine."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest

import abtest
from abtest.bisection import steps
from abtest.bisection.bisect import bisect
from abtest.bisection.options import VersionOptions
from abtest.commands.bisect.report import bisection_lines
from abtest.errors import BuildError
from abtest.model.records import Fault
from abtest.options.run import RunOptions
from abtest.run.plan import rules_of
from abtest.system.listener import Listener
from tests.fake_versions import CASE, WORSE, Build, compared

UNREADABLE = Fault("raised", "NameError: name 'score' is not defined")


class Line:
    """Versions named by their places. None is one that does not build."""

    def __init__(self):
        self.builds, self.asked, self.seeds = [], [], itertools.count()

    def run(self, options, listener, only_metric):
        places = int(options.sides.ref), int(options.sides.new)
        self.asked.append((*places, only_metric))
        old, new = (self.builds[place] for place in places)
        if not new:
            raise BuildError("it does not build", "new")
        rules = vars(rules_of(options.verdicts))
        result = compared(old, new, [CASE], only_metric, next(self.seeds), **rules)
        return replace(result, folder=Path(options.control.out))

    def bisect(self, builds, **options):
        self.builds = builds
        return abtest.bisect(envs=[str(place) for place in range(len(builds))], **options)


@pytest.fixture
def line(monkeypatch):
    monkeypatch.setattr(steps, "run", (line := Line()).run)
    return line


def worse_from(length=8, **places):
    """For each metric, the first version in which it is worse."""
    return [
        Build(**{name: WORSE[name] for name, place in places.items() if place <= version})
        for version in range(length)
    ]


def blamed(result):
    return [(step.metric, step.kind, *step.candidates) for step in result.every_step]


def text(result):
    return "\n".join(line.text for line in bisection_lines(result))


@pytest.mark.parametrize("name", WORSE)
def test_any_metric_is_followed_with_no_flag_and_steps_measure_nothing_else(line, name):
    assert blamed(line.bisect(worse_from(**{name: 5}))) == [(name, "culprit", "5")]
    assert line.asked[0] == (0, 7, None)
    assert {only for *_, only in line.asked[1:]} == {name}
    assert line.asked.count((4, 5, name)) == 2  # The second confirms it.


def test_each_metric_has_culprits_of_its_own(line):
    result = line.bisect(worse_from(time=6, leak=2, score=6))
    assert blamed(result) == [
        ("time", "culprit", "6"),
        ("leak", "culprit", "2"),
        ("score", "culprit", "6"),
    ]
    assert "1 culprit for time, 1 culprit for leak, 1 culprit for score" in text(result)
    assert "0.9 points → 0.6 points: op" in text(result)


def test_a_leak_that_grows_twice_has_two_culprits(line):
    result = line.bisect([Build(leak=leak) for leak in (0, 0, 100, 100, 100, 300)])
    assert blamed(result) == [("leak", "culprit", "2"), ("leak", "culprit", "5")]


def test_a_change_for_the_better_is_not_followed(line):
    result = line.bisect(worse_from(leak=3, score=5)[::-1])
    assert (blamed(result), len(line.asked)) == ([], 1)
    assert text(result).startswith("Nothing regressed")


def test_a_metric_that_creeps_is_named_as_a_range(line):
    result = line.bisect([Build(score=score) for score in (1, 0.97, 0.94)])
    assert blamed(result) == [("score", "gradual", "1", "2")]


@pytest.mark.parametrize(
    ("flags", "code", "key"),
    [
        ({}, 0, "other_culprits"),
        ({"metric": "leak"}, 0, "culprits"),
        ({"fail_on": "leak"}, 1, "culprits"),
        ({"fail_on": "all"}, 1, "culprits"),
        ({"fail_on": "peak_memory"}, 0, "other_culprits"),
    ],
)
def test_a_leak_is_always_named_and_fails_only_on_request(line, flags, code, key):
    result = line.bisect(worse_from(3, leak=2), **flags)
    data = result.to_json()
    (entry,) = data[key]
    assert (data["exit_code"], len(data["culprits"] + data["other_culprits"])) == (code, 1)
    assert (entry["commit"], entry["metric"], entry["unit"]) == ("2", "leak", "bytes/call")
    assert (entry["ref"], entry["delta"]) == (0, None)
    assert entry["ci"][0] < entry["new"] == pytest.approx(186, rel=0.03)
    assert text(result).startswith("▲ leak +18") and "Nothing regressed" not in text(result)
    assert ("--fail-on leak would exit 1" in text(result)) == (code == 0)


def test_a_slowdown_passes_if_only_a_metric_is_to_fail(line):
    result = line.bisect(worse_from(3, time=1), fail_on="leak")
    assert (result.exit_code, [step.commit for step in result.culprits]) == (0, ["1"])


def test_an_allowed_workload_is_not_followed(line):
    assert blamed(line.bisect(worse_from(3, leak=1), allow="op", fail_on="all")) == []


def test_a_version_that_lacks_one_metric_is_still_used_for_another(line):
    builds = worse_from(4, score=2, leak=2)
    builds[1] = replace(builds[1], score=UNREADABLE)
    result = line.bisect(builds)
    assert blamed(result) == [("leak", "culprit", "2"), ("score", "culprit", "1", "2")]
    assert "NameError" in result.skipped["1"]


def test_a_build_that_fails_is_tried_once_for_all_metrics(line):
    builds = worse_from(3, time=2, leak=2)
    builds[1] = None
    assert blamed(line.bisect(builds)) == [(name, "culprit", "1", "2") for name in ("time", "leak")]
    assert [new for _, new, _ in line.asked].count(1) == 1


@pytest.mark.parametrize(("fail_on", "code"), [("time", 0), ("score", 3)])
def test_a_metric_that_an_end_cannot_give_is_never_called_nothing(line, fail_on, code):
    result = line.bisect([Build(), Build(score=UNREADABLE)], fail_on=fail_on)
    (unmeasured,) = result.to_json()["unmeasured"]
    assert (result.exit_code, unmeasured["metric"]) == (code, "score")
    assert "NameError" in text(result) and "Nothing regressed" not in text(result)


def test_a_search_for_one_metric_leaves_the_time_that_comes_with_it(line):
    line.builds = worse_from(4, time=1, cpu_time=3)
    versions = VersionOptions(envs=("0", "1", "2", "3"))
    found = bisect(versions, RunOptions(), Listener(), only="cpu_time")
    assert blamed(found) == [("cpu_time", "culprit", "3")]

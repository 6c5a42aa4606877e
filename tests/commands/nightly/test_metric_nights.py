"""The whole nightly job and its history in every metric, with comparisons on the fake machine."""

import csv
import itertools
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import abtest as api
from abtest.commands.nightly import runs, steps, storage
from abtest.commands.nightly.history.page import as_html
from abtest.commands.nightly.history.report import history_lines
from abtest.commands.nightly.history.steps import accept, rebaseline
from abtest.commands.nightly.options import StateOptions
from abtest.commands.nightly.report import night_lines
from abtest.model.case import Case
from abtest.model.records import Fault
from abtest.run.plan import RunPlan
from tests.conftest import ROOT
from tests.fake_versions import CASE, MIB, SCORE, WORSE, Build, compared
from tests.made_up import case_result
from tests.report.test_page import browser, opened  # noqa: F401

METRICS = [name for name in WORSE if name != "time"]
STATE = StateOptions(Path("state"))


class Job:
    """Each call is a night with a new build."""

    def __init__(self):
        self.builds, self.cases, self.seeds = {}, [CASE], itertools.count()
        self.asked, self.gone = [], set()

    def pinned(self, *arguments):
        return [*self.builds][-1], ""

    def plan(self, night_runs, old, new, name, options):
        if old.spec in self.gone:
            night_runs.unavailable[old] = "The index has dropped it."
            return None
        return RunPlan(options, (old.spec, new.spec), SimpleNamespace(devices=["cpu"]), self.cases)

    def run(self, plan, listener):
        self.asked.append(plan.only_metric)
        old, new = (self.builds.get(spec, Build()) for spec in plan.sides)
        rules = vars(plan.rules)
        result = compared(old, new, plan.cases, plan.only_metric, next(self.seeds), **rules)
        named = {"name": "env", "imports": {}}
        machine = {"cpu": "Some CPU", "gpus": []}
        return replace(result, machine=machine, environments={"ref": named, "new": named})

    def __call__(self, options=None, **behaviour):
        self.builds[f"pip:demo=={len(self.builds) + 1}"] = Build(**behaviour)
        self.asked.clear()
        return api.nightly(track="pip:demo", state="state", stmt="pass", **options or {})


@pytest.fixture
def job(monkeypatch):
    job = Job()
    monkeypatch.setattr(steps, "pinned", job.pinned)
    monkeypatch.setattr(runs.NightRuns, "_plan", lambda *arguments: job.plan(*arguments))
    monkeypatch.setattr(runs, "run_planned", job.run)
    return job


def said(night):
    return [(alert.kind, alert.metric) for alert in night.alerts]


def text(lines):
    return "\n".join(line.text for line in lines)


def trend_of(name, workload="op"):
    trends = api.history("state").metric_trends
    return next(t for t in trends if (t.workload, t.metric.name) == (workload, name))


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_is_announced_once_kept_and_announced_when_it_recovers(job, name):
    worse = {name: WORSE[name]}
    nights = [job(**behaviour) for behaviour in ({}, {}, worse, worse, {}, {})]
    assert [*map(said, nights)] == [[], [], [("regression", name)], [], [("recovery", name)], []]
    assert [night.exit_code for night in nights] == [0] * 6
    later = text(night_lines(nights[3]))
    assert f"; {name} 1 regressed" in later and f"1. op is worse in {name} in 1 case" in later
    trend, usual = trend_of(name), getattr(Build(), name)
    truth = [usual, usual, WORSE[name], WORSE[name], usual, usual]
    assert trend.values == pytest.approx(truth, rel=0.2)
    points = [(point.moment.version.night, point.is_worse) for point in trend.change_points]
    assert points == [(3, True), (5, False)]
    moved = [t.metric.name for t in api.history("state").metric_trends if t.change_points]
    assert moved == [name]


@pytest.mark.parametrize(
    ("fail_on", "worse", "code"),
    [
        ("time", "leak", 0),
        ("leak", "leak", 1),
        ("all", "score", 1),
        ("leak", "time", 0),
        ("time", "time", 1),
    ],
)
def test_only_what_fail_on_names_fails_a_night(job, fail_on, worse, code):
    options = {"fail_on": fail_on}
    job(options)
    night = job(options, **{worse: WORSE[worse]})
    assert (night.exit_code, said(night)) == (code, [("regression", worse)])
    assert (f"--fail-on {worse} would fail" in text(night_lines(night))) == (code == 0)
    assert job.asked == [None, worse]
    assert job(options, **{worse: WORSE[worse]}).exit_code == 0


@pytest.mark.parametrize(
    ("fail_on", "name", "code"), [("time", "leak", 0), ("leak", "leak", 3), ("leak", "time", 0)]
)
def test_an_unconfirmed_change_is_told_and_tried_again(job, monkeypatch, fail_on, name, code):
    options = {"fail_on": fail_on}
    job(options), job(options)
    with monkeypatch.context() as patched:
        patched.setattr(runs.NightRuns, "again", lambda *arguments: ())
        night = job(options, **{name: WORSE[name]})
    assert (night.exit_code, night.alerts) == (code, [])
    assert "measuring again did not settle it" in text(night_lines(night))
    (alert,) = job(options, **{name: WORSE[name]}).alerts
    assert "from demo==2 to demo==4" in alert.text


def test_outputs_in_doubt_leave_a_night_incomplete_whatever_is_to_fail(job, monkeypatch):
    doubtful = replace(case_result("unchanged", 1), case=CASE, outputs_in_doubt=True)
    job()
    monkeypatch.setattr(runs.NightRuns, "again", lambda *arguments: [doubtful])
    assert job({"fail_on": "leak"}, time=WORSE["time"]).exit_code == 3


@pytest.mark.parametrize(
    ("fail_on", "code", "words"),
    [
        ("time", 0, "score could not be measured in 1 case. op: new side: NameError"),
        ("score", 3, "1 case with score not measured"),
    ],
)
def test_a_metric_that_cannot_be_read_is_told_and_is_no_recovery(job, fail_on, code, words):
    job(), job(score=0.6)
    night = job({"fail_on": fail_on}, score=Fault("raised", "NameError"))
    assert (night.exit_code, night.alerts, len(night.state.with_status("open"))) == (code, [], 1)
    assert words in text(night_lines(night, quiet=True))


@pytest.mark.parametrize(("fail_on", "code"), [("time", 0), ("leak", 3)])
def test_a_lost_version_that_only_a_leak_needs_counts_only_on_request(job, fail_on, code):
    job(), job(), job(leak=186)
    job.gone.add("pip:demo==2")
    night = job({"fail_on": fail_on}, leak=186)
    assert (night.exit_code, said(night)) == (code, [("unavailable", None)])


def test_metrics_are_accepted_one_by_one_and_then_only_a_further_change_is_news(job):
    job()
    assert said(job(time=2e-4, leak=100)) == [("regression", "time"), ("regression", "leak")]
    assert [regression.metric for regression in accept(STATE, ["2"])] == ["leak"]
    assert said(job(leak=100)) == [("recovery", "time")]
    assert said(job(leak=200)) == [("regression", "leak")]


def test_a_creep_is_announced_once_against_the_baseline(job):
    nights = [job(peak_memory=16 * MIB * 1.04**night) for night in range(8)]
    (alert,) = (alert for night in nights for alert in night.alerts)
    assert "is worse in peak_memory" in alert.text and "from demo==1 to" in alert.text


def test_twenty_equal_nights_give_no_alert_and_no_change_point(job):
    assert not any(job().alerts for _ in range(20))
    history = api.history("state")
    assert not any(trend.change_points for trend in history.metric_trends)
    shown = text(history_lines(history, full=False))
    assert "Steady: peak_memory in 1 workload, first_call in 1 workload." in shown
    assert "op: score, 0.9 points → 0.9 points" in shown and "op: peak_memory" not in shown


def test_what_a_watch_takes_for_a_leak_on_both_sides_is_no_part_of_the_trend(job):
    first = job(cache_bytes=MIB)
    assert first.drift.cases[0].metrics["leak"].new > 1000
    assert "leak_value" not in api.history("state").to_dataframe()
    job(cache_bytes=MIB, leak=5000), job(cache_bytes=MIB)
    assert trend_of("leak").values == pytest.approx([0, 5000, 0], rel=0.03)


def test_a_leak_that_stood_out_and_was_not_probed_does_not_fall_to_zero(job, monkeypatch):
    job(), job(leak=186)
    monkeypatch.setattr("abtest.engine.schedule.open_metrics", lambda *arguments: [])
    assert job(leak=186).drift.cases[0].metrics["leak"].measured_by == "watch"
    assert trend_of("leak").values == pytest.approx([0, 186, 186], rel=0.03)


def test_a_leak_reaches_the_webhook_and_each_export_of_the_night(job, webhook):
    job()
    files = {name: f"night.{name}" for name in ("json", "markdown", "csv", "junit", "html")}
    job({"webhook": webhook.url, **files}, leak=186)
    (post,) = webhook.posts
    assert "op is worse in leak in 1 case: 0 B/call → 18" in post["text"]
    assert [(alert["metric"], alert["regression"]) for alert in post["alerts"]] == [("leak", 1)]
    written = {name: Path(file).read_text() for name, file in files.items()}
    (regression,) = json.loads(written["json"])["open"]
    about = [regression[key] for key in ("metric", "trouble", "delta")]
    assert about == ["leak", "worse", None]
    assert regression["values"]["new"] == pytest.approx(186, rel=0.03)
    assert "## 🟡 abtest nightly" in written["markdown"]
    assert all("leak" in written[name] and "regressed" in written[name] for name in files)


def test_the_history_exports_each_metric_in_its_unit(job):
    job.cases = [CASE, Case("calm", "", "pass")]
    job(), job(), job(score=0.6), job(score=0.6)
    history = api.history("state", json="h.json", csv="h.csv", html="h.html")
    (trend,) = (
        t for t in json.loads(Path("h.json").read_text())["metric_trends"] if t["metric"] == "score"
    )
    assert (trend["unit"], trend["start"], trend["values"]) == ("points", 0.9, [0.9, 0.9, 0.6, 0.6])
    assert trend["change_points"] == [
        {"night": 3, "version": "pip:demo==3", "before": 0.9, "after": 0.6, "worse": True}
    ]
    rows = [*csv.DictReader(Path("h.csv").read_text().splitlines())]
    assert [row["score_value"] for row in rows] == ["", "", "", "", "0.9", "0.9", "0.6", "0.6"]
    cases = history.to_dataframe(cases=True).query("workload == 'op'")
    assert [*cases["score_step"]] == pytest.approx([float("nan"), 0, -0.3, 0], nan_ok=True)
    assert [*cases["score_drift"]] == pytest.approx([0, 0, -0.3, -0.3])
    for shown in (Path("h.html").read_text(), text(history_lines(history, full=False))):
        assert "0.9 points → 0.6 points on " in shown
    assert {t.workload for t in api.history("state", "calm").metric_trends} == {"calm"}


def test_the_page_charts_metrics_with_the_steady_ones_folded_away(job, opened):  # noqa: F811
    unit = "<img src=x onerror='window.ran=1'>"
    job.cases = [replace(CASE, metrics=(replace(SCORE, unit=unit),))]
    job(), job(leak=186, score=1.2)
    page = opened(api.history("state"), page_of=as_html)
    assert page.locator(".trend:visible h3").all_text_contents() == ["op", "op: leak", "op: score"]
    dots = [page.locator(f".metrics circle.{colour}").count() for colour in ("red", "green")]
    assert dots == [1, 1]
    assert f"1.2 {unit}" in page.text_content(".metrics")
    page.fill("#search", "peak")
    assert page.locator(".trend:visible h3").all_text_contents() == ["op: peak_memory"]
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_a_metric_is_carried_across_a_new_baseline_and_a_case_that_joins(job):
    job(), job(score=0.6)
    rebaseline(STATE)
    job.cases = [CASE, replace(CASE, params={"n": 2})]
    job(score=0.6), job(score=0.3)
    assert trend_of("score").values == pytest.approx([0.9, 0.6, 0.6, 0.3])


def test_a_number_whose_unit_changes_begins_a_trend_of_its_own(job):
    job()
    job.cases = [replace(CASE, metrics=(replace(SCORE, unit="%"),))]
    job()
    trends = (t for t in api.history("state").metric_trends if t.metric.name == "score")
    assert [(t.metric.unit, len(t.values)) for t in trends] == [("points", 1), ("%", 1)]


def test_a_case_with_numbers_and_no_time_is_followed(job):
    job.cases = [replace(CASE, metrics=(SCORE,), timed=False)]
    nights = [job(), job(score=0.6), job()]
    assert [*map(said, nights)] == [[], [("regression", "score")], [("recovery", "score")]]
    assert [night.exit_code for night in nights] == [0, 0, 0]
    assert [row["score_value"] for row in api.history("state").rows()] == [0.9, 0.6, 0.9]


def stored(statement):
    with closing(sqlite3.connect("state/history.sqlite")) as database:
        return database.execute(statement).fetchall()


@pytest.fixture
def released(job):
    """The history as the release wrote it, with sort still slower."""
    shutil.copytree(ROOT / "tests/store/history-format-1", "state")
    return api.history("state", machine="all").to_json()


def test_a_history_in_format_1_goes_on_with_metrics_and_loses_nothing(job, released):
    nights, cases = stored("SELECT * FROM nights"), stored("SELECT * FROM cases")
    assert stored("PRAGMA user_version") == [(1,)]  # To read it leaves it as it is.
    assert ("regression", "leak") in said(job(leak=186))
    assert stored("PRAGMA user_version") == [(2,)]
    assert stored("SELECT * FROM nights")[:-1] == nights
    assert stored("SELECT * FROM cases")[:-1] == cases
    now = api.history("state", machine="all").to_json()
    assert now["regressions"][:2] == released["regressions"][:2]
    assert [t for t in now["trends"] if t["workload"] != "op"] == released["trends"]
    assert {tuple(trend["nights"]) for trend in now["metric_trends"]} == {(6,)}


def test_a_migration_that_fails_halfway_leaves_format_1_as_it_was(job, released, monkeypatch):
    def full_disk(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    folder, before = storage.StateFolder(Path("state")), Path("state/history.sqlite").read_bytes()
    monkeypatch.setattr(storage, "_insert", full_disk)
    with pytest.raises(api.AbtestError, match="disk is full"):
        folder.save(folder.state(), storage.Measured({}, [], {}, {}))
    assert Path("state/history.sqlite").read_bytes() == before

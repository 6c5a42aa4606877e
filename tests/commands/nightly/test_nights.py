"""`abtest nightly` on real repositories, indexes, processes and a webhook."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import abtest as api
from abtest.commands.nightly.runs import NightRuns
from abtest.store.run_folder import held
from tests.conftest import abtest, write_suite
from tests.environments.projects import Repo, make_wheel, project
from tests.made_up import case_result

SOURCE = """
import time
def steps():
    time.sleep({steps} / 1000)
def creeps():
    time.sleep({creeps} / 1000)
"""
CONFIG = """
threshold = 50
stretch = 0
[nightly]
repo = "repo"
track = "git:main"
suite = "suite.toml"
findings = false
"""


def times(steps=2, creeps=4):
    return {"demo/__init__.py": SOURCE.format(steps=steps, creeps=creeps)}


@pytest.mark.timeout(600)
def test_ten_nights_with_a_step_a_creep_a_broken_build_and_a_fix(webhook, own_home, builds):
    repo = Repo("repo", project() | times())
    write_suite(setup="import demo", steps="demo.steps()", creeps="demo.creeps()")
    Path("abtest.toml").write_text(CONFIG)
    Path("state 0").mkdir()
    texts = []

    def night(*flags):
        # As on a hosted runner: a new home, and the state unpacked somewhere else.
        shutil.rmtree(own_home, ignore_errors=True)
        state = next(Path().glob("state *")).rename(f"state {len(texts) + 1}")
        outcome = abtest("nightly", "--state", state, *flags, ABTEST_WEBHOOK=webhook.url)
        alerts = webhook.take()
        texts.append(" ".join([outcome.text, *(alert["text"] for alert in alerts)]))
        return outcome.code, [(alert["kind"], alert["regression"]) for alert in alerts]

    assert night() == (0, [])
    repo.commit("A little slower", times(creeps=5.2))
    assert night() == (0, [])
    culprit = repo.commit("Much slower <!channel>", times(steps=8, creeps=5.2))
    repo.commit("Innocent")
    assert night("--bisect") == (1, [("regression", 1), ("culprit", 1)])
    assert "steps is slower in 1 case" in texts[-1]
    assert f"comes from {culprit[:10]} (Much slower <!channel>)" in texts[-1]
    repo.commit("A little slower again", times(steps=8, creeps=6.9))
    assert night() == (1, [("regression", 2)])
    assert f"from {repo.root[:10]} to" in texts[-1] and "creeps is slower" in texts[-1]
    assert "1 open regression 1. steps" in texts[-1]
    repo.commit("Break the build", {"generate.py": "raise SystemExit('no such header')"})
    assert night() == (1, [("broken", None)])
    assert "no such header" in texts[-1]
    repo.commit("Mend both", {"generate.py": None, **times(creeps=6.9)})
    assert night() == (0, [("resumed", None), ("recovery", 1)])
    built = builds()
    assert [night() for _ in range(3)] == [(0, []), (0, []), (3, [("stale", None)])]
    assert builds() == built
    repo.commit("Only the notes")
    assert night() == (0, [("resumed", None)])
    assert "1 open regression 2. creeps" in texts[-1]

    assert sum(file.stat().st_size for file in Path("state 10").iterdir()) < 100_000
    levels = api.history("state 10").to_dataframe().groupby("workload")["level"].apply(list)
    assert levels["steps"] == pytest.approx([0, 0, 2.9, 2.9, 0, 0], abs=0.15, rel=0.25)
    assert levels["creeps"] == pytest.approx([0, 0.3, 0.3, 0.72, 0.72, 0.72], abs=0.15)
    assert abtest("history", "accept", "creeps", "--state", "state 10").code == 0
    assert "open regression" not in abtest("history", "--state", "state 10").text


def test_a_higher_peak_is_announced_and_bisected(webhook):
    def takes(megabytes):
        body = f"time.sleep(0.02); return len(b'x' * {megabytes} * 2**20)"
        return {"demo/__init__.py": f"import time\ndef work(): {body} > 0\n"}

    def night():
        work = {"setup": "import demo", "stmt": "demo.work()", "threshold": 900, "stretch": 0}
        job = {"repo": "repo", "track": "git:main", "bisect": True, "webhook": webhook.url}
        return api.nightly(**job, **work, findings=False, fail_on="peak_memory")

    repo = Repo("repo", project() | takes(4))
    assert night().exit_code == 0
    culprit = repo.commit("Take more", takes(16))
    repo.commit("Innocent")
    assert night().exit_code == 1
    regression, blame = webhook.take()
    assert (regression["metric"], blame["metric"]) == ("peak_memory", "peak_memory")
    assert f"comes from {culprit[:10]} (Take more)" in blame["text"]
    peaks = api.history().to_dataframe()["peak_memory_value"] / 2**20
    assert [*peaks] == pytest.approx([4, 16], abs=1)


def test_an_index_is_followed_pruned_and_nothing_is_lost_or_leaked(webhook, index, own_home):
    def release(version, body):
        make_wheel(index, "demo", version, source=f"import os, time\ndef work():\n    {body}")

    def night():
        work = [
            "--setup",
            "import demo",
            "--stmt",
            "demo.work()",
            "--threshold",
            "50",
            "--stretch",
            "0",
        ]
        flags = ["--track", "pip:demo", *work, "--keep-nights", "1", "--json", "-"]
        return abtest("nightly", *flags, "--webhook", webhook.url, MY_TOKEN="hunter2-hunter2")

    def installed():
        return sorted({path.name for path in own_home.glob("envs/*/lib/*/*/demo-*")})

    release("1", "time.sleep(0.002)")
    assert night().json["baseline"] == "pip:demo==1"
    release("2", "raise ValueError(os.environ['MY_TOKEN'])")
    webhook.statuses = [404]
    outcome = night()
    assert (outcome.code, outcome.json["undelivered"], webhook.take()) == (1, 1, [])
    assert night().code == 0
    (alert,) = webhook.take()
    assert "fails in 1 case" in alert["text"] and "ValueError: (hidden)" in alert["text"]
    release("3", "raise ValueError")
    next(index.glob("demo-1-*")).unlink()  # As a rolling index does. Its environment stands in.
    assert [each["number"] for each in night().json["open"]] == [1]
    assert abtest("env", "prune", "--days", "0").code == 0
    assert installed() == [f"demo-{version}.dist-info" for version in "123"]
    written = [f for f in own_home.rglob("*") if f.is_file() and "envs" not in f.parts]
    assert [f for f in written if b"hunter2" in f.read_bytes() or b"s3cr3t" in f.read_bytes()] == []
    release("4", "time.sleep(0.002)")
    assert [alert["kind"] for alert in night().json["alerts"]] == ["recovery"]
    assert installed() == ["demo-1.dist-info", "demo-4.dist-info"]
    assert [folder.name for folder in own_home.glob("nights/*/*")] == ["night-00004"]


def test_a_slowdown_that_could_not_be_confirmed_makes_the_night_incomplete(index, monkeypatch):
    def night(version, seconds):
        source = f"import time\ndef work(): time.sleep({seconds})"
        make_wheel(index, "demo", version, source=source)
        work = {"setup": "import demo", "stmt": "demo.work()", "threshold": 50, "findings": False}
        return api.nightly(track="pip:demo", **work)

    def left_open(runs, old, new, cases, metric):
        return [replace(case_result("inconclusive", 5), case=case) for case in cases]

    assert night("1", 0.002).exit_code == 0
    monkeypatch.setattr(NightRuns, "again", left_open)
    second = night("2", 0.01)
    assert (second.exit_code, second.alerts) == (3, [])
    assert second.gaps == [
        "1 case looked worse, and measuring again did not settle it: demo.work()."
    ]


def test_a_force_push_a_typo_and_a_job_that_cannot_run_are_all_seen(webhook, own_home):
    repo = Repo("repo", project() | times())
    write_suite(setup="import demo", steps="demo.steps()", typo="demo.stesp()")
    Path("abtest.toml").write_text(CONFIG)

    def night(*flags):
        outcome = abtest("nightly", "--state", "state", *flags, ABTEST_WEBHOOK=webhook.url)
        return outcome.code, [alert["kind"] for alert in webhook.take()], outcome.text

    code, alerts, text = night()
    assert (code, alerts, "1 case failed on both sides" in text) == (3, [], True)
    repo.commit("Soon gone")
    assert night("--allow", "typo")[:2] == (0, [])
    repo.git("reset", "--hard", repo.root)
    repo.commit("Rewritten", times(steps=8))
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    shutil.rmtree(own_home)
    assert night("--markdown", "night.md")[:2] == (1, ["unavailable", "regression"])
    assert "## 🔴 Against the baseline: 1 case regressed" in Path("night.md").read_text()
    repo.commit("Next")
    assert [night("--recipe", "none.toml")[:2] for _ in range(2)] == [(2, ["failed"]), (2, [])]
    assert "not of pip:other" in night("--track", "pip:other")[2]


def test_a_second_job_leaves_the_first_alone():
    with held(Path("state"), create=True):
        outcome = abtest("nightly", "--track", "pip:demo", "--state", "state")
    assert (outcome.code, "Another abtest is still running" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nightly"], "Say what to follow"),
        (["nightly", "--track", "main"], "expected git:BRANCH"),
        (["nightly", "--track", "pip:a", "--webhook", "hooks/s3cr3t"], "starts with https://"),
        (["nightly", "--track", "pip:a", "--op", "srot"], "Did you mean 'sort'"),
        (["history"], "holds no history"),
        (["history", "accept"], "Say what to accept"),
    ],
)
def test_bad_usage_is_named(arguments, words):
    outcome = abtest(*arguments)
    assert (outcome.code, words in outcome.err, "s3cr3t" in outcome.err) == (2, True, False)

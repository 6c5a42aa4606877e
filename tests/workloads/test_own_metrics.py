"""A suite's `metrics` table, and the names that `--metric` and `--fail-on` take."""

from dataclasses import replace
from pathlib import Path

import pytest

from abtest import AbtestError, compare, load
from abtest.model.metrics import PEAK_MEMORY, Metric
from abtest.options.groups import WorkloadOptions
from abtest.options.run import RunOptions
from abtest.run.planning import plan_run
from abtest.system.listener import Listener
from abtest.workloads.selection import select, select_cases
from tests.conftest import abtest

WORKLOAD = "[[workload]]\nname = 'w'\nsetup = 'import torch'\nstmt = 'f()'\n"


def cases_of(text, **flags):
    Path("suite.toml").write_text(text)
    return select_cases(select(WorkloadOptions.read({"suite": "suite.toml", **flags})), ["cpu"], {})


def test_a_table_is_read_in_each_of_its_forms_and_leaves_the_id_alone():
    (case,) = cases_of(
        f"[defaults]\nmetrics.size = 'len(result)'\n{WORKLOAD}[workload.metrics]\n"
        "hits = { code = 'cache.hits', unit = 'hits', better = 'higher', threshold = 2, floor = 3 }\n"
        "peak_memory = { floor = '8Mi' }"
    )
    assert case.metrics == (
        Metric("size", code="len(result)"),
        Metric("hits", "hits", threshold=2, floor=3, better="higher", code="cache.hits"),
        replace(PEAK_MEMORY, floor=8 * 2**20),
    )
    assert case.id == cases_of(WORKLOAD)[0].id


def test_a_backward_pass_keeps_the_limits_and_not_the_numbers_of_the_forward_one():
    suite = f"{WORKLOAD}metrics = {{ size = 'len(result)', leak = {{ floor = 99 }} }}"
    cases = cases_of(suite, mode="fwd,bwd")
    assert [[metric.name for metric in c.metrics] for c in cases] == [["size", "leak"], ["leak"]]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("metrics = ['size']", "metrics: expected a table such as"),
        ("metrics.size = 3", "'size': expected an expression in quotes"),
        ("metrics.size = ''", "'size', code: expected one expression"),
        ("metrics.size = 'n = 1'", "code: expected one expression"),
        ("metrics.size = 'len('", "code: .*never closed"),
        ("metrics.size = { unit = 'B' }", "'code' is missing"),
        ("metrics.peak_memry = { floor = 1 }", "Did you mean 'peak_memory'"),
        ("metrics.leak = 'len(cache)'", "abtest measures this one"),
        ("metrics.time = 'elapsed'", "that name is taken"),
        ("metrics.all = '1'", "that name is taken"),
        ("metrics.'a,b' = '1'", "only letters, digits"),
        ("metrics.size = { code = '1', treshold = 1 }", "Did you mean 'threshold'"),
        ("metrics.size = { code = '1', better = 'up' }", "better: .*higher"),
        ("metrics.size = { code = '1', threshold = -1 }", "threshold: "),
        ("metrics.size = { code = '1', floor = -1 }", "floor: "),
        ("metrics.size = { code = '1', floor = nan }", "floor: "),
        ("metrics.size = { code = '1', floor = 'some' }", "floor: "),
        ('metrics.size = { code = "1", unit = "a\\nb" }', "unit: expected one line"),
        ("timed = false", "not timed and has no number of its own"),
    ],
)
def test_a_bad_metric_is_refused_with_its_place(line, error):
    with pytest.raises(AbtestError, match=f"suite.toml.*'w'.*{error}"):
        cases_of(WORKLOAD + line)


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ({"fail_on": "time,lek"}, "--fail-on: no case has a metric 'lek'. Did you mean 'leak'"),
        ({"fail_on": "sise"}, "Did you mean 'size'"),
        ({"metric": "all"}, "--metric: no case has a metric 'all'. Known: .*size"),
    ],
)
def test_an_unknown_name_is_refused_before_an_environment_is_made(flags, error, monkeypatch):
    monkeypatch.delattr("abtest.run.planning.create_environments")
    cases_of(f"{WORKLOAD}metrics.size = 'len(result)'")
    with pytest.raises(AbtestError, match=error):
        compare("pip:a==1", "pip:a==2", suite="suite.toml", **flags)


def test_a_name_that_the_chosen_cases_lack_is_a_warning(envs):
    cases_of(f"{WORKLOAD}metrics.size = '1'\n[[workload]]\nname = 'other'\nstmt = 'g()'")
    flags = {"suite": "suite.toml", "keyword": "other", "fail_on": "size,leak"}
    plan = plan_run(RunOptions.read({"ref": envs[0], "new": envs[1], **flags}), Listener())
    assert plan.warnings == ["size is not measured: none of these cases has it."]


def test_a_suites_numbers_are_judged_in_their_direction_and_fail_the_run_if_asked(sides):
    Path("suite.toml").write_text("""
        [[workload]]
        name = "w"
        timed = false
        setup = "import lib; factor = 2 if lib.SIDE == 'new' else 1"
        stmt = "[0] * 100 * factor"
        check = false

        [workload.metrics]
        size = { code = "len(result)", unit = "items" }
        score = { code = "factor", better = "higher" }
        within_floor = { code = "factor", floor = 5 }
        within_threshold = { code = "1000 + factor", threshold = 1 }
        text = "'many'"
    """)
    outcome = abtest(*sides, "--suite", "suite.toml", "--out", "run", "--json", "-")
    metrics = outcome.cases["w"]["metrics"]
    assert {name: metric["verdict"] for name, metric in metrics.items()} == {
        "size": "regressed",
        "score": "improved",
        "within_floor": "unchanged",
        "within_threshold": "unchanged",
        "text": "failed",
    }
    assert [metrics["size"][key] for key in ("ref", "new", "unit")] == [100, 200, "items"]
    assert "a metric must be a number, and this is a str" in outcome.text
    codes = [load("run", fail_on=name).exit_code for name in ("size", "score")]
    assert (outcome.code, codes) == (0, [1, 0])
    with pytest.raises(AbtestError, match="Did you mean 'size'"):
        load("run", fail_on="sizes")
    resumed = abtest("--resume", "run", "--fail-on", "sizes")
    assert resumed.code == 2 and "Did you mean 'size'" in resumed.text

"""Different code on each side, on real processes."""

from pathlib import Path

import pytest

from abtest import AbtestError
from abtest.options.run import RunOptions
from abtest.run.planning import plan_run
from abtest.system.listener import Listener
from tests.conftest import ROOT, abtest

QUICKLY = ["--threshold", "40", "--stretch", "0", "--no-findings", "--json", "-"]


def planned(**flags):
    return plan_run(RunOptions.read(flags), Listener())


def prefixes(plan):
    return [plan.sides.environments[side].prefix for side in ("ref", "new")]


def test_two_statements_run_in_the_active_environment_and_can_be_measured_again(envs):
    Path("here.py").write_text("from lib import spin")
    Path("elsewhere").mkdir()
    Path("elsewhere/durations.py").write_text("SHORT = 0.001")
    code = ["--setup", "from here import spin; from durations import SHORT"]
    code += ["--ref-stmt", "spin(SHORT)", "--new-stmt", "spin(3 * SHORT)"]
    shell = {"VIRTUAL_ENV": envs[1], "CONDA_PREFIX": "", "PYTHONPATH": f"{ROOT}:elsewhere"}
    outcome = abtest(*code, *QUICKLY, "--out", "run", **shell)
    case = outcome.cases["stmt"]
    assert (outcome.code, case["verdict"]) == (1, "regressed")
    assert (case["ref_s"], case["new_s"]) == pytest.approx((0.001, 0.003), rel=0.25)
    assert {each["prefix"] for each in outcome.json["environments"].values()} == {str(envs[1])}
    assert "stmt: spin(SHORT) → spin(3 * SHORT)" in outcome.text
    assert not any("same" in warning for warning in outcome.json["warnings"])

    for flag in ("--from", "--resume"):
        again = abtest(flag, "run", "--json", "-").cases["stmt"]
        assert (again["id"], again["verdict"]) == (case["id"], "regressed")
    (third_way,) = planned(from_="run", new_stmt="spin(0)").cases
    assert (third_way.stmt, third_way.on("new").stmt) == ("spin(SHORT)", "spin(0)")
    assert third_way.setup == code[1]
    assert prefixes(planned(from_="run", ref=envs[0])) == [envs[0]] * 2
    assert prefixes(planned(from_="run", new=envs[0])) == [envs[1], envs[0]]


def test_each_side_imports_only_its_own_and_the_results_are_compared(sides):
    Path("old.py").write_text("def double(x): return 2 * x")
    Path("renamed.py").write_text("import sys\ndef twice(x): return 2 * x + ('old' in sys.modules)")
    Path("wrong.py").write_text("def double(x): return 3 * x")
    Path("suite.toml").write_text("""
        [defaults]
        setup = "import lib"
        stmt = "lib.steady() or double(xs[0])"
        ref_setup = "from old import double; xs = [4]"

        [[workload]]
        name = "renamed"
        new_setup = "import renamed; ys = [4]"
        new_stmt = "lib.steady() or renamed.twice(ys[0])"

        [[workload]]
        name = "wrong"
        new_setup = "from wrong import double; xs = [4]"

        [[workload]]
        name = "other input"
        new_setup = "from wrong import double; xs = [5]"
    """)
    outcome = abtest(*sides, "--suite", "suite.toml", *QUICKLY)
    assert {name: case["outputs"] for name, case in outcome.cases.items()} == {
        "renamed": "match",
        "wrong": "differ",
        "other input": "unchecked",
    }
    assert "lib: 1.0 → 2.0" in outcome.text


def test_one_environment_is_enough_only_where_the_code_differs(envs):
    assert prefixes(planned(ref=envs[0], stmt="1", new_setup="import lib")) == [envs[0]] * 2
    with pytest.raises(AbtestError, match="--new"):
        planned(ref=envs[0], stmt="1")
    with pytest.raises(AbtestError, match="--ref"):
        planned(new=envs[0], ref_stmt="1", new_stmt="2")


def test_a_self_test_runs_refs_code_on_both_sides(envs):
    plan = planned(ref=envs[0], ref_stmt="1", new_stmt="2", test_variance=True)
    assert {case.on("new").stmt for case in plan.cases} == {"1"}

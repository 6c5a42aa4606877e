"""Findings, reproducers and `--case`, on real processes."""

import subprocess
from pathlib import Path

import pytest

from abtest.model.case import Case
from abtest.model.findings import Finding
from abtest.options.groups import WorkloadOptions
from abtest.report.reproducer import reproducer
from abtest.workloads.selection import select, select_cases
from tests.conftest import abtest

pytestmark = pytest.mark.usefixtures("sampling")

SUITE = """
[[workload]]
name = "wait\\nimport this"
setup = "import lib, helper"
stmt = "helper.work(lib.SIDE == 'new' and kind == 'b')"
params = { kind = ["a", "b", "c"], n = { min = 1, max = 1000 } }
"""
HELPER = """
import lib, time
def detour():
    time.sleep(0.004)
def work(slow):
    lib.spin(0.0003)
    if slow:
        detour()
"""


def first_number(prefix, script):
    done = subprocess.run(
        [prefix / "bin" / "python", script], capture_output=True, text=True, cwd="/"
    )
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[0])


def test_a_run_opens_with_its_finding_and_leaves_a_script_that_shows_it(sides, envs):
    Path("suite.toml").write_text(SUITE)
    Path("helper.py").write_text(HELPER)
    outcome = abtest(*sides, "--suite", "suite.toml", "--cases", "9", "--out", "run")
    assert outcome.out.startswith("▲ wait\\nimport this is ")
    assert " when kind = b: " in outcome.text
    stored = abtest("report", "run", "--json", "-").json
    (finding,) = stored["findings"]
    assert finding["case_ids"] == [c["id"] for c in stored["cases"] if c["params"]["kind"] == "b"]
    assert finding["example"]["id"] in finding["case_ids"]
    simplest = finding["shrunk"]["case"]
    assert simplest["params"] == {"kind": "b", "n": 1}
    assert finding["blame"][0]["function"] == "detour"
    assert finding["profile"][0]["name"] == "time.sleep"
    script = Path("run", finding["reproducer"]).absolute()
    assert first_number(envs[1], script) > 3 * first_number(envs[0], script)
    again = abtest("--from", "run", "--case", simplest["id"][:6], "--json", "-")
    assert [(c["params"]["n"], c["verdict"]) for c in again.json["cases"]] == [(1, "regressed")]
    other_rules = abtest("report", "run", "--threshold", "50", "--json", "-").json
    assert [each["kind"] for each in other_rules["findings"]] == ["cases"]


def test_a_case_is_found_among_recent_runs(sides):
    first = abtest(*sides, "--setup", "import lib", "--stmt", "lib.steady()", "--json", "-").json
    assert first["findings"] == []
    again = abtest(*sides, "--case", first["cases"][0]["id"], "--json", "-").json
    assert [case["id"] for case in again["cases"]] == [first["cases"][0]["id"]]
    assert "no recent run has 0000" in abtest(*sides, "--case", "0000").err


def test_reproducers_of_every_kind_of_case_run_without_abtest(demo):
    Path("log.txt").write_text(
        "Operator: aten.mul_.Tensor\ncnt: 1, ((T([4, 2], f32, stride=(1, 4)), 2), {})"
    )
    Path("bench.py").write_text("class A:\n    params = [1]\n    def time_it(self, n): n + 1")
    options = WorkloadOptions.read(
        {
            "op": "topk",
            "mode": "bwd",
            "cases": 1,
            "param": ["shape=8x9", "steps=[2,1]", "layout=[1,0]", "values=sorted"],
        }
    )
    cases = select_cases(select(options), ["cpu"], {})
    options = WorkloadOptions.read({"shapes": "log.txt", "suite": "bench.py"})
    selection = select(options)
    found = [{"name": "A", "cases": [({}, [str(Path.cwd()), "bench", "A.time_it", [[0, 1, 1]]])]}]
    cases += select_cases(selection, ["cpu"], {selection.foreign[0]: [found]})
    setup = "from time import time\nitems = []\nfull = [0] * 50_000"
    cases.append(
        Case("w", setup, "y: int = items.pop() + min", {"min": 1}, restore="items[:] = full")
    )
    about = dict.fromkeys(("ref", "new"), {"name": "x", "imports": {}})  # noqa: RUF024
    for case in cases:
        finding = Finding("cases", "w", "cpu", "fwd", 1, "", 0.1, (0, 0.2), [], 1, 1, case, (1, 2))
        script = Path("script.py").absolute()
        script.write_text(reproducer(finding, about))
        assert first_number(demo[1], script) > 0
        assert "_abtest_worker" not in script.read_text()
    assert len(cases) == 4


def test_a_leak_leads_a_speed_up_and_leaves_a_script_that_shows_it(sides, envs):
    setup = "import lib; kept = []; is_new = lib.SIDE == 'new'"
    stmt = "lib.faster(); is_new and kept.append(bytes(5000)); 1"
    outcome = abtest(*sides, "--setup", setup, "--stmt", stmt, "--out", "run")
    assert f"▲ {stmt} leaks 4.9" in outcome.text.partition(f"▼ {stmt} is ")[0]
    stored = abtest("report", "run", "--json", "-").json
    (faster,), (leak,) = stored["findings"], stored["metric_findings"]
    assert (faster["metric"], leak["metric"], leak["delta"]) == ("time", "leak", None)
    script = Path("run", leak["reproducer"]).absolute()
    assert first_number(envs[0], script) < 6 < 5000 < first_number(envs[1], script) < 5200

import csv
import json
import os
import re
import signal
from pathlib import Path

import pytest

import abtest as api
from tests.conftest import (
    abtest,
    finish,
    make_env,
    site_of,
    start_abtest,
    wait_until,
    write_suite,
)
from tests.faults.helpers import gated_setup, hold_after, release, replicates

STEADY = ["--setup", "import lib", "--stmt", "lib.steady()"]


def three_workloads():
    return write_suite(steady="lib.steady()", slower="lib.slower()", faster="lib.faster()")


def test_a_run_from_start_to_report(sides):
    outcome = abtest(
        *sides, "--suite", three_workloads(), "--out", "run", "--json", "a.json", "--csv", "a.csv"
    )
    assert outcome.code == 1
    data = json.loads(Path("a.json").read_text())
    assert [case["verdict"] for case in data["cases"]] == ["unchanged", "regressed", "improved"]
    slower = data["cases"][1]
    assert slower["ci"][0] < slower["delta"] < slower["ci"][1]
    assert (slower["delta"], slower["ref_s"]) == pytest.approx((2, 0.001), rel=0.25)
    assert {"id", "params", "device", "p_value", "new_s", "replicates", "outputs", "caveats"} < {
        *slower
    }
    assert (data["schema"], data["summary"]["regressed"]) == (1, 1)
    assert [finding["workload"] for finding in data["findings"]] == ["slower", "faster"]
    assert data["environments"]["new"]["imports"]["lib"]["version"] == "2.0"
    with open("a.csv") as file:
        assert [row["id"] for row in csv.DictReader(file)] == [case["id"] for case in data["cases"]]
    assert "lib: 1.0 → 2.0" in outcome.out
    assert f"Full table: {Path('run/report.txt').absolute()}" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err
    assert not Path("run/measurements.pkl").exists()

    Path("run").rename("moved")
    again = abtest("report", "moved", "--json", "-")
    assert (again.code, again.json["cases"]) == (1, data["cases"])
    assert abtest("report", "moved", "--threshold", "500").code == 0
    assert abtest("report", "moved", "--allow", "slow*").code == 0
    quiet = abtest("report", "moved", "--quiet").out
    assert "1 regressed" in quiet
    assert "95% interval" not in quiet


def test_code_behaves_as_in_a_script(sides):
    setup = (
        "from __future__ import annotations\nimport inspect, lib\ndef f(x: Unknown): pass\nn = 0"
    )
    stmt = "m: int = 1; n += m; lib.steady()\nassert [n for _ in 'a'] and n"
    flags = [
        "--setup",
        setup,
        "--setup",
        "assert 'Unknown' in inspect.getsource(f)",
        "--stmt",
        stmt,
    ]
    assert abtest(*sides, *flags, "--json", "-").cases["stmt"]["reason"] is None


def test_the_python_api(envs):
    result = api.compare(*envs, suite=three_workloads(), threshold=40, stretch=0)
    frame = result.to_dataframe().set_index("workload")
    assert frame.loc["slower", "verdict"] == "regressed"
    assert frame["delta"].idxmin() == "faster"
    assert api.load(result.folder, threshold=500).exit_code == 0
    with pytest.raises(api.AbtestError, match="Did you mean 'threshold'"):
        api.compare(*envs, treshold=1)


def test_test_variance_speaks_in_words_and_finds_what_it_plants(envs):
    outcome = abtest(
        "--ref", envs[0], "--test_variance", *STEADY, "--threshold", "40", "--plant", "200"
    )
    assert outcome.code == 0
    for words in (
        "can be trusted",
        "False alarms: 0 in 1 case",
        "Noise:",
        "Smallest change",
        "1 of 1 at 200%",
    ):
        assert words in outcome.text
    assert "same build" not in outcome.text


def test_pr_finds_existing_conda_environments_by_name_and_activates_them(tmp_path):
    for name, side in (("ref_7", "ref"), ("pr_7", "new")):
        prefix = make_env(tmp_path / "conda envs" / name, side, factor=3 if side == "new" else 1)
        (prefix / "conda-meta").mkdir()
    before = sorted(tmp_path.glob("conda envs/**/*.py"))
    work = ["--setup", "import lib", "--stmt", "lib.slower()", "--threshold", "40"]
    assert abtest("--pr", "7", *work, CONDA_ENVS_PATH=tmp_path / "conda envs").code == 1
    assert sorted(tmp_path.glob("conda envs/**/*.py")) == before


def test_neither_the_current_folder_nor_pythonpath_shadows_the_installed_code(sides):
    Path("lib.py").write_text("raise SystemExit('the checkout was imported')")
    Path("helper.py").write_text("from lib import slower")
    Path("extra").mkdir()
    Path("extra/more.py").touch()
    suite = write_suite(setup="import helper, more", op="helper.slower()")
    outcome = abtest(
        *sides, "--suite", suite, "--path", "extra", "--json", "-", PYTHONPATH=Path.cwd()
    )
    assert outcome.cases["op"]["verdict"] == "regressed"
    assert outcome.json["warnings"] == []


def test_variables_are_inherited_or_set_for_one_side_and_secrets_are_not_stored(envs):
    setup = "import lib, os; assert os.environ['INHERITED'] == 'yes'; ms = int(os.environ['MS'])"
    outcome = abtest(
        *(
            "--ref",
            envs[0],
            "--new",
            envs[0] / "bin" / "python",
            "--threshold",
            "40",
            "--out",
            "run",
        ),
        *("--ref-var", "MS=1", "--new-var", "MS=3", "--new-var", "HF_TOKEN=hunter2"),
        *("--setup", setup, "--stmt", "lib.spin(ms / 1000)"),
        INHERITED="yes",
    )
    assert outcome.code == 1
    assert "$MS: 1 → 3" in outcome.out
    assert "same build" not in outcome.out
    assert not any("hunter2" in file.read_text() for file in Path("run").rglob("*.*"))
    assert "give --new-var HF_TOKEN=VALUE again" in abtest("--resume", "run").err
    assert abtest("--resume", "run", "--new-var", "HF_TOKEN=hunter2").code == 1


def test_the_same_build_in_two_places_gets_a_warning(envs, tmp_path):
    twin = make_env(tmp_path / "twin")
    work = ["--ref", envs[0], "--new", twin, *STEADY, "--threshold", "40"]
    assert "Both sides are the same build" in abtest(*work).out
    (site_of(twin) / "lib.py").write_text((site_of(twin) / "lib.py").read_text() + "# edited\n")
    edited = abtest(*work).out
    assert "same build" not in edited
    assert "the files of lib" in edited


def long_run(sides):
    """It cannot end before `release`."""
    hold_after(3)
    suite = write_suite(setup=gated_setup(), **{f"op{n}": "lib.slower()" for n in range(12)})
    coordinator = start_abtest(*sides, "--suite", suite, "--out", "run")
    wait_until(lambda: len(replicates(Path("run"))) >= 3)
    return coordinator, Path("run/samples.jsonl")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_resumes_after_any_death(sides, number):
    coordinator, samples = long_run(sides)
    os.kill(coordinator.pid, number)
    outcome = finish(coordinator)
    release()
    if number != signal.SIGKILL:
        assert outcome.code == 130
        assert "cpu: 12 cases" in outcome.out
        assert "--resume" in outcome.err
    kept = samples.read_text().rpartition("\n")[0]
    samples.write_text(kept + '\n{"type":"replicate","case_id":"to')
    assert "Incomplete: This run did not finish" in abtest("report", "run").out
    resumed = abtest("--resume", "run", "--json", "-")
    assert (resumed.code, resumed.json["summary"]["regressed"]) == (1, 12)
    lines = [line for line in samples.read_text().splitlines() if '"replicate"' in line]
    assert samples.read_text().startswith(kept)
    assert (
        len(set(lines)) == len(lines) == sum(case["replicates"] for case in resumed.json["cases"])
    )


def test_a_side_that_changes_stops_the_run_for_good(envs, tmp_path):
    new = make_env(tmp_path / "live", "new", factor=3)
    coordinator, _ = long_run(["--ref", envs[0], "--new", new])
    (site_of(new) / "lib.py").write_text((site_of(new) / "lib.py").read_text() + "# edited\n")
    release()
    outcome = finish(coordinator)
    assert outcome.code == 2
    assert "the new side changed during the run" in outcome.text
    assert abtest("report", "run").code == 2
    assert "has changed since the run began" in abtest("--resume", "run").err


def test_a_live_run_cannot_be_resumed_beside_itself(sides):
    coordinator, _ = long_run(sides)
    os.kill(coordinator.pid, signal.SIGSTOP)
    second = abtest("--resume", "run")
    os.kill(coordinator.pid, signal.SIGKILL)
    finish(coordinator)
    assert (second.code, "still running" in second.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--new", "nowhere"], "no environment named 'nowhere'"),
        (["--new", "/no/such/place"], "no environment or interpreter at /no/such/place"),
        (["--new", "."], "not a Python environment"),
        (["--new", "/bin/true"], "not a working Python"),
        (["--pr", "5"], "either --pr, or --ref and --new"),
        (["--treshold", "5"], "Did you mean '--threshold'?"),
        (["--threshold", "-1"], "--threshold: expected a number above 0"),
        (["--alpha", "nan"], "--alpha: expected a number"),
        (["--cases"], "expected one argument"),
        (["--op", "srot"], "Did you mean 'sort'?"),
        (["--dtype", "float99"], "no chosen workload has 'float99'"),
        (["--suite", "missing.toml"], "Cannot read missing.toml"),
        (["--stmt", "a b"], "not valid Python"),
        (["--cpus", "9999"], "may not use 9999"),
        (["--new-var", "A"], "expected NAME=VALUE"),
        (["--path", "missing"], "not a folder"),
        (["--json", "missing/a.json"], "--json: cannot write"),
        (["--csv", "."], "--csv: cannot write"),
        (["--json", "-", "--csv", "-"], "the same place"),
        (["--out", "/proc/run"], "Cannot write the run"),
        (["--with", "scipy"], "nothing is installed into an existing one"),
        (["--resume", "."], "not a run folder"),
    ],
)
def test_bad_input_gets_one_message_before_any_measuring(sides, own_home, flags, message):
    outcome = abtest(*sides, *STEADY, "--quiet", *flags)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
    assert not (own_home / "runs").exists()


def test_an_earlier_run_is_never_overwritten(sides):
    assert abtest(*sides, *STEADY, "--out", "run", "--csv", "run/own.csv").code == 0
    samples = Path("run/samples.jsonl").read_text()
    assert "--resume run" in abtest(*sides, *STEADY, "--out", "run").err
    assert "takes no --op" in abtest("--resume", "run", "--op", "sort").err
    assert Path("run/samples.jsonl").read_text() == samples


def test_torch_workloads_without_torch_measure_nothing(sides):
    outcome = abtest(*sides, "--op", "sort", "--cases", "2", "--max-numel", "9999")
    assert outcome.code == 2
    assert "No module named 'torch'" in outcome.text


def test_a_closed_pipe_or_an_ascii_terminal_does_not_change_the_exit_code(sides):
    assert abtest(*sides, *STEADY, "--out", "run", PYTHONIOENCODING="ascii").code == 0
    for flags in ([], ["--json", "-"]):
        process = start_abtest("report", "run", *flags)
        process.stdout.close()
        assert process.wait() == 0
        process.stderr.close()


def test_help_shows_dashed_flags_and_doctor_runs():
    assert "--num-gpus" in (shown := abtest("--help-all").out)
    assert "--num_gpus" not in shown
    doctor = abtest("doctor")
    assert doctor.code == 0
    assert all(
        topic in doctor.out for topic in ("cores", "SMT", "governor", "load", "GPUs", "installers")
    )


def test_a_dry_run_counts_the_stretch_on_both_sides(sides):
    def guess_s(*flags):
        said = abtest(*sides, "--stmt", "pass", "--dry-run", *flags).out
        return int(re.search(r"time: roughly (\d+) s", said)[1])

    assert guess_s("--stretch", 20) - guess_s("--stretch", 5) == 30


def test_a_dry_run_forecasts_by_the_last_run_of_the_same_cases(sides):
    flags = [*sides, "--setup", "import lib", "--stretch", 0, "--stmt"]
    assert "time: roughly" in abtest(*flags, "lib.steady()", "--dry-run").out
    abtest(*flags, "lib.steady()")
    assert "when these cases last ran" in abtest(*flags, "lib.steady()", "--dry-run").out
    assert "time: roughly" in abtest(*flags, "lib.faster()", "--dry-run").out

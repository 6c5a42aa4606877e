"""The workflows' own scripts, around a stand-in for abtest. `.ci/run` gives them to actionlint."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from abtest.cli.parser import parse
from abtest.commands.nightly.state import Alert, Night, State
from abtest.report.markdown.run_report import MARKER
from tests.conftest import ROOT

STAND_INS = """
git() { echo 0123abc; }
abtest() {
  printf '%s\\n' "$@" > arguments
  while [ "$1" != --markdown ]; do shift; done
  if [ "$CODE" != 2 ]; then echo "the report" > "$2"; fi
  if [ -f told ]; then cp told abtest/night.json; fi
  return "$CODE"
}
"""


def workflow(name):
    return yaml.safe_load((ROOT / "examples" / "ci" / name).read_text())


def measure(name, code):
    steps = (step for job in workflow(name)["jobs"].values() for step in job["steps"])
    script = next(step["run"] for step in steps if "--markdown" in step.get("run", ""))
    given = {"CODE": str(code), "PR": "7", "RUNNER_TEMP": ".", "GITHUB_STEP_SUMMARY": "summary"}
    return subprocess.run(["bash", "-ec", STAND_INS + script], env=os.environ | given).returncode


@pytest.mark.parametrize("name", ["pull-request.yml", "nightly.yml"])
@pytest.mark.parametrize(("code", "jobs_code"), [(0, 0), (1, 1), (3, 0)])
def test_a_regression_fails_the_job_and_still_reaches_the_summary(name, code, jobs_code):
    assert measure(name, code) == jobs_code
    assert Path("summary").read_text() == "the report\n"


def test_a_stale_build_fails_the_job_on_its_first_night():
    night = Night(State("key"), alerts=[Alert("stale", "No new build.")])
    Path("told").write_text(json.dumps(night.to_json(), indent=1))
    assert measure("nightly.yml", 3) == 3


def test_a_run_with_no_report_replaces_the_earlier_comment():
    assert measure("pull-request.yml", 2) == 2
    assert Path("summary").read_text().startswith(MARKER)
    assert MARKER in workflow("pull-request.yml")["jobs"]["comment"]["steps"][-1]["run"]
    assert parse(Path("arguments").read_text().splitlines()).label == ["pr=7"]


def test_a_pull_requests_code_meets_no_secret_and_no_write_token():
    whole = workflow("pull-request.yml")
    measuring, commenting = whole["jobs"].values()
    assert whole[True] == "pull_request"  # YAML reads `on` as true.
    assert measuring["permissions"] == {"contents": "read"}
    assert "secrets." not in str(whole)
    assert "checkout" not in str(commenting)

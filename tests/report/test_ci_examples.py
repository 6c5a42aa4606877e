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


@pytest.mark.parametrize("name", ["pull-request.yml", "on-request.yml", "nightly.yml"])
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


def test_on_request_the_code_runs_in_one_workflow_and_the_tokens_write_in_another():
    measuring, commenting = workflow("on-request.yml"), workflow("on-request-comments.yml")
    assert list(measuring[True]) == ["pull_request"]
    assert [job["permissions"] for job in measuring["jobs"].values()] == [{"contents": "read"}]
    assert commenting[True]["workflow_run"]["workflows"] == [measuring["name"]]
    assert "secrets." not in str(measuring)
    assert "checkout" not in str(commenting)


def changes_on_github(job, answers):
    """`answers` maps the end of an address to what `gh api` prints for it."""
    cases = "".join(f'*"{end} --jq"*) echo {said} ;;\n' for end, said in answers.items())
    gh = f'gh() {{ case "$*" in\n{cases}*--silent*) echo "$*" >> changes ;;\nesac; }}\n'
    Path("abtest").mkdir()
    Path("abtest/report.md").write_text("the report")
    Path("changes").touch()
    script = workflow("on-request-comments.yml")["jobs"][job]["steps"][-1]["run"]
    given = {"REPO": "r", "WHO": "someone", "PR": "7", "HEAD": "abc", "RUNNER_TEMP": "."}
    subprocess.run(["bash", "-ec", gh + script], env=os.environ | given, check=True)
    return Path("changes").read_text().splitlines()


@pytest.mark.parametrize(("permission", "reruns"), [("admin", 1), ("write", 1), ("read", 0)])
def test_only_a_maintainers_comment_starts_a_run(permission, reruns):
    answers = {"/permission": permission, "pulls/7": "abc", "head_sha=abc": 55}
    rerun = "api --silent --method POST r/actions/runs/55/rerun"
    assert changes_on_github("start", answers) == [rerun] * reruns


@pytest.mark.parametrize(
    ("earlier", "target"), [("", "r/issues/7/comments"), (91, "PATCH r/issues/comments/91")]
)
def test_the_one_comment_is_updated_in_place(earlier, target):
    (change,) = changes_on_github("post", {"r/pulls": 7, "7/comments": earlier})
    assert f"{target} --field body=@comment.md" in change
    assert Path("comment.md").read_text() == f"{MARKER}\nthe report"

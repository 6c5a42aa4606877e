"""`abtest bisect` on real repositories, builds and processes."""

import json
import signal
from pathlib import Path

import pytest

from tests.conftest import abtest, finish, make_env, start_abtest, wait_until
from tests.environments.projects import WORK, Repo, project, python_source


def sleeps(milliseconds):
    return {"demo/__init__.py": python_source(milliseconds)}


@pytest.mark.slow
def test_two_culprits_a_broken_commit_and_a_merge_across_an_interruption(builds):
    repo = Repo("my repo é", project())
    broken = repo.commit("Break the build", {"generate.py": "raise SystemExit(1)"})
    repo.commit("Mend it", {"generate.py": None})
    first = repo.commit("Slower [red]", sleeps(6))
    repo.git("checkout", "-b", "side")
    second = repo.commit("Slower on a branch", sleeps(18))
    repo.git("checkout", "main")
    repo.commit("Meanwhile")
    repo.git("checkout", "side")
    repo.git("merge", "--no-ff", "main", "-m", "Update the branch")
    repo.git("checkout", "main")
    repo.git("merge", "--no-ff", "side", "-m", "Merge")
    Path(repo.path, "demo/__init__.py").write_text("uncommitted")
    before = repo.every_file()
    flags = ["--repo", repo.path, "--good", repo.root, "--bad", "main", *WORK, "--out", "b"]
    running = start_abtest("bisect", *flags)
    wait_until(lambda: len(list(Path("b").glob("steps/*/results.json"))) >= 2)
    running.send_signal(signal.SIGINT)
    assert "abtest bisect --resume" in finish(running).err
    finished = {
        path: path.read_bytes() for path in sorted(Path("b").glob("steps/*/samples.jsonl"))[:1]
    }
    outcome = abtest("bisect", "--resume", "b", "--json", "-")
    culprits = outcome.json["culprits"]
    assert (outcome.code, [c["commit"] for c in culprits]) == (1, [first, second])
    assert all(c["ci"][0] < c["delta"] == pytest.approx(1.9, abs=0.9) for c in culprits)
    assert "Slower [red]" in outcome.text
    assert {each["commit"] for each in outcome.json["skipped"]} <= {broken}
    assert all(path.read_bytes().startswith(data) for path, data in finished.items())
    assert builds() <= 9
    assert repo.every_file() == before


def test_a_culprit_beside_a_broken_commit_is_a_range():
    repo = Repo("repo", project())
    broken = repo.commit("Slower, and broken", {"generate.py": "raise SystemExit(1)", **sleeps(8)})
    mended = repo.commit("Mend it", {"generate.py": None})
    flags = ["--repo", repo.path, *WORK, "--json", "-"]
    outcome = abtest("bisect", "--good", repo.root, "--bad", mended, *flags)
    assert [c["range"] for c in outcome.json["culprits"]] == [[broken, mended]]
    assert "at one of these 2" in outcome.text
    assert "wrong way round" in abtest("bisect", "--good", mended, "--bad", repo.root, *flags).err
    unbuilt = abtest("bisect", "--good", repo.root, "--bad", broken, *flags)
    assert (unbuilt.code, "Both ends must build" in unbuilt.err) == (2, True)


def test_releases_are_bisected_on_the_cases_that_regressed_in_a_run(sides, envs, tmp_path):
    releases = [envs[0], make_env(tmp_path / "middle"), envs[1]]
    work = ["--setup", "import lib", "--stmt", "lib.slower()"]
    abtest(*sides, *work, "--out", "run")
    outcome = abtest("bisect", "--envs", *releases, "--from", "run", "--json", "culprits.json")
    (culprit,) = json.loads(Path("culprits.json").read_text())["culprits"]
    assert (outcome.code, culprit["parent"], culprit["commit"]) == (1, *map(str, releases[1:]))
    same = abtest("bisect", "--envs", *releases[:2], *work, "--threshold", "40")
    assert (same.code, "Nothing regressed between the two ends" in same.text) == (0, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "Say what to bisect"),
        (["--envs", "a"], "at least two versions"),
        (["--envs", "a", "b", "--good", "c"], "either --good and --bad, or --envs"),
        (["--resume", "."], "not a bisection's folder"),
    ],
)
def test_bad_usage_is_named(flags, words):
    outcome = abtest("bisect", *flags)
    assert (outcome.code, words in outcome.err) == (2, True)

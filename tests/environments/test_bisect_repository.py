"""`abtest bisect` on real repositories, builds and processes."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from tests.conftest import ROOT, abtest, finish, make_env, site_of, start_abtest, wait_until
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


def test_the_release_that_began_to_leak_is_named_with_no_flag():
    for name, line in {
        "1": "pass",
        "2": "kept.append(bytes(500))",
        "3": "kept += [bytes(500)]",
    }.items():
        with (site_of(make_env(Path(name))) / "lib.py").open("a") as library:
            library.write(f"def work(kept=[]):\n    spin(0.0001)\n    {line}\n")
    work = ["--setup", "import lib", "--stmt", "lib.work()", "--threshold", "900", "--stretch", "0"]
    first = abtest("bisect", "--envs", "./1", "./2", "./3", *work, "--out", "b")
    assert (first.code, "B/call) at ./2 against ./1" in first.text) == (0, True)
    samples = {path: path.read_bytes() for path in Path("b").glob("steps/*/samples.jsonl")}
    again = abtest("bisect", "--resume", "b", "--fail-on", "leak", "--json", "-")
    (culprit,) = again.json["culprits"]
    assert (again.code, culprit["metric"], culprit["commit"]) == (1, "leak", "./2")
    assert culprit["new"] == pytest.approx(550, abs=50)
    assert {path: path.read_bytes() for path in Path("b").glob("steps/*/samples.jsonl")} == samples


def test_an_unfinished_bisection_of_the_release_goes_on():
    make_env(Path("mid")), make_env(Path("new"), "new", factor=3)
    folder = Path(shutil.copytree(ROOT / "tests/store/bisection-format-1", "b"))
    shutil.rmtree(confirmation := folder / "steps" / "0001-0002-c00d9a")
    shutil.copytree(ROOT / "tests/store/format-2", "run")
    for file in [folder / "bisect.json", *Path().glob("**/run.json")]:
        file.write_text(file.read_text().replace("/project", str(Path.cwd())))
    kept = {path: path.read_bytes() for path in folder.glob("steps/*/samples.jsonl")}
    outcome = abtest("bisect", "--resume", folder, "--json", "-")
    assert [(c["metric"], c["commit"]) for c in outcome.json["culprits"]] == [("time", "./new")]
    assert {*folder.glob("steps/*/samples.jsonl")} == {*kept, confirmation / "samples.jsonl"}
    assert all(path.read_bytes() == samples for path, samples in kept.items())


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

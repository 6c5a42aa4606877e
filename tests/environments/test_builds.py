"""From a PR's number, or a revision, to a verdict."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from abtest.environments.recipes import load_recipe
from abtest.environments.wheel_patch import CannotPatch, patch_wheel
from tests.conftest import abtest, finish, start_abtest, wait_until
from tests.environments.projects import (
    WORK,
    Repo,
    generator,
    make_wheel,
    native_project,
    project,
    python_source,
)

SLOW = {"demo/__init__.py": python_source(8)}
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture
def repo():
    return Repo("my repo é", project())


def pr(repo, number, *flags):
    return abtest("--pr", number, "--repo", repo.path, *WORK, *flags)


@needs_cc
def test_a_landed_pr_that_slows_a_c_extension_through_its_generator(builds):
    Path("abtest.toml").write_text('[recipe]\nrun-time-only = ["/demo/*.py"]')
    repo = Repo("native", native_project())
    landed = repo.commit("More rounds (#12)", {"generate.py": generator(1_200_000)})
    repo.commit("Later", {"generate.py": generator(1)})
    before = repo.every_file()
    first = pr(repo, 12, "--out", "run")
    assert (first.code, builds()) == (1, 2)
    assert "1 regressed" in first.out
    assert (
        first.err.index(landed[:12])
        < first.err.index("workloads: demo.work()")
        < first.err.index("building")
    )
    assert json.loads(Path("run/locks/new/build.json").read_text())["commit"] == landed
    second = pr(repo, 12)
    assert (second.code, builds()) == (1, 2)
    assert not re.search("resolving|installing|fetching", second.err)
    assert repo.every_file() == before


def test_an_open_pr_and_a_new_push_to_it(repo, builds):
    head = repo.open_pr(3, "Slow", SLOW)
    assert (pr(repo, 3).code, builds()) == (1, 2)
    repo.open_pr(3, "Mend", {"demo/__init__.py": python_source(2.0)}, start=head)
    stale = pr(repo, 3, "--no-build")
    assert (stale.code, builds()) == (1, 2)
    assert f"pr_3 is commit {head[:12]}, but the PR needs" in stale.text
    assert (pr(repo, 3).code, builds()) == (0, 3)
    assert abtest("--ref", "ref_3", "--new", "pr_3", *WORK).code == 0
    assert pr(repo, 3, "--test-variance", "--plant", "none", "--no-build").code == 0


def test_a_changed_build_setting_does_not_reuse_the_wheel(repo, builds):
    def builds_after(**variables):
        assert abtest("env", "create", "git:main", "--repo", repo.path, **variables).code == 0
        return builds()

    assert builds_after() == builds_after(BUILD_NUMBER=7, CMAKE_BUILD_PARALLEL_LEVEL=2) == 1
    assert (builds_after(USE_OPENMP=0), builds_after(USE_OPENMP=1)) == (2, 3)
    assert builds_after(USE_OPENMP=0) == builds_after() == 3


def test_a_run_from_another_makes_its_environments_as_that_did(repo, monkeypatch):
    needs_extra = ["--setup", "import demo, extra", *WORK[2:]]
    wheel = make_wheel("here", "extra", "1.0")
    repo.commit("Harmless")
    sides = ["--ref", f"git:{repo.root}", "--new", "git:main", "--repo", repo.path.name]
    first = abtest(*sides, "--with", wheel, *needs_extra, "--out", run := Path("run").absolute())
    assert first.code == 0
    culprit = repo.commit("Slow", SLOW)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert abtest("--from", run).code == 0
    again = abtest("--from", run, "--new", "git:main", "--out", "again", "--json", "-")
    assert again.cases["stmt"]["verdict"] == "regressed"
    found = abtest("bisect", "--good", repo.root, "--bad", "main", "--from", "again", "--json", "-")
    assert [blamed["commit"] for blamed in found.json["culprits"]] == [culprit]
    assert "already exists" in abtest("--from", run, "--with", "other").err


def test_a_stacked_pr_is_not_blamed_for_the_one_below(repo):
    lower = repo.open_pr(1, "Slow", SLOW)
    upper = repo.open_pr(2, "Harmless", start=lower)
    repo.stack(2, 2, upper, below=repo.stack(1, 1, lower, below=repo.root))
    assert (pr(repo, 2).code, pr(repo, 1).code) == (0, 1)


def test_the_same_number_in_another_repository_is_another_pr(repo):
    other = Repo("other", project())
    repo.commit("Slow (#1)", SLOW)
    other.commit("Harmless (#1)")
    assert (pr(repo, 1).code, pr(other, 1).code) == (1, 0)
    assert "several repositories" in abtest("--ref", "pr_1", "--test-variance").err


def test_run_time_only_changes_reuse_the_ref_build(repo, builds):
    Path("abtest.toml").write_text('[recipe]\nrun-time-only = ["/demo/*.py"]')
    repo.commit("Add", {"demo/old.py": "OLD = 1"})
    change = {"demo/__init__.py": "from demo.added import work", "demo/added.py": python_source(8)}
    repo.commit("Slow (#1)", change | {"demo/old.py": None})
    gone = "import importlib.util as u; assert bool(u.find_spec('demo.old')) != bool(u.find_spec('demo.added'))"
    outcome = pr(repo, 1, "--setup", gone)
    assert "1 regressed" in outcome.out
    assert builds() == 1


def test_a_file_that_the_build_rewrites_is_never_patched(tmp_path):
    wheel = make_wheel(tmp_path, "demo", "1.0")
    with pytest.raises(CannotPatch, match="on its way into the wheel"):
        patch_wheel(
            wheel, tmp_path / "new.whl", {"src/demo.py": (b"template", b"new")}, lambda _: None
        )


@pytest.mark.parametrize(
    ("path", "reusable"),
    [
        ("torch/nn/functional.py", True),
        ("torch/_tensor.py", True),
        ("test/test_torch.py", True),
        ("setup.py", False),
        ("torchgen/gen.py", False),
        ("tools/autograd/gen_autograd.py", False),
        ("torch/csrc/Module.cpp", False),
        ("torch/csrc/jit/tensorexpr/codegen_external.py", False),
        ("aten/src/ATen/native/native_functions.yaml", False),
        ("third_party/ideep", False),
    ],
)
def test_pytorchs_generators_are_not_run_time_only(path, reusable):
    assert load_recipe("pytorch-cuda").needs_no_compiling(["README.md", path]) == reusable
    assert not load_recipe("default").needs_no_compiling([path])


def test_dry_run_and_no_build_build_nothing(repo, builds):
    landed = repo.commit("Tune (#4)", {"aten/native/cpu/SortingKernel.cpp": ""})
    dry = abtest("--pr", "4", "--repo", repo.path, "--dry-run")
    assert dry.code == 0
    for words in (repo.root[:12], landed[:12], "Picked sort on the CPU, because", "default recipe"):
        assert words in dry.out
    refused = pr(repo, 4, "--no-build")
    assert (refused.code, "--no-build forbids" in refused.err, builds()) == (2, True, 0)


def test_a_dry_run_lists_a_suite_once_its_environments_have_been_made(repo, builds):
    Path("benchmarks").mkdir()
    Path("benchmarks/__init__.py").touch()
    Path("benchmarks/bench.py").write_text("import demo\n\ndef time_work():\n    demo.work()\n")
    Path("asv.conf.json").write_text('{"version": 1, "project": "demo"}')
    repo.open_pr(3, "Slow", SLOW)
    sides = ("--repo", repo.path, "--pr", 3)
    before = abtest(*sides, "--suite", "asv.conf.json", "--dry-run")
    assert ("can be listed once" in before.out, builds()) == (True, 0)
    assert abtest("env", "create", *sides).code == 0
    after = abtest(*sides, "--suite", "asv.conf.json", "--dry-run")
    assert "time_work" in after.out
    assert "time: roughly" in after.out


def test_a_failed_build_shows_its_log_and_counts_against_its_side(repo):
    repo.commit("Break (#1)", {"generate.py": "raise SystemExit('the compiler says no')"})
    repo.commit("Mend (#2)", {"generate.py": None})
    broken = pr(repo, 1)
    assert broken.code == 1
    assert "the compiler says no" in broken.err
    assert (
        "the compiler says no" in Path(broken.err.split("The whole log: ")[1].strip()).read_text()
    )
    assert pr(repo, 2).code == 2
    assert "pr_1" not in abtest("env", "list").out


def test_submodules_and_each_revisions_own_build_requirements(index):
    make_wheel(index, "tool", "1.0")
    make_wheel(index, "tool", "2.0")
    inner = Repo("inner", {"__init__.py": python_source(2)})
    check = "import tool; assert tool.__version__ == '{}'"
    repo = Repo("outer", project(["tool==1.0"]) | {"generate.py": check.format("1.0")})
    repo.git("submodule", "add", "../inner", "demo/inner")
    repo.commit("Use it", {"demo/__init__.py": "from demo.inner import work"})
    inner.commit("Slow", {"__init__.py": python_source(8)})
    repo.git("submodule", "update", "--remote")
    bump = {
        "pyproject.toml": project(["tool==2.0"])["pyproject.toml"],
        "generate.py": check.format("2.0"),
    }
    repo.commit("Bump (#1)", bump)
    for where in (repo.path, repo.path.as_uri()):
        assert "1 regressed" in abtest("--pr", "1", "--repo", where, *WORK).out


def test_git_revisions_and_the_working_tree_from_inside_the_checkout(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    (repo.path / "demo/__init__.py").write_text(python_source(8))
    before = repo.every_file()
    assert "1 regressed" in abtest("--ref", "git:HEAD", "--new", "git:.", *WORK).out
    assert repo.every_file() == before


def test_a_recipe_of_the_users_own(repo, builds):
    Path("abtest.toml").write_text(
        "[recipe]\n"
        "variables = { WHERE = '{wheels}' }\n"
        "before = [['{python}', '-c', 'open(\"demo/made.py\", \"w\")']]\n"
        "command = '''python -c \"import backend, os; backend.build_wheel(os.environ['WHERE'])\"'''\n"
    )
    repo.commit("Slow (#1)", SLOW)
    assert "1 regressed" in pr(repo, 1, "--setup", "import demo.made").out


def test_two_commands_at_once_build_once(repo, builds):
    repo.commit("Slow (#1)", SLOW)
    both = [start_abtest("env", "create", "--pr", "1", "--repo", repo.path) for _ in range(2)]
    first, second = map(finish, both)
    assert (first.code, second.code, builds()) == (0, 0, 2)
    assert first.out == second.out


def test_a_build_that_was_killed_is_done_again(repo, tmp_path):
    started = tmp_path / "started"
    pause = f"import os, time\nif not os.path.exists({str(started)!r}):\n    open({str(started)!r}, 'w'); time.sleep(600)"
    repo.commit("Slow (#1)", SLOW | {"generate.py": pause})
    process = start_abtest("--pr", "1", "--repo", repo.path, *WORK)
    wait_until(started.exists)
    os.kill(process.pid, signal.SIGKILL)
    finish(process)
    assert "1 regressed" in pr(repo, 1).out

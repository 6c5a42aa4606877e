"""PRs that are compared with nothing built."""

import re
import time
import venv
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.conftest import abtest, site_of
from tests.environments.projects import WORK, Repo, make_wheel, project, python_source, write_files

SPACE = "\n".join(f"# Line {number}" for number in range(8)) + "\n"


def source(milliseconds, elsewhere=""):
    return python_source(milliseconds) + SPACE + elsewhere


def installed(files):
    venv.create("env", symlinks=True)
    return write_files(site_of("env"), files)


def prebuilt(repo, *flags):
    return abtest("--pr", 1, "--repo", repo.path, "--prebuilt", "env", *WORK, *flags)


@pytest.mark.parametrize(("holds", "said"), [(2, "laid over it"), (8, "undone for the ref side")])
def test_the_pr_is_laid_over_a_copy_or_undone_in_one(holds, said, builds):
    repo = Repo("repo", project() | {"demo/__init__.py": source(2)})
    beside = {"README.md": "", "tests/test_it.c": "", "demo/new.py": ""}
    repo.commit("Slow (#1)", {"demo/__init__.py": "import demo.new\n" + source(8), **beside})
    own = "import demo.new\n" * (holds == 8) + source(holds, "LATER = 1\n")
    site = installed({"demo/__init__.py": own} | ({"demo/new.py": ""} if holds == 8 else {}))
    before = {file: file.read_bytes() for file in site.rglob("*.py")}
    done = prebuilt(repo, "--setup", "from demo import LATER", "--markdown", "report.md")
    assert (done.code, builds()) == (1, 0)
    assert "1 regressed" in done.out
    for report in (done.out, Path("report.md").read_text()):
        assert "Neither commit was built" in report and said in " ".join(report.split())
    assert {file: file.read_bytes() for file in site.rglob("*.py")} == before


@pytest.mark.parametrize(
    ("change", "has", "said"),
    [
        ({"demo/fast.pyx": "", "src/a.c": ""}, {}, "compiled (demo/fast.pyx, src/a.c)"),
        ({"generate.py": "1"}, {}, "compiled (generate.py)"),
        ({"demo/__init__.py": source(8)}, {"demo/__init__.py": source(5)}, "not fit its demo/__init__.py"),
        ({"demo/__init__.py": source(8)}, {"other.py": ""}, "it has no demo"),
        ({"README.md": ""}, {"demo/__init__.py": source(2)}, "changes no file that it has"),
    ],
)  # fmt: skip
def test_it_refuses_and_names_the_files(change, has, said):
    repo = Repo("repo", project() | {"demo/__init__.py": source(2)})
    repo.commit("Change (#1)", change)
    installed(has)
    refused = prebuilt(repo)
    assert (refused.code, said in refused.err) == (2, True), refused.err


def test_a_changed_environment_is_copied_again():
    repo = Repo("repo", project() | {"demo/__init__.py": source(2)})
    repo.commit("Slow (#1)", {"demo/__init__.py": source(8)})
    site = installed({"demo/__init__.py": source(2), "demo/other.py": "VALUE = 1"})
    assert prebuilt(repo).code == 1
    (site / "demo/other.py").unlink()
    (site / "demo/other.py").write_text("VALUE = 22")
    assert (
        "1 regressed"
        in prebuilt(repo, "--setup", "from demo.other import VALUE; 1 / (VALUE - 1)").out
    )


class PyTorch(Repo):
    """Laid out as PyTorch is, with a branch `nightly` and an index of wheels."""

    def __init__(self, index):
        make_wheel(index, "numpy", "2.0")
        self.nightly_index = Path("nightly").absolute()
        make_wheel(self.nightly_index / "cpu", "numpy", "2.0")
        settings = f'PYTORCH_NIGHTLY_PIP_INDEX_URL = "{self.nightly_index}"'
        files = {"torch/__init__.py": source(2), "torch/csrc/a.cpp": "", "aten/src/ATen/a.cpp": ""}
        super().__init__(
            "pytorch", files | {"version.txt": "2.9.0a0", "tools/nightly.py": settings}
        )
        self.git("branch", "nightly")
        self.time = int(time.time()) - 5 * 86400

    def night(self, days_ago, milliseconds):
        day = date.today() - timedelta(days=days_ago)
        subject = f"{day} nightly release ({self.git('rev-parse', 'main')})"
        commit = self.git("commit-tree", "main^{tree}", "-p", "nightly", "-m", subject)
        self.git("update-ref", "refs/heads/nightly", commit)
        version, code = f"2.9.0.dev{day:%Y%m%d}", source(milliseconds)
        return make_wheel(self.nightly_index / "cpu", "torch", version, package=code)

    def run(self, *flags):
        work = ["--setup", "import torch", "--stmt", "torch.work()", *WORK[4:], "--no-findings"]
        done = abtest("--pr", 1, "--repo", self.path, *work, *flags)
        return done.code, " ".join((done.out + done.err).split())


def test_a_python_pr_takes_the_nearest_wheel_that_can_be_had_unasked(index, builds):
    repo = PyTorch(index)
    repo.git("tag", "v2.8.0")
    make_wheel(index, "torch", "2.8.0", package=source(2))
    repo.commit("Meanwhile")
    nightly = repo.night(5, 2)
    repo.commit("Later")
    repo.open_pr(1, "Slow", {"torch/__init__.py": source(8), "test/expected_failures/a": ""})
    code, said = repo.run()
    assert (code, builds()) == (1, 0)
    assert "Both sides are the nightly wheel of" in said and "1 commits from the PR's base" in said
    nightly.unlink()
    abtest("env", "prune", "--days", 0)
    code, said = repo.run()
    assert (code, "Both sides are torch 2.8.0, which is 2 commits" in said) == (1, True)


def test_a_landed_cpp_pr_is_judged_by_the_nightlies_around_it(index, builds):
    repo = PyTorch(index)
    repo.commit("Before")
    repo.night(5, 2)
    repo.commit("Another")
    repo.commit("Slow (#1)", {"aten/src/ATen/a.cpp": "slow"})
    assert "no wheel yet that holds it" in repo.run("--prebuilt", "nightly")[1]
    repo.commit("A third")
    repo.night(4, 8)
    repo.commit("Mend", {"aten/src/ATen/a.cpp": "fast"})
    repo.night(3, 2)
    code, said = repo.run("--prebuilt", "nightly")
    assert (code, builds()) == (1, 0)
    assert "holds the PR and 2 other commits" in said
    assert "build it by the pytorch-cpu recipe" in repo.run("--dry-run")[1]


@pytest.mark.parametrize(
    ("flags", "largest"),
    [((), 2**20), (("--max-numel", 2**24), 2**24), (("--param", "shape=2048x2048"), 2**22)],
)
def test_a_python_pr_leaves_out_the_largest_inputs_and_says_so(flags, largest, index):
    repo = PyTorch(index)
    repo.commit("Meanwhile")
    repo.night(5, 2)
    repo.open_pr(1, "Check the arguments of sort", {"torch/__init__.py": source(8)})
    plan = abtest("--pr", 1, "--repo", repo.path, "--dry-run", *flags)
    sizes = [int(n.replace(",", "")) for n in re.findall(r"numel=([\d,]+)", plan.out)]
    assert largest / 8 < max(sizes) <= largest
    assert ("at most 1Mi elements" in plan.text) == (not flags)
    assert f"the budget of {270 if flags else 160} s" in plan.text

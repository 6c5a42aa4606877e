"""The tutorial's and the guides' commands, run as written. Small stand-ins replace the projects."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.environments.projects import BACKEND, Repo, make_wheel, project
from tests.release.test_manual import blocks

pytestmark = pytest.mark.slow

_SPIN = """
import time
def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end: pass
"""
_SUITE = """
[[workload]]
name = "build"
setup = "from multidict._multidict_py import MultiDict"
stmt = "MultiDict([])"
"""
# Short runs, and no verdict that noise could turn.
_QUICK = "threshold = 40\nstretch = 0\n"


def multidict(milliseconds):
    source = f"{_SPIN}\ndef MultiDict(items): spin({milliseconds} / 1000); return items\n"
    return {"multidict/_multidict_py.py": source}


@pytest.fixture
def repo(monkeypatch):
    monkeypatch.setenv("BUILD_LOG", os.devnull)
    files = {
        "pyproject.toml": project()["pyproject.toml"],
        "backend.py": BACKEND.replace("demo", "multidict"),
        "multidict/__init__.py": "",
        "benchmarks/speed.toml": _SUITE,
        "abtest.toml": _QUICK,
    }
    return Repo("upstream", files | multidict(1))


def guide(name, language="sh"):
    return iter(blocks(language, [ROOT / "docs" / f"{name}.md"]))


def run(commands, folder=".", **variables):
    """The last command's exit code, and all that was printed. None may exit 2."""
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", f"trap '[ $? != 2 ] || exit 2' ERR\n{commands}"],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode in (0, 1, 3), done.stdout
    return done.returncode, " ".join(done.stdout.split())


def test_the_tutorial_leads_from_a_slowdown_to_its_commit(repo):
    repo.git("tag", "v6.4.4")
    culprit = repo.commit("Slower", multidict(5))
    repo.git("tag", "v6.5.0", repo.commit("Release"))
    compare, report, bisect = guide("tutorial")
    to_the_stand_in = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{repo.path}.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/aio-libs/multidict",
    }
    code, said = run(compare, **to_the_stand_in)
    assert code == 1 and "MultiDict(items) is" in said and "To find the commit" in said
    run(report, "multidict")
    assert Path("multidict/report.html").exists()
    assert Path("multidict/slower/reproducers/repro1_stmt.py").exists()
    code, said = run(bisect, "multidict", **to_the_stand_in)
    assert code == 1 and f"at {culprit[:10]} Slower" in said


def test_the_guide_to_a_pr_finds_its_slowdown_and_then_its_fix(repo):
    repo.commit("Slower (#1128)", multidict(5))
    check, go_on, try_a_fix = guide("check-a-pr")
    assert run(check, repo.path)[0] == 1 and "build" in (repo.path / "comment.md").read_text()
    assert run(go_on, repo.path)[0] == 1 and (repo.path / "report.html").exists()
    for name, source in multidict(1).items():
        (repo.path / name).write_text(source)
    code, said = run(try_a_fix, repo.path)
    assert code == 0 and "1 unchanged" in said


def test_the_guide_to_an_upgrade_finds_the_package_and_its_release():
    for version, milliseconds in {"3.2.0": 1, "4.0.0": 5, "4.0.1": 5}.items():
        validator = (
            "class Draft7Validator(dict):\n"
            f"    def is_valid(self, data): spin({milliseconds} / 1000); return True\n"
        )
        make_wheel("wheels", "jsonschema", version, source=_SPIN + validator)
    for name, version in (("attrs", "21.4.0"), ("attrs", "23.2.0"), ("setuptools", "79")):
        make_wheel("wheels", name, version)
    Path("abtest.toml").write_text(_QUICK)
    Path("speed.toml").write_text(next(guide("weigh-an-upgrade", "toml")))
    only_these = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(Path("wheels").absolute())}
    compared, package, release = (run(each, **only_these) for each in guide("weigh-an-upgrade"))
    assert compared[0] == 1 and "validate is" in compared[1]
    assert package[0] == 1 and "jsonschema==3.2.0" in package[1]
    assert "against today.txt" in package[1]
    assert release[0] == 1 and "at pip:jsonschema==4.0.0" in release[1]


def test_the_guide_to_a_nightly_job_ends_with_an_accepted_regression(repo):
    check, first_night, later_night, accept = guide("set-up-a-nightly-job")
    assert "Planted slowdowns found" in run(check, repo.path)[1]
    (repo.path / "abtest.toml").write_text(_QUICK + next(guide("set-up-a-nightly-job", "toml")))
    (repo.path / ".git" / "info" / "exclude").write_text("nightly-state\n")
    assert run(first_night, repo.path)[0] == 0
    culprit = repo.commit("Slower", multidict(5))
    assert f"comes from {culprit[:10]}" in run(later_night, repo.path)[1]
    assert (repo.path / "history.html").exists()
    code, said = run(accept, repo.path)
    assert code == 0 and "ccepted" in said

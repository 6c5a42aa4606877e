"""Real environment and build records, in format 1. Every later release must open them as they are.

The fixtures keep abtest's own files. Each environment's interpreter is put back by the tests.
"""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from abtest.environments import conda, managed
from abtest.environments.find import find_environment
from tests.conftest import abtest, site_of
from tests.environments.conftest import builds, index  # noqa: F401

ENVIRONMENTS = Path(__file__).parent / "environments-format-1"
BUILD = Path(__file__).parent / "build-format-1"
PIP, GIT, CONDA = (next(ENVIRONMENTS.glob(f"{kind}-*")).name for kind in ("pip", "git", "conda"))
COMMIT = json.loads(next(BUILD.glob("builds/*/build.json")).read_text())["commit"]
# The keys of requests and builds hold the Python that they were for.
AS_MADE = ["--python", "3.11"]


@pytest.fixture
def stored_environments(own_home):
    folder = Path(shutil.copytree(ENVIRONMENTS, own_home / "envs", symlinks=True))
    for name in (PIP, GIT, CONDA, "frozen"):
        venv.create(folder / name, symlinks=True)
    return folder


@pytest.fixture
def stored_build(own_home, monkeypatch):
    """The arguments that ask for it. Its key holds its repository's address, which git redirects."""
    shutil.copytree(BUILD / "builds", own_home / "builds")
    shutil.copy(BUILD / "recipe.toml", "recipe.toml")
    subprocess.run(["git", "clone", "--quiet", "--bare", BUILD / "demo.bundle", "demo"], check=True)
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{Path('demo').absolute().as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "file:///fixture/demo.git")
    return ["git:main", "--repo", "file:///fixture/demo.git", "--recipe", "recipe.toml", *AS_MADE]


@pytest.mark.parametrize("name", [PIP, GIT, CONDA, "frozen"])
def test_an_environment_record_in_format_1_opens_whole(name, stored_environments):
    stored = json.loads((ENVIRONMENTS / name / "abtest-env.json").read_text())
    assert stored.pop("format") == 1
    record = managed.read_record(stored_environments / name)
    read = {field: getattr(record, field) for field in stored}
    assert json.loads(json.dumps(read, default=str)) == stored


def test_what_a_record_says_reaches_the_environment(stored_environments):
    assert find_environment("named").prefix == (stored_environments / PIP).resolve()
    assert find_environment(GIT).commit == COMMIT
    frozen = find_environment("frozen")
    assert list(map(str, frozen.frozen_from)) == ["/fixture/live", "/fixture/src"]
    assert [folder.parts[-2:] for folder in frozen.library_path] == [("src", "lib")]


def test_stored_environments_are_listed_with_their_sources(stored_environments):
    listed = abtest("env", "list").text
    sources = ["pip:other==2.0", f"git:main ({COMMIT[:10]})", "conda:demo", "snapshot of ./live"]
    assert [words for words in ["named", *sources] if words not in listed] == []


@pytest.mark.parametrize("name", [GIT, CONDA])
def test_every_stored_lock_is_given_back(name, stored_environments):
    def contents(folder):
        return {file.name: file.read_text() for file in folder.iterdir()}

    assert abtest("env", "lock", name, "--out", "locks").code == 0
    assert contents(Path("locks")) == contents(ENVIRONMENTS / name / "abtest-locks")


@pytest.mark.skipif(conda.subdir() != "linux-64", reason="the lock is for linux-64")
def test_a_stored_conda_lock_can_still_name_an_environment():
    lock = ENVIRONMENTS / CONDA / "abtest-locks" / "conda-lock.yml"
    outcome = abtest("env", "create", lock, "--dry-run")
    assert (outcome.code, "as locked" in outcome.text) == (0, True)


def test_the_same_request_finds_its_environment_with_no_index(stored_environments):
    outcome = abtest("env", "create", "pip:other==2.0", *AS_MADE, "--no-build")
    assert (outcome.code, PIP in outcome.text) == (0, True)


def test_a_build_in_format_1_is_found_by_its_key(stored_build):
    outcome = abtest("env", "create", *stored_build, "--dry-run")
    assert (outcome.code, "reuse its build" in outcome.text) == (0, True)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the build is for Python 3.11")
def test_a_build_in_format_1_is_installed_whole_and_not_built_again(stored_build, builds):  # noqa: F811
    spec, *flags = stored_build
    assert abtest("env", "create", spec, "made", *flags).code == 0
    made = find_environment("made")
    assert (builds(), made.commit) == (0, COMMIT)
    assert (site_of(made.prefix) / "demo" / "__init__.py").is_file()
    locks = {file.name: file.read_text() for file in made.locks}
    for name in ("build.json", "build-requirements.lock"):
        assert locks[name] == next(BUILD.glob(f"builds/*/{name}")).read_text()

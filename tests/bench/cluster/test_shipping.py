"""A node without the environment builds it from the lock."""

import pickle
import shutil
import subprocess

import pytest

from abtest.bench.cluster.shipping import built_from, recipe_of
from abtest.environments.create import create_environments
from abtest.environments.find import find_environment
from abtest.environments.plan import plan_specs
from abtest.errors import AbtestError
from abtest.options.groups import BuildOptions
from abtest.system.listener import Listener
from tests.environments.conftest import builds, index  # noqa: F401
from tests.environments.projects import Repo, project


def test_a_commits_wheel_travels_and_is_installed_once(own_home, tmp_path, monkeypatch, builds):  # noqa: F811
    repo = Repo("repo", project())
    plan = plan_specs({"new": "git:main"}, BuildOptions(repo="repo"), False, Listener())
    original = create_environments(plan, True, Listener())["new"]
    sent = pickle.dumps(recipe_of(original))
    shutil.rmtree(own_home)
    monkeypatch.setenv("ABTEST_HOME", str(tmp_path / "node"))
    first, again = (built_from(pickle.loads(sent), original) for _ in range(2))
    subprocess.run([first.python, "-c", "import demo; demo.work()"], check=True)
    assert (first.commit, first.prefix, builds()) == (repo.root, again.prefix, 1)
    assert first.prefix.is_relative_to(tmp_path / "node")


def test_an_environment_with_no_lock_must_be_shared(envs):
    with pytest.raises(AbtestError, match="no lock to build"):
        recipe_of(find_environment(str(envs[0])))

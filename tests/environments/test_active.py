import os
import sys
from pathlib import Path

import pytest

from abtest import AbtestError
from abtest.environments.active import active_environment


@pytest.fixture(autouse=True)
def nothing_active(monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("PATH", str(Path.cwd()))


def put_on_path(script):
    Path("python").write_text(f"#!/bin/sh\n{script}\n")
    Path("python").chmod(0o755)


@pytest.mark.parametrize("first", [0, 1])
def test_of_two_activated_environments_the_one_that_the_shell_would_run(envs, monkeypatch, first):
    monkeypatch.setenv("VIRTUAL_ENV", str(envs[0]))
    monkeypatch.setenv("CONDA_PREFIX", str(envs[1]))
    monkeypatch.setenv("PATH", os.pathsep.join(str(envs[n] / "bin") for n in (first, 1 - first)))
    assert active_environment().prefix == envs[first]


def test_with_none_activated_it_is_what_python_starts(envs):
    put_on_path(f'exec "{envs[1]}/bin/python" "$@"')
    assert active_environment().prefix == envs[1] != Path(sys.prefix)


def test_a_lack_of_one_is_explained(monkeypatch):
    with pytest.raises(AbtestError, match=r"PATH has no python.*--ref ENV"):
        active_environment()
    put_on_path("exit 1")
    with pytest.raises(AbtestError, match="is not a working Python 3"):
        active_environment()
    monkeypatch.setenv("VIRTUAL_ENV", "/removed")
    with pytest.raises(AbtestError, match="VIRTUAL_ENV is /removed, which is not a folder"):
        active_environment()

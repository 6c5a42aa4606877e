import os

import pytest

from abtest.environments.build_settings import build_settings


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    """The only place that packages come from, set as a user would set it for pip."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    for name in build_settings(()):
        monkeypatch.delenv(name)
    (folder := tmp_path / "wheels").mkdir()
    (tmp_path / "pip.conf").write_text(f"[global]\nno-index = true\nfind-links = {folder}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    return folder


@pytest.fixture(autouse=True)
def builds(tmp_path, monkeypatch):
    """How many times a test project has been built."""
    (log := tmp_path / "builds.log").touch()
    monkeypatch.setenv("BUILD_LOG", str(log))
    return lambda: len(log.read_text().splitlines())

"""Real conda environments, from a tiny local channel whose `python` points at this one."""

import hashlib
import io
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from abtest.environments import conda, managed
from abtest.environments.activation import activated_variables
from abtest.environments.find import find_environment
from tests.conftest import abtest
from tests.environments.projects import WORK, make_wheel, python_source

PYTHON = "{}.{}".format(*sys.version_info)
SITE = f"lib/python{PYTHON}/site-packages"


def add_package(channel, name, version, files, depends=()):
    folder = channel / conda.subdir()
    about = {
        "name": name,
        "version": version,
        "build": "0",
        "build_number": 0,
        "subdir": folder.name,
    }
    about["depends"] = list(depends)
    paths = [
        {
            "_path": path,
            "path_type": "hardlink",
            "size_in_bytes": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
        }
        for path, data in files.items()
    ]
    info = {
        "info/index.json": json.dumps(about).encode(),
        "info/paths.json": json.dumps({"paths_version": 1, "paths": paths}).encode(),
        "info/files": "\n".join(files).encode(),
    }
    archive = folder / f"{name}-{version}-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        for path, data in (info | files).items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(data), 0o755
            tar.addfile(entry, io.BytesIO(data))
    hashes = {
        kind: hashlib.new(kind, archive.read_bytes()).hexdigest() for kind in ("md5", "sha256")
    }
    repodata = json.loads((folder / "repodata.json").read_text())
    repodata["packages"][archive.name] = about | hashes | {"size": archive.stat().st_size}
    (folder / "repodata.json").write_text(json.dumps(repodata))


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    channel = tmp_path_factory.mktemp("channel")
    for subdir in (conda.subdir(), "noarch"):
        (channel / subdir).mkdir()
        (channel / subdir / "repodata.json").write_text(
            json.dumps({"info": {"subdir": subdir}, "packages": {}})
        )
    real = Path(sys.executable).resolve()
    # `bin/pyvenv.cfg` makes the real interpreter take this prefix for its own.
    python = {
        "bin/python": f'#!/bin/bash\nexec -a "$0" "{real}" "$@"\n'.encode(),
        "bin/pyvenv.cfg": f"home = {real.parent}\ninclude-system-site-packages = false\n".encode(),
    }
    add_package(channel, "python", PYTHON, python)
    add_package(channel, "pip", "1.0", {"share/pip": b"pip"})
    for version, milliseconds, needs in (("1.0", 2, "dep"), ("2.0", 8, "dep <2")):
        files = {f"{SITE}/demo.py": python_source(milliseconds).encode()}
        files["etc/conda/activate.d/demo.sh"] = f"export DEMO_HOME=$CONDA_PREFIX/{version}".encode()
        files["etc/conda/env_vars.d/demo.json"] = b'{"DEMO_DECLARED": "yes"}'
        add_package(channel, "demo", version, files, ["python", needs])
        add_package(channel, "dep", version, {"share/dep": version.encode()})
    return channel


@pytest.fixture(params=["installer", "py-rattler"])
def installer(request, channel, tmp_path, monkeypatch):
    (tmp_path / ".condarc").write_text(f"channels:\n  - {channel.as_uri()}\n")
    for name in [name for name in os.environ if name.startswith(("CONDA", "MAMBA", "XDG_"))]:
        monkeypatch.delenv(name)
    if request.param == "py-rattler":
        folders = os.environ["PATH"].split(os.pathsep)
        bare = [
            f
            for f in folders
            if not any(shutil.which(n, path=f) for n in ("micromamba", "mamba", "conda"))
        ]
        monkeypatch.setenv("PATH", os.pathsep.join(bare))
    elif not conda.installer():
        pytest.skip("needs micromamba, mamba or conda")
    monkeypatch.setenv("HOME", str(tmp_path))
    return Path(conda.installer() or "py-rattler").name


def versions(outcome):
    assert outcome.code == 1, outcome.err
    assert outcome.json["summary"]["regressed"] == 1, outcome.err
    return [outcome.json["environments"][side]["conda_packages"] for side in ("ref", "new")]


def test_specs_are_locked_together_installed_activated_and_rebuilt(installer):
    activated = "import os, sys; assert os.environ['DEMO_HOME'].startswith(sys.prefix); os.environ['DEMO_DECLARED']"
    work = [*WORK, "--setup", activated, "--json", "-"]
    outcome = abtest("--ref", "conda:demo=1.0", "--new", "conda:demo=2.0", *work, "--out", "run")
    ref, new = versions(outcome)
    assert (ref["demo"], ref["dep"]) == ("1.0 0", "1.0 0")
    assert new == ref | {"demo": "2.0 0"}
    assert f"installing with {installer}" in outcome.err
    assert ("locking with conda-lock" in outcome.err) == (installer != "py-rattler")

    from conda_lock.lockfile import parse_conda_lock_file

    assert {
        p.name for p in parse_conda_lock_file(Path("run/locks/ref/conda-lock.yml")).package
    } == set(ref)
    shutil.rmtree(managed.folder())
    locks = [f"run/locks/{side}/conda-lock.yml" for side in ("ref", "new")]
    assert versions(abtest("--ref", locks[0], "--new", locks[1], *work)) == [ref, new]


def test_an_environment_file_with_pip_packages(installer, index):
    make_wheel(index, "extra", "1.0")
    Path("environment.yml").write_bytes(
        b"dependencies:\r\n  - demo=2.0\r\n  - pip:\r\n    - extra\r\nvariables:\r\n  MODE: 3\r\n"
    )
    created = abtest("env", "create", "environment.yml", "mixed")
    assert created.code == 0, created.err
    assert activated_variables(find_environment("mixed"))["MODE"] == "3"
    abtest("env", "lock", "mixed", "--out", "locks")
    assert "extra==1.0" in Path("locks/requirements.lock").read_text()
    assert "demo-2.0-0" in Path("locks/conda-lock.yml").read_text()
    unsolvable = abtest("env", "create", "conda:demo=9")
    assert (unsolvable.code, "demo" in unsolvable.err.partition("failed")[2]) == (2, True)


def test_defaults_means_condas_channels_unless_the_settings_name_others(monkeypatch):
    monkeypatch.setattr(conda, "conda_settings", dict)
    assert [url.rpartition("/pkgs/")[2] for url in conda._expanded(["defaults"])] == ["main", "r"]
    monkeypatch.setattr(conda, "conda_settings", lambda: {"default_channels": ["mirror"]})
    assert conda._expanded(["defaults", "nodefaults"]) == ["mirror"]

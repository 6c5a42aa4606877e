import shutil
import subprocess
from pathlib import Path

import pytest

from abtest.environments import managed
from abtest.environments.pip_settings import uv_variables
from abtest.environments.requirements import split_specs
from abtest.errors import AbtestError
from abtest.system.listener import Listener
from abtest.system.privacy import without_credentials
from tests.conftest import abtest, make_env, site_of
from tests.environments.projects import WORK, make_wheel, project, python_source, write_files


@pytest.fixture(autouse=True)
def packages(index):
    make_wheel(index, "demo", "1.0", ["dep", "free"], python_source(2))
    make_wheel(index, "demo", "2.0", ["dep<2", "free"], python_source(8))
    for name in ("dep", "free", "extra"):
        make_wheel(index, name, "1.0")
        make_wheel(index, name, "2.0")


def compare(ref, new, *flags):
    outcome = abtest("--ref", ref, "--new", new, *WORK, "--json", "-", *flags)
    assert outcome.code == 1, outcome.err
    return [outcome.json["environments"][side]["packages"] for side in ("ref", "new")]


def test_two_versions_share_every_dependency_that_they_can_and_can_be_rebuilt():
    ref, new = compare("pip:demo<2", "pip:demo", "--with", "extra==1.0", "--out", "run")
    assert ref == {"demo": "1.0", "dep": "1.0", "free": "2.0", "extra": "1.0"}
    assert new == ref | {"demo": "2.0"}
    shutil.rmtree(managed.folder())
    assert compare(*(f"run/locks/{side}/requirements.lock" for side in ("ref", "new"))) == [
        ref,
        new,
    ]


def test_a_created_side_matches_an_existing_one():
    assert abtest("env", "create", "pip:demo==1.0 free==1.0", "old one").code == 0
    assert compare("old one", "pip:demo==2.0")[1]["free"] == "1.0"


def test_each_side_can_have_its_own_index(tmp_path):
    wheel = make_wheel(
        tmp_path / "nightly" / "demo", "demo", "0.1.dev1", ["free"], python_source(1)
    )
    (wheel.parent / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    (tmp_path / "simple").mkdir()
    settings = f"[global]\nindex-url = {(tmp_path / 'simple').as_uri()}\n"
    for name in ("demo", "dep", "free"):
        links = "".join(
            f'<a href="{w.as_uri()}">{w.name}</a>' for w in tmp_path.glob(f"wheels/{name}-*")
        )
        write_files(tmp_path, {f"simple/{name}/index.html": links})
    (tmp_path / "pip.conf").write_text(settings)
    ref, new = compare("pip:demo", "pip:demo", "--ref-index", tmp_path / "nightly")
    assert (ref["demo"], new["demo"], ref["free"]) == ("0.1.dev1", "2.0", "2.0")


def test_requirement_files_and_a_local_project_that_is_edited():
    write_files("my project", project())
    Path("base.txt").write_bytes(b"\xef\xbb\xbfdep==1.0  # pinned\r\n")
    write_files("sub", {"requirements.txt": "-r ../base.txt\n-e ../my project\n"})
    flags = ["--ref", "pip:demo==1.0", "--new", "sub/requirements.txt", *WORK]
    assert abtest(*flags).code == 0
    write_files("my project", {"demo/__init__.py": python_source(8)})
    assert abtest(*flags).code == 1
    assert len(list(Path("my project").rglob("*"))) == 4


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("pip:demo==9", "no version of demo==9"),
        ("pip:demo=1.0", "pip writes =="),
        ("pip:--index-url=x", "Expected packages"),
        ("pip:", "Expected packages"),
        ("pip:$(touch ran)", "not a valid pip requirement"),
        ("missing.txt", "Cannot read missing.txt"),
        ("git:", "needs a revision"),
    ],
)
def test_a_bad_spec_leaves_nothing_behind(spec, message):
    outcome = abtest("env", "create", spec, "name")
    assert (outcome.code, managed.all_names()) == (2, [])
    assert message in outcome.text


def test_list_diff_lock_remove_and_prune():
    abtest("env", "create", "pip:demo==1.0", "one")
    abtest("env", "create", "pip:demo==2.0", "two")
    unnamed = Path(abtest("env", "create", "pip:extra").out.split(": ")[1].strip())
    users = make_env(managed.folder() / "mine")
    assert "pip:demo==1.0" in abtest("env", "list").out
    assert "demo 1.0 2.0 dep 2.0 1.0" in abtest("env", "diff", "one", "two").text
    assert "demo==2.0\n" in abtest("env", "lock", "two").out
    assert "Nothing to remove" in abtest("env", "prune").out
    assert unnamed.name in abtest("env", "prune", "--days", "0", "--dry-run").out
    assert unnamed.exists()
    abtest("env", "prune", "--days", "0")
    assert not unnamed.exists()
    assert abtest("env", "remove", "one").code == 0
    assert "no environment named 'one'" in abtest("env", "lock", "one").err
    for name in ("mine", users):
        assert "did not create" in abtest("env", "remove", name).err
    abtest("env", "prune", "--days", "0", "--all")
    assert managed.all_names() == ["mine"]


def test_a_half_built_environment_is_never_used():
    def look_while_building(prefix):
        make_env(prefix)
        assert "half-built" in abtest("--ref", "slow", "--test-variance", *WORK).err
        abtest("env", "prune")
        assert prefix.exists()
        raise AbtestError("no luck")

    with pytest.raises(AbtestError, match="no luck"):
        managed.ensure("slow", "a test", look_while_building, Listener())
    assert managed.all_names() == []


@pytest.mark.parametrize("hook", ["path file", "import hook"])
def test_snapshot_edit_compare(tmp_path, hook):
    tree = write_files(tmp_path / "tree é", {"demo/__init__.py": python_source(2)})
    live = make_env(tree / ".venv")
    editable = f'{{"url": "{tree.as_uri()}", "dir_info": {{"editable": true}}}}'
    files = {"demo.pth": f"{tree}\n"}
    if hook == "import hook":
        finder = f"import sys; sys.path.append({str(tree)!r})"
        files = {"demo.pth": "import __editable___finder", "__editable___finder.py": finder}
        files["demo-1.0.dist-info/direct_url.json"] = editable
        files["demo-1.0.dist-info/METADATA"] = "Name: demo\nVersion: 1.0\n"
    write_files(site_of(live), files)
    assert abtest("env", "snapshot", live, "before").code == 0
    assert "already exists" in abtest("env", "snapshot", live, "before").err
    write_files(tree, {"demo/__init__.py": python_source(10)})
    assert "1 regressed" in abtest("--ref", "before", "--new", live, *WORK).out


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("tags", "expected"), [("enable", "1 regressed"), ("disable", "not frozen")]
)
def test_a_snapshot_never_measures_the_rebuilt_binary(tmp_path, tags, expected):
    loader = "import ctypes; work = ctypes.CDLL(__path__[0] + '/outer.so').outer"
    tree = write_files(tmp_path / "tree", {"demo/__init__.py": loader, "build/.keep": ""})

    def compile_c(source, *flags):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", *flags]
        subprocess.run(command, input=source, text=True, cwd=tree, check=True)

    def rebuild(microseconds):
        compile_c(
            f"#include <unistd.h>\nvoid inner() {{ usleep({microseconds}); }}",
            "-obuild/libinner.so",
        )

    rebuild(2000)
    search = f"-Wl,--{tags}-new-dtags,-rpath,{tree}/build"
    compile_c(
        "void inner(); void outer() { inner(); }", "-odemo/outer.so", "-Lbuild", "-linner", search
    )
    live = make_env(tmp_path / "live")
    write_files(site_of(live), {"demo.pth": str(tree)})
    abtest("env", "snapshot", live, "before")
    rebuild(10_000)
    assert expected in abtest("--ref", "before", "--new", live, *WORK).text


@pytest.mark.parametrize(
    ("text", "specs"),
    [
        ("numpy>=1,<2 scipy", ["numpy>=1,<2", "scipy"]),
        ("numpy == 2.2.6, scipy", ["numpy==2.2.6", "scipy"]),
        ("jax[a,b]==1,numpy", ["jax[a,b]==1", "numpy"]),
        ("a; python_version > '3'", ["a; python_version > '3'"]),
    ],
)
def test_several_specs_in_one_argument(text, specs):
    assert split_specs(text) == specs


def test_pips_settings_reach_uv_unless_uv_has_its_own(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("PIP_CERT", "/certs/own.pem")
    monkeypatch.setenv("PIP_INDEX_URL", "https://mirror.invalid/simple")
    assert uv_variables()["SSL_CERT_FILE"] == "/certs/own.pem"
    assert uv_variables()["UV_DEFAULT_INDEX"] == "https://mirror.invalid/simple"
    monkeypatch.setenv("UV_INDEX_URL", "https://other.invalid/simple")
    assert "UV_DEFAULT_INDEX" not in uv_variables()


def test_credentials_are_cut_from_urls():
    text = "https://me:pw@a.invalid/x and https://b.invalid/t/tk-1/chan"
    assert without_credentials(text) == "https://a.invalid/x and https://b.invalid/chan"

"""A marker is planted by every way in, and looked for in every byte that comes out."""

import functools
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from abtest.options.flags import flag_of
from abtest.options.groups import EXPORTS
from tests.commands.nightly.conftest import webhook  # noqa: F401
from tests.conftest import abtest, write_suite
from tests.environments.conftest import builds, index  # noqa: F401
from tests.environments.projects import Repo, make_wheel, project

pytestmark = pytest.mark.usefixtures("sampling")

MARKER = "mrk7Qz"
GIVEN = {
    "DB_URL": f"postgresql://u:{MARKER}-db@host/db",
    "GH_PAT": f"{MARKER}-pat",
    "ENDPOINT": f"https://host/v1?token={MARKER}-query",
    "INNOCENT": f"{MARKER} with 'quotes' and a \\",
}
INHERITED = {"FROM_THE_SHELL": f"{MARKER}-of-the-shell", "MY_TOKEN": f"{MARKER}-tok"}
NAMES = [*GIVEN, *INHERITED]
EVERY_EXPORT = [w for n in EXPORTS for w in (flag_of(n), f"out.{'svg' if n == 'plot' else n}")]
TELLING = f"""
import os, sys, urllib.parse
def values(): return [os.environ.get(name, "") for name in {NAMES}]
def password(): return urllib.parse.urlsplit(os.environ.get("DB_URL", "")).password
"""


def variables(flag):
    return [word for name, value in GIVEN.items() for word in (flag, f"{name}={value}")]


def leaks(outcomes, *folders):
    files = [f for folder in folders for f in Path(folder).rglob("*") if f.is_file()]
    found = [str(file) for file in files if MARKER.encode() in file.read_bytes()]
    return found + [outcome.text for outcome in outcomes if MARKER in outcome.text]


@pytest.fixture
def server(index, monkeypatch):  # noqa: F811
    """Serves the wheels, whatever the password or the query."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Quiet, directory=index.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as serving:
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{serving.server_port}"
        serving.shutdown()


def test_variables_stay_out_of_a_run_its_errors_and_its_reproducers(sides, envs, own_home):
    Path("telling.py").write_text(TELLING)
    write_suite(
        setup="import lib, telling, os, sys",
        slower="lib.slower()",
        raises="assert lib.SIDE == 'ref', (telling.values(), telling.password())",
        crashes="lib.SIDE == 'new' and (print(*telling.values(), file=sys.stderr, flush=True), os.abort())",
        differs="telling.values()[1] + lib.SIDE",
    )
    given = [*variables("--new-var"), "--ref-var", f"GH_PAT={MARKER}-ref", "--new-var", "LEVEL=3"]
    label = ["--label", f"db={GIVEN['DB_URL']}"]
    run = abtest(
        *sides, "--suite", "suite.toml", *given, *label, *EVERY_EXPORT, "--out", "run", **INHERITED
    )
    assert run.code == 1 and "$LEVEL: none → 3" in Path("run/report.txt").read_text()
    assert "(hidden)" in Path("out.markdown").read_text()
    asking = abtest("--resume", "run")
    assert (asking.code, "give --ref-var GH_PAT=VALUE again" in asking.text) == (2, True)
    resumed = abtest("--resume", "run", *given, "--no-findings", **INHERITED)
    script = next(Path("run").glob("reproducers/*slower.py"))
    said = subprocess.run([envs[1] / "bin" / "python", script], capture_output=True, text=True)
    assert said.returncode and "Set GH_PAT as it was on ref and new" in said.stderr
    assert resumed.code == 1 and leaks([run, asking, resumed], ".", own_home) == []


def test_addresses_stay_out_of_locks_logs_and_bisections(server, index, own_home, tmp_path):  # noqa: F811
    for version in "12":
        make_wheel(
            index,
            "demo",
            version,
            source=f"import time\ndef work(): time.sleep(0.001 * {version}**3)",
        )
    make_wheel(index, "extra", "1")
    by_password = f"pip:http://u:{MARKER}-a@{server}/wheels/demo-1-py3-none-any.whl"
    by_query = f"pip:http://{server}/wheels/demo-2-py3-none-any.whl?token={MARKER}-b"
    (listing := tmp_path / "more.txt").write_text(
        f"extra @ http://{server}/wheels/extra-1-py3-none-any.whl?sig={MARKER}-c"
    )
    work = ["--setup", "import demo", "--stmt", "demo.work()", "--threshold", 50, "--stretch", 0]
    outcomes = [
        abtest("--ref", by_password, "--new", by_query, "--with", listing, *work, *EVERY_EXPORT),
        abtest("bisect", "--envs", by_password, by_query, *work, *variables("--new-var")),
        abtest(
            "--ref",
            "pip:absent",
            "--new",
            by_query,
            "--ref-index",
            f"http://u:{MARKER}-d@{server}/none",
            *work,
        ),
        abtest(
            "--ref",
            "git:a",
            "--new",
            "git:b",
            "--repo",
            f"http://u:{MARKER}-e@{server}/none.git",
            *work,
        ),
        abtest("--ref", "a", "--new", "b", "--new-var", f"{MARKER}-with-no-name"),
        abtest("env", "list"),
    ]
    assert [outcome.code for outcome in outcomes] == [1, 1, 2, 2, 2, 0]
    assert leaks(outcomes, ".", own_home) == []


def test_a_build_that_prints_its_variables_leaks_none_to_a_night(webhook, own_home, tmp_path):  # noqa: F811
    repo = Repo(tmp_path / "repo", project())
    (recipe := tmp_path / "recipe.toml").write_text(
        f"extends = 'default'\nvariables = {{ GH_PAT = '{MARKER}-pat', INNOCENT = '{MARKER}-i' }}"
    )
    work = ["--setup", "import demo", "--stmt", "demo.work()", "--stretch", 0, "--threshold", 50]
    job = ["nightly", "--repo", repo.path, "--track", "git:main", "--recipe", recipe, *work]
    job += [
        *variables("--new-var"),
        "--webhook",
        f"{webhook.url}/{MARKER}-hook",
        "--json",
        "n.json",
    ]
    first = abtest(*job, **INHERITED)
    repo.commit("Break it", {"generate.py": f"{TELLING}\nraise SystemExit(str(values()))"})
    second = abtest(*job, "--markdown", "n.md", **INHERITED)
    assert (first.code, second.code) == (0, 1) and "(hidden)" in second.text
    assert MARKER not in str(webhook.posts) and leaks([first, second], ".", own_home) == []

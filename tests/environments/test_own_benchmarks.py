"""`--pr N` with no other flag: the benchmarks, the Python and the packages come from the project."""

import http.server
import json
import threading
from datetime import date
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from abtest.environments import pythons
from abtest.errors import AbtestError
from tests.conftest import abtest
from tests.environments.projects import Repo, make_wheel, project, python_source

QUICK = ["--threshold", "40", "--stretch", "0", "--no-findings"]
SLOW = {"demo/__init__.py": python_source(8)}
ASV = {
    "asv.conf.json": '{"matrix": {"helper": ["0.1"]}}',
    "benchmarks/speed.py": "import demo, helper\ndef time_work(): demo.work()\n",
}


def test_its_benchmarks_run_with_what_they_need_and_so_does_one_that_the_pr_adds(index):
    make_wheel(index, "helper", "1.0")
    repo = Repo("repo", project() | ASV)
    added = {"benchmarks/more.py": "import demo\ndef time_again(): demo.work()\n"}
    repo.commit("Slow (#1)", SLOW | added)
    done = abtest("--pr", 1, "--repo", repo.path, *QUICK, "--json", "-", "--out", "run")
    assert {name: case["verdict"] for name, case in done.cases.items()} == {
        "more.time_again": "regressed",
        "speed.time_work": "regressed",
    }
    assert "they need: helper, by asv.conf.json" in done.err
    assert "2 seem to reach the change" in done.err
    assert json.loads(Path("run/run.json").read_text())["options"]["with_"] == ["helper"]


def test_a_need_that_cannot_be_had_costs_only_the_benchmarks_that_import_it():
    plain = {"benchmarks/plain.py": "import demo\ndef time_work(): demo.work()\n"}
    repo = Repo("repo", project() | ASV | plain)
    repo.commit("Slow (#1)", SLOW)
    done = abtest("--pr", 1, "--repo", repo.path, *QUICK, "--json", "-")
    assert (done.cases["plain.time_work"]["verdict"], done.cases["speed"]["verdict"]) == (
        "regressed",
        "failed",
    )
    assert "Give what they lack with --with" in done.err


def test_with_no_benchmarks_it_builds_nothing_and_offers_commands_that_work(builds):
    repo = Repo("repo", project() | {"tests/test_demo.py": ""})
    repo.commit("Slow (#1)", {"demo/__init__.py": "import time; time.sleep(0.2)"})
    refused = abtest("--pr", 1, "--repo", repo.path)
    assert (refused.code, builds()) == (2, 0)
    assert "tests/test_demo.py" in refused.err and "[[workload]]" in refused.err
    offer = next(line for line in refused.err.splitlines() if line.endswith("--import demo"))
    assert abtest(*offer.split()[1:], *QUICK).code == 1


class Index(http.server.BaseHTTPRequestHandler):
    """With the day on which each file was published."""

    def do_GET(self):
        published = self.server.published
        if published is None:
            return self.send_error(503)
        if self.path.endswith(".whl"):
            kind, body = "application/zip", Path(self.path.removeprefix("/files")).read_bytes()
        else:
            files = [
                {"filename": w.name, "url": f"/files{w}", "hashes": {}, "upload-time": f"{day}T00:00:00Z"}
                for w, day in published.items()
            ]  # fmt: skip
            kind = "application/vnd.pypi.simple.v1+json"
            body = json.dumps(
                {"meta": {"api-version": "1.1"}, "name": "tool", "files": files}
            ).encode()
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def do_HEAD(self):
        self.send_response(200 if self.server.published else 503)
        self.end_headers()

    def log_message(self, *arguments): ...


@pytest.fixture
def served(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/simple"
        (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {address}\n")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        days = {"1.0": "2022-01-01", "2.0": "2025-01-01"}
        server.published = {make_wheel(tmp_path / "all", "tool", v): day for v, day in days.items()}
        yield server
        server.shutdown()


@pytest.mark.parametrize(("made_in", "version"), [(2023, "1.0"), (date.today().year + 1, "2.0")])
def test_a_commit_is_built_and_run_with_the_packages_of_its_date(served, made_in, version):
    check = f"import tool; assert tool.__version__ == '{version}'"
    repo = Repo("repo", project(["tool"]) | {"generate.py": check})
    repo.time = (made_in - 1970) * 365 * 86400 + 30 * 86400
    repo.commit("Before")
    repo.commit("Slow (#1)", SLOW)
    flags = ["--with", "tool", "--setup", f"import demo\n{check}", "--stmt", "demo.work()"]
    assert "1 regressed" in abtest("--pr", 1, "--repo", repo.path, *flags, *QUICK).out


def test_an_index_that_is_down_is_not_a_broken_commit(served):
    repo = Repo("repo", project())
    good = repo.root
    repo.commit("Needs a tool (#1)", project(["tool"]))
    repo.commit("Slow", project() | SLOW)
    work = ["--repo", repo.path, "--setup", "import demo", "--stmt", "demo.work()", *QUICK[:4]]
    published, served.published = served.published, None
    for command in (["--pr", 1], ["bisect", "--good", good, "--bad", "main"]):
        stopped = abtest(*command, *work)
        assert (stopped.code, "a host did not answer" in stopped.err) == (2, True)
    served.published = published
    assert abtest("--pr", 1, *work).code == 0


@pytest.mark.parametrize(
    ("wanted", "day", "installed", "chosen"),
    [
        (">=3.9", None, ["3.13.1"], "3.12"),
        (">=3.13", None, ["3.10.2", "3.13.1", "3.14.0"], "3.14"),
        (">=3.13,!=3.14.0", None, ["3.13.1", "3.14.0"], "3.13"),
        (">=3.13", None, ["3.10.2"], "3.13"),
        (">=3.8", date(2023, 2, 10), ["3.8.1", "3.10.2", "3.12.0"], "3.10"),
        (">=3.8", date(2019, 1, 1), ["3.10.2", "3.12.0"], "3.10"),
        ("<3.9", None, ["3.8.1"], None),
    ],
)
def test_an_installed_python_that_fits_goes_before_a_download(
    wanted, day, installed, chosen, monkeypatch
):
    monkeypatch.setattr(pythons, "OWN_PYTHON", "3.12")
    monkeypatch.setattr(pythons, "_OWN_VERSION", Version("3.12.0"))
    monkeypatch.setattr(
        pythons, "installed_pythons", lambda: dict.fromkeys(map(Version, installed))
    )
    if chosen:
        assert pythons.python_for([SpecifierSet(wanted)], day) == chosen
    else:
        with pytest.raises(AbtestError, match=r"needs Python <3\.9"):
            pythons.python_for([SpecifierSet(wanted)], day)

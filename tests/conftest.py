import json
import os
import subprocess
import sys
import time
import venv
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from abtest.environments.find import look_for

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
# Looked up before any test replaces $ABTEST_HOME.
DEMO = {name: look_for(name) for name in ("ref_demo", "pr_demo")}
# A shell starts its background jobs with SIGINT ignored, and children inherit that.
HEED_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"

LIBRARY = """
import time
__version__ = "{version}"
SIDE = "{side}"

def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass

def steady():
    spin(0.001)

def slower():
    spin(0.001 * {factor})

def faster():
    spin(0.003 / {factor})
"""


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the user's abtest home, config or GPUs."""
    monkeypatch.setenv("ABTEST_HOME", str(tmp_path / "home é"))
    monkeypatch.setenv("ABTEST_CLAIMS", str(tmp_path / "claims"))
    monkeypatch.delenv("ABTEST_WEBHOOK", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("ABTEST_SAMPLING", "0")  # It adds seconds to each run with a finding.
    monkeypatch.delenv("COLUMNS", raising=False)
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    return tmp_path / "home é"


@pytest.fixture
def sampling(own_home, monkeypatch):
    monkeypatch.delenv("ABTEST_SAMPLING")


@pytest.fixture(autouse=True)
def own_core(request, worker_id):
    """Tests that run side by side would otherwise time their cases on the same cores."""
    cores = sorted(os.sched_getaffinity(0))
    if worker_id != "master" and not request.node.get_closest_marker("all_cores"):
        os.sched_setaffinity(0, [cores[int(worker_id.removeprefix("gw")) % len(cores)]])
    yield
    os.sched_setaffinity(0, cores)


def site_of(prefix):
    return next(Path(prefix).glob("lib/python3*/site-packages"))


def make_env(prefix, side="ref", factor=1):
    """A venv with one module, `lib`, whose calls take a known time."""
    venv.create(prefix, symlinks=True)
    version = "1.0" if side == "ref" else "2.0"
    (site_of(prefix) / "lib.py").write_text(
        LIBRARY.format(version=version, side=side, factor=factor)
    )
    return prefix


@pytest.fixture(scope="session")
def envs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two envs é")
    return make_env(folder / "ref"), make_env(folder / "new", "new", factor=3)


@pytest.fixture
def sides(envs):
    """With a threshold that no noise reaches, and the planted threefold changes pass easily.

    Long stretches of calls take seconds, and have tests of their own in tests/truth.
    """
    return ["--ref", envs[0], "--new", envs[1], "--threshold", "40", "--stretch", "0"]


@pytest.fixture(scope="session")
def demo():
    if not all(DEMO.values()):
        pytest.skip("needs real torch builds: run ./prepare_envs.sh demo")
    return DEMO["ref_demo"].prefix, DEMO["pr_demo"].prefix


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def cases(self):
        return {case["workload"]: case for case in self.json["cases"]}

    @property
    def text(self):
        """Both streams, unwrapped."""
        return " ".join((self.err + self.out).split())


def start_abtest(*arguments, **variables):
    script = f"{HEED_CTRL_C}; import sys; sys.path.insert(0, {str(ROOT)!r}); import abtest.__main__"
    return subprocess.Popen(
        [sys.executable, "-Pc", script, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    out, err = process.communicate()
    assert "Traceback (most recent call last)" not in err.partition("abtest: ")[0], err
    return Outcome(process.returncode, out, err)


def abtest(*arguments, **variables):
    return finish(start_abtest(*arguments, **variables))


def write_suite(path="suite.toml", setup="import lib", **statements):
    tables = [
        f"[[workload]]\nname = {json.dumps(name)}\nsetup = {json.dumps(setup)}\n"
        f"stmt = {json.dumps(stmt)}\n"
        for name, stmt in statements.items()
    ]
    Path(path).write_text("\n".join(tables))
    return path


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

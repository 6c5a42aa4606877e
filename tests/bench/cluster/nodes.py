"""A real Ray head and two worker nodes, on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.conftest import ROOT, wait_until


class Cluster:
    def __init__(self, folder):
        self.folder, self.nodes = folder, []

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{port}"
        head = [
            "--head",
            f"--port={port}",
            f"--temp-dir={self.folder}",
            "--include-dashboard=false",
        ]
        self.add(*head, "--num-cpus=0")
        for _ in range(2):
            self.add(f"--address={self.address}", "--num-cpus=1")

    def add(self, *flags):
        (own := self.folder / f"node{len(self.nodes)}").mkdir()
        variables = {"ABTEST_HOME": own, "TMPDIR": own, "PYTHONPATH": ROOT, "NODE": own.name}
        command = [Path(sys.executable).with_name("ray"), "start", "--block", *flags]
        command += ["--node-ip-address=127.0.0.1", "--disable-usage-stats"]
        command += ["--object-store-memory=80000000", "--min-worker-port=0", "--max-worker-port=0"]
        with (own / "log").open("w") as log:
            env = os.environ | {name: str(value) for name, value in variables.items()}
            started = subprocess.Popen(
                command, env=env | {"PYTHONUNBUFFERED": "1"}, stdout=log, stderr=log
            )
        self.nodes.append(started)
        wait_until(
            lambda: "Ray runtime started" in (own / "log").read_text() or started.poll(), 120
        )
        assert started.poll() is None, (own / "log").read_text()

    def kill(self, number):
        """Ray's own processes, at once. The workers that they started must follow by themselves."""
        if (started := self.nodes[number]).poll() is None:
            family = [psutil.Process(started.pid), *psutil.Process(started.pid).children(True)]
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    if not any(
                        word.endswith(("boot.py", "janitor.py")) for word in process.cmdline()
                    ):
                        process.kill()
            started.wait()


@pytest.fixture
def cluster(monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())
    # A killed node refuses each check at once, and a busy one still has seconds to answer.
    monkeypatch.setenv("RAY_health_check_period_ms", "500")
    folder = Path(tempfile.mkdtemp(prefix="ray"))  # Short, since sockets go in it.
    # Without this file, the head asks the clouds' metadata addresses where it is running.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(folder))
    made = Cluster(folder)
    try:
        made.start()
        yield made
    finally:
        for number in reversed(range(len(made.nodes))):
            made.kill(number)
        shutil.rmtree(folder, ignore_errors=True)

"""A real Ray head and two worker nodes, on loopback."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil
import pytest

from abtest.errors import AbtestError
from abtest.options import Options
from abtest.runner.cluster import connection
from abtest.runner.cluster.connection import NodeOffer
from tests.conftest import ROOT, abtest, finish, start_abtest, wait_until
from tests.faults.helpers import many_cases, marked_processes, replicates

pytest.importorskip("ray")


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
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())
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


@pytest.mark.all_cores
@pytest.mark.timeout(600)
def test_two_nodes_share_a_run_must_agree_and_one_can_be_lost(cluster, sides):
    on_ray = [*sides, "--ray", cluster.address]
    Path("uneven.py").write_text("import os\n__version__ = os.environ['NODE']")
    uneven = abtest(*on_ray, "--path", ".", "--setup", "import uneven", "--stmt", "pass")
    assert (uneven.code, "The nodes disagree on the ref side" in uneven.text) == (2, True), (
        uneven.text
    )

    def by_node():
        lanes = (json.loads(line)["lane"] for line in replicates(Path("run")))
        return Counter(lane.partition("/")[0] for lane in lanes)

    suite = many_cases(40, "lib.steady() if n % 10 else lib.slower()")
    running = start_abtest(
        *on_ray, "--suite", suite, "--out", "run", "--json", "-", "--no-findings"
    )
    wait_until(
        lambda: running.poll() is not None or sum(n >= 5 for n in by_node().values()) == 2, 120
    )
    cluster.kill(2)
    outcome = finish(running)
    assert outcome.code == 1, outcome.text
    verdicts = {case["params"]["n"]: case["verdict"] for case in outcome.json["cases"]}
    assert verdicts == {n: "unchanged" if n % 10 else "regressed" for n in range(40)}
    every = replicates(Path("run"))
    assert len(set(every)) == len(every) == sum(c["replicates"] for c in outcome.json["cases"])
    assert set(by_node()) == set(outcome.json["machine"]["nodes"]) and len(by_node()) == 2
    assert sum("was lost" in warning for warning in outcome.json["warnings"]) == 1
    wait_until(lambda: not marked_processes(cluster.folder / "node2"), 20)
    assert "give --ray" in abtest("--resume", "run").err


def test_only_the_largest_group_of_like_nodes_is_used(monkeypatch):
    def node(name, cpu, cpus, gpus=()):
        facts = {"cpu": cpu, "gpus": gpus, "cores": 8, "threads_a_core": 2, "system": "Linux"}
        return NodeOffer(name, name, cpus, 2 * len(gpus), facts)

    offers = [node("a", "Zen", 16), node("b", "Xeon", 4, ["H100"]), node("c", "Xeon", 4, ["H100"])]
    monkeypatch.setattr(connection, "connect", lambda address: None)
    monkeypatch.setattr(connection, "_offers", lambda ray: (offers, []))

    def used(**options):
        hardware = connection.cluster_hardware(Options.read({"ray": "auto", **options}))
        return {n.name: (n.cores, n.gpus) for n in hardware.nodes}, len(hardware.left_out)

    assert used(device="cpu") == ({"a": (8, 0)}, 2)
    assert used(num_gpus=3) == ({"b": (2, 2), "c": (2, 1)}, 1)
    with pytest.raises(AbtestError, match="takes no --cpus"):
        used(cpus="0")


def test_an_address_where_nothing_answers_is_named(sides):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = abtest(*sides, "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (outcome.code, "nothing answers at" in outcome.err) == (2, True)

import json
import shutil
import socket
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from abtest.bench.cluster import connection
from abtest.bench.cluster.connection import NodeOffer
from abtest.errors import AbtestError
from abtest.options.groups import PlacementOptions
from tests.conftest import abtest, finish, make_env, site_of, start_abtest, wait_until
from tests.faults.helpers import (
    gated_setup,
    hold_after,
    many_cases,
    marked_processes,
    release,
    replicates,
)

pytest.importorskip("ray")


@pytest.mark.all_cores
@pytest.mark.timeout(600)
def test_nodes_must_agree_and_a_run_outlives_the_loss_of_one_or_all(cluster, tmp_path):
    envs = make_env(tmp_path / "ref"), make_env(tmp_path / "new", "new", factor=3)
    on_ray = ["--ref", envs[0], "--new", envs[1], "--threshold", "40", "--ray", cluster.address]
    on_ray += ["--stretch", "0.1"]
    Path("uneven.py").write_text("import os\n__version__ = os.environ['NODE']")
    uneven = abtest(*on_ray, "--path", ".", "--setup", "import uneven", "--stmt", "pass")
    assert (uneven.code, "The nodes disagree on the ref side" in uneven.text) == (2, True), (
        uneven.text
    )

    def by_node():
        lanes = (json.loads(line)["lane"] for line in replicates(Path("run")))
        return Counter(lane.partition("/")[0] for lane in lanes)

    hold_after(40)
    suite = many_cases(24, "lib.steady() if n % 10 else lib.slower()", gated_setup())
    running = start_abtest(
        *on_ray, "--suite", suite, "--out", "run", "--json", "-", "--no-findings"
    )
    wait_until(lambda: running.poll() is not None or len(by_node()) == 2, 120)
    cluster.kill(2)
    release()
    outcome = finish(running)
    assert outcome.code == 1, outcome.text
    verdicts = {case["params"]["n"]: case["verdict"] for case in outcome.json["cases"]}
    assert verdicts == {n: "unchanged" if n % 10 else "regressed" for n in range(24)}
    every = replicates(Path("run"))
    assert len(set(every)) == len(every)
    with_stretch = {each["case_id"] for each in map(json.loads, every) if each["stretch"]}
    assert with_stretch == {case["id"] for case in outcome.json["cases"]}
    assert set(by_node()) == set(outcome.json["machine"]["nodes"]) and len(by_node()) == 2
    assert sum("was lost" in warning for warning in outcome.json["warnings"]) == 1
    wait_until(lambda: not marked_processes(cluster.folder / "node2"), 20)
    assert "give --ray" in abtest("--resume", "run").err

    shutil.rmtree("run")
    hold_after(6)
    suite = many_cases(12, "lib.steady() if n < 6 else lib.slower()", gated_setup())
    running = start_abtest(*on_ray, "--suite", suite, "--out", "run")
    wait_until(lambda: running.poll() is not None or len(replicates(Path("run"))) > 5, 120)
    cluster.kill(1)
    outcome = finish(running)
    release()
    assert outcome.code == 2 and "was lost" in outcome.text, outcome.text
    kept = replicates(Path("run"))
    cluster.add(f"--address={cluster.address}", "--num-cpus=1")
    outcome = abtest("--resume", "run", "--ray", cluster.address, "--json", "-")
    assert outcome.json["summary"]["regressed"] == outcome.json["summary"]["unchanged"] == 6
    assert replicates(Path("run"))[: len(kept)] == kept and len(by_node()) == 2
    assert [len(finding["case_ids"]) for finding in outcome.json["findings"]] == [6]
    (site_of(envs[1]) / "lib.py").write_text((site_of(envs[1]) / "lib.py").read_text() + "# Edited")
    assert "has changed" in abtest("--resume", "run", "--ray", cluster.address).err


def test_only_the_largest_group_of_like_nodes_is_used(monkeypatch):
    def node(name, cpu, cpus, gpus=()):
        facts = {"cpu": cpu, "gpus": gpus, "cores": 8, "threads_a_core": 2, "system": "Linux"}
        facts["cpu_design"] = "6/143" if name == "d" else "6/85"
        return NodeOffer(name, name, cpus, 2 * len(gpus), facts)

    offers = [node("a", "Zen", 16), node("b", "Xeon", 4, ["H100"]), node("c", "Xeon", 4, ["H100"])]
    offers.append(node("d", "Xeon", 4, ["H100"]))
    monkeypatch.setattr(connection, "connect", lambda address: None)
    monkeypatch.setattr(connection, "_offers", lambda ray: (offers, []))

    def used(**options):
        hardware = connection.cluster_hardware(PlacementOptions.read({"ray": "auto", **options}))
        return {n.name: (n.cores, n.gpus) for n in hardware.nodes}, len(hardware.left_out)

    assert used(device="cpu") == ({"a": (8, 0)}, 3)
    assert used(num_gpus=3) == ({"b": (2, 2), "c": (2, 1)}, 2)
    with pytest.raises(AbtestError, match="takes no --cpus"):
        used(cpus="0")


def test_an_address_where_nothing_answers_is_named(sides):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = abtest(*sides, "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (outcome.code, "nothing answers at" in outcome.err) == (2, True)


def test_only_what_was_cancelled_or_should_be_quick_is_given_up_on(monkeypatch):
    import ray

    from abtest.bench.cluster import executor

    clock = [0.0]

    def get(ready_at, timeout):
        clock[0] += 1
        if clock[0] < ready_at:
            raise ray.exceptions.GetTimeoutError

    def is_lost(method, cancelled_at):
        clock[0] = 100.0
        actor = SimpleNamespace(**{method: SimpleNamespace(remote=lambda: 1000)})
        node = executor.RemoteNode("a", actor)
        node.cancelled_at = cancelled_at
        executor.answers([(node, node.send(method))])
        return bool(node.lost)

    monkeypatch.setattr(ray, "get", get)
    monkeypatch.setattr(executor, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    assert not is_lost("gains", cancelled_at=99)
    assert is_lost("next_event", cancelled_at=101) and is_lost("check", cancelled_at=0)

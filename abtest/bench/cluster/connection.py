"""Join a Ray cluster, and find the nodes that a run can use."""

import atexit
import importlib.util
import logging
import math
import re
import signal
import socket
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from abtest.bench.cluster.survey import code_digest, free_resources, survey
from abtest.bench.hardware import Hardware
from abtest.errors import AbtestError
from abtest.lanes import valgrind
from abtest.lanes.gpus import Gpu
from abtest.options.groups import PlacementOptions

_ANSWER_S, _RELEASE_S = 60, 5


@dataclass(frozen=True)
class NodeOffer:
    id: str
    name: str
    cpus: int
    gpus: int
    """Both as Ray counts them, and free when it was asked."""
    facts: Mapping[str, Any]

    @property
    def kind(self) -> tuple[str, ...]:
        models = self.facts["gpus"] if self.gpus else ()
        return self.facts["cpu"], self.facts["cpu_design"], *models

    @property
    def cores(self) -> int:
        return int(min(self.facts["cores"], max(1, self.cpus // self.facts["threads_a_core"])))


@dataclass(frozen=True)
class ClusterHardware(Hardware):
    """Its cores and GPUs are stand-ins, as many as the largest node has."""

    nodes: Sequence[NodeOffer] = ()
    left_out: Sequence[str] = ()

    def describe(self) -> dict[str, Any]:
        facts = self.nodes[0].facts
        return {
            "cpu": facts["cpu"],
            "cpu_design": facts["cpu_design"],
            "cores": f"{sum(node.cores for node in self.nodes)} in all",
            "gpus": [gpu.model for gpu in self.gpus[:1]] * sum(node.gpus for node in self.nodes),
            "system": facts["system"],
            "nodes": [node.name for node in self.nodes],
        }

    def require_valgrind(self) -> None:
        if lacking := [node.name for node in self.nodes if not node.facts["has_valgrind"]]:
            raise valgrind.missing(f" on {', '.join(lacking)}")


def connect(address: str) -> Any:
    """Ray, joined until this process ends. A program's own connection is used as it is."""
    if not importlib.util.find_spec("ray"):
        raise AbtestError("--ray needs abtest's ray extra: pip install '.[ray]' in its folder.")
    import ray

    if ray.is_initialized():
        return ray
    if address.startswith("ray://") and not importlib.util.find_spec("grpc"):
        raise AbtestError("--ray: a ray:// address needs Ray's client: pip install 'ray[client]'.")
    if place := re.fullmatch(r"(?:ray://)?(.+):(\d+)", address):
        try:  # Ray itself would keep trying for minutes.
            socket.create_connection((place[1].strip("[]"), int(place[2])), 10).close()
        except (OSError, OverflowError) as error:
            raise AbtestError(f"--ray: nothing answers at {address}: {error}.") from error
    on_term = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise AbtestError(f"--ray: cannot join {address}: {error}") from error
    atexit.register(ray.shutdown)
    # Whatever `log_to_driver` says, Ray tells of a lost node on standard output, amid `--json -`.
    ray._private.worker._worker_logs_enabled = False
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_term)  # Ray's own would exit without a report.
    return ray


def on_node(node_id: str) -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node_id, soft=False)


def cluster_hardware(placement: PlacementOptions) -> ClusterHardware:
    """The largest group of like nodes, since a ratio on one model says little of another."""
    assert placement.ray
    if placement.cpus or placement.gpus or placement.gpu_lockdown:
        raise AbtestError("Ray allots the hardware, so --ray takes no --cpus, --gpus or lockdown.")
    wanted = placement.device or ("cpu", "cuda")
    offers, left_out = _offers(connect(placement.ray))
    if "cuda" not in wanted or placement.num_gpus == 0:
        offers = [replace(offer, gpus=0) for offer in offers]
    groups: dict[tuple[str, ...], list[NodeOffer]] = {}
    for offer in offers:
        groups.setdefault(offer.kind, []).append(offer)
    if not groups:
        raise AbtestError(" ".join(["--ray: no node has a free CPU.", *left_out]))
    nodes = max(groups.values(), key=lambda g: (sum(n.gpus for n in g), sum(n.cores for n in g)))
    left_out += [
        _unlike(offer) for group in groups.values() if group is not nodes for offer in group
    ]
    nodes = _with_gpus(nodes, placement.num_gpus or math.inf)
    found = sum(node.gpus for node in nodes)
    if not found and "cpu" not in wanted:
        raise AbtestError("--device cuda: the cluster has no free GPU.")
    asked = placement.num_gpus or (1 if "cuda" in placement.device else 0)
    shortfalls = []
    if found < asked:
        shortfalls.append(f"The cluster has {found} of the {asked} GPUs asked for.")
    gpus = [Gpu(f"GPU-{n}", nodes[0].facts["gpus"][0], n) for n in range(nodes[0].gpus)]
    devices = tuple(device for device in wanted if device == "cpu" or found)
    cores = range(max(node.cores for node in nodes))
    return ClusterHardware(cores, gpus, devices, shortfalls, math.inf, nodes, left_out)


def newcomers(
    ray: Any, ids: Collection[str], hardware: ClusterHardware, placement: PlacementOptions
) -> tuple[list[NodeOffer], list[str]]:
    """Those of these nodes that are like the run's, and a note on each other."""
    offers, left_out = _offers(ray, ids)
    if not hardware.gpus:
        offers = [replace(offer, gpus=0) for offer in offers]
    left_out += [_unlike(offer) for offer in offers if offer.kind != hardware.nodes[0].kind]
    alike = [offer for offer in offers if offer.kind == hardware.nodes[0].kind]
    return _with_gpus(alike, 0 if placement.num_gpus else math.inf), left_out


def _unlike(offer: NodeOffer) -> str:
    return f"Node {offer.name} is left out: it has other hardware ({', '.join(offer.kind)})."


def _with_gpus(nodes: Sequence[NodeOffer], most: float) -> list[NodeOffer]:
    kept = []
    for node in sorted(nodes, key=lambda node: -node.gpus):
        kept.append(replace(node, gpus=int(min(node.gpus, most))))
        most -= kept[-1].gpus
    return kept


def _free(ray: Any) -> dict[str, dict[str, float]]:
    try:
        if ray.util.client.ray.is_connected():  # A client has no view of its own.
            return dict(ray.get(ray.remote(num_cpus=0)(free_resources).remote(), timeout=_ANSWER_S))
        return free_resources()
    except Exception:  # It is no part of Ray's stable interface.
        return {node["NodeID"]: node["Resources"] for node in ray.nodes()}


def await_release(ray: Any, offers: Sequence[NodeOffer]) -> None:
    """Ray's count lags, and the next step of a bisection would find the nodes taken."""
    deadline = time.monotonic() + _RELEASE_S
    while time.monotonic() < deadline:
        free = _free(ray)
        if all(free.get(offer.id, {}).get("CPU", 0) >= offer.cpus for offer in offers):
            return
        time.sleep(0.1)


def _name(node: Mapping[str, Any]) -> str:
    return f"{node['NodeManagerHostname']}-{node['NodeID'][:4]}"


def _offers(ray: Any, only: Collection[str] | None = None) -> tuple[list[NodeOffer], list[str]]:
    free = _free(ray)
    alive = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    alive = [node for node in alive if only is None or node["NodeID"] in only]
    nodes = [node for node in alive if free.get(node["NodeID"], {}).get("CPU", 0) >= 1]
    task = ray.remote(num_cpus=0, max_retries=0)(survey)
    asked = [task.options(scheduling_strategy=on_node(n["NodeID"])).remote() for n in nodes]
    offers = []
    left_out = [f"Node {_name(n)} is left out: it is busy." for n in alive if n not in nodes]
    for node, answer in zip(nodes, asked, strict=True):
        name, resources = _name(node), free[node["NodeID"]]
        try:
            facts = ray.get(answer, timeout=_ANSWER_S)
        except (ray.exceptions.RayError, ConnectionError) as error:
            said = str(error).strip().splitlines()[-1]
            left_out.append(f"Node {name} is left out: it cannot run abtest ({said}).")
            continue
        if facts["code"] != code_digest():
            left_out.append(f"Node {name} is left out: it has another version of abtest.")
            continue
        if len(facts["gpus"]) > 1:
            left_out.append(f"The GPUs of node {name} are left out: they are of several models.")
        gpus = int(resources.get("GPU", 0)) if len(facts["gpus"]) == 1 else 0
        offers.append(NodeOffer(node["NodeID"], name, int(resources["CPU"]), gpus, facts))
    return offers, left_out

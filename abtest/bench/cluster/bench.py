"""The bench on a Ray cluster: an actor on each node holds both sides."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import ray

from abtest.bench.cluster.connection import ClusterHardware, NodeOffer, await_release, on_node
from abtest.bench.cluster.executor import (
    ClusterExecutor,
    RemoteLane,
    RemoteNode,
    RemoteSession,
    answers,
)
from abtest.bench.cluster.node import Node
from abtest.bench.cluster.shipping import installation_mark, recipe_of
from abtest.bench.interface import Bench, Profiling
from abtest.bench.setup import Setup
from abtest.engine.rotation import Parents
from abtest.environments.fingerprint import portable_facts
from abtest.errors import AbtestError, Stopped
from abtest.lanes.interface import LaneLost
from abtest.model.case import Case
from abtest.model.profiles import Profile
from abtest.model.records import SIDES
from abtest.model.results import Difference
from abtest.report import formats
from abtest.report.wording import worded
from abtest.system.files import digest
from abtest.system.listener import Listener

_SPARE_THREADS = 8


class ClusterBench(Bench):
    executor: ClusterExecutor
    sessions = RemoteSession

    def __init__(self, setup: Setup, listener: Listener) -> None:
        super().__init__(setup, listener)
        self.executor = ClusterExecutor()
        self._reserved: dict[RemoteNode, NodeOffer] = {}

    def __exit__(self, *exception: object) -> None:
        self.executor.close()
        await_release(ray, [offer for node, offer in self._reserved.items() if not node.lost])

    def start(self, parent: int = 0) -> None:
        setup, executor = self.setup, self.executor
        assert isinstance(setup.hardware, ClusterHardware)
        for note in setup.hardware.left_out:
            self.warn(note)
        self.listener.status(
            f"Starting both sides on {formats.counted(len(setup.hardware.nodes), 'node')}"
        )
        on_gpu = any(case.device == "cuda" for case in setup.cases)
        offers = [offer if on_gpu else replace(offer, gpus=0) for offer in setup.hardware.nodes]
        self._reserved = reserved = {_reserve(offer): offer for offer in offers}
        executor.nodes = list(reserved)
        environments = setup.sides.environments
        marks = {side: installation_mark(found) for side, found in environments.items()}
        lacking = executor.ask_all("lacks", environments, marks)
        recipe = cache(lambda side: recipe_of(environments[side]))
        requests = []
        # A node finds its own hardware, within what was reserved.
        for node, sides in lacking.items():
            offer, recipes = reserved[node], {side: recipe(side) for side in sides}
            request = node.send("start", setup, offer.cores, offer.gpus, parent, recipes)
            requests.append((node, request))
        self._agree(answers(requests))

    def _agree(self, described: Mapping[RemoteNode, Mapping[str, Any]]) -> None:
        first = self._any_node()
        for side in SIDES:
            usual = portable_facts(described[first][side])
            for node, description in described.items():
                facts = portable_facts(description[side])
                for what in sorted(k for k in usual | facts if usual.get(k) != facts.get(k)):
                    raise AbtestError(
                        f"The nodes disagree on the {side} side: {what} is {usual.get(what)} on "
                        f"{first.name} and {facts.get(what)} on {node.name}."
                    )
            environment = self.setup.sides.environments[side]
            here = {"executable": str(environment.python), "prefix": str(environment.prefix)}
            self.descriptions[side] = {**described[first][side], **here, "stamp": digest(usual)}

    def _any_node(self) -> RemoteNode:
        nodes = self.executor.nodes
        for node in (node for node in nodes if node.lost):
            self.warn(f"Node {node.name} was lost ({node.lost}). What it had finished is kept.")
        if all(node.lost for node in nodes):
            raise Stopped(worded("nodes_lost", node=nodes[0].name, why=nodes[0].lost))
        return next(node for node in nodes if not node.lost)

    def differences(self) -> tuple[list[Difference], list[str]]:
        while True:
            with contextlib.suppress(LaneLost):
                differences, warnings = self._any_node().ask("differences")
                return differences, warnings

    def open_lanes(self, cases: Sequence[Case]) -> Parents:
        executor = self.executor
        # A node needs only to know how many lanes of each kind can be kept busy.
        opened = executor.ask_all("open_lanes", _sample(cases))
        self._any_node()
        executor.lanes = [
            RemoteLane(node, number, f"{node.name}/{name}", device)
            for node, (lanes, _, _) in opened.items()
            for number, (name, device) in enumerate(lanes)
        ]
        if not executor.lanes:
            raise Stopped(worded("no_node_fits"))
        executor.lane_memory_bytes = min(memory for _, _, memory in opened.values())
        executor.memory_bytes = len(opened) * executor.lane_memory_bytes
        running: list[Parents] = [parents for _, parents, _ in opened.values()]
        return max(running, key=lambda parents: parents.first)

    def check(self) -> None:
        for node, warnings in self.executor.ask_all("check").items():
            for warning in warnings:
                self.warn(f"On node {node.name}: {warning}")
        self._any_node()

    def change_parents(self) -> None:
        self.executor.ask_all("change_parents")

    @contextlib.contextmanager
    def profiler(self) -> Iterator[Profiling]:
        def profile(case: Case, times_s: Sequence[float], samples: bool) -> Profile:
            found = Profile(case.id)
            with contextlib.suppress(LaneLost):
                found = self._any_node().ask("profile", case, times_s, samples)
            return found

        try:
            yield profile
        finally:
            self.executor.ask_all("end_profiling")


def _reserve(offer: NodeOffer) -> RemoteNode:
    actor = ray.remote(Node).options(
        num_cpus=offer.cpus,
        num_gpus=offer.gpus,
        max_concurrency=offer.cores + _SPARE_THREADS,
        scheduling_strategy=on_node(offer.id),
    )
    return RemoteNode(offer.name, actor.remote())


def _sample(cases: Sequence[Case], most: int = 512) -> list[Case]:
    return [
        c for device in ("cpu", "cuda") for c in [c for c in cases if c.device == device][:most]
    ]

"""The bench on a Ray cluster: an actor on each node holds both sides."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import ray

from abtest.bench.cluster.connection import (
    ClusterHardware,
    NodeOffer,
    await_release,
    newcomers,
    on_node,
)
from abtest.bench.cluster.executor import (
    ClusterExecutor,
    RemoteLane,
    RemoteNode,
    RemoteSession,
    answers,
)
from abtest.bench.cluster.folders import MOST_BYTES, code_folders, folder_mark, packed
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
from abtest.system import limits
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
        self._ready: list[RemoteNode] = []
        """Those that came during the run and have started, but have no lanes yet."""
        self._cases: Sequence[Case] = ()
        """A sample of those that the lanes are for."""
        self._is_over = False

    def __exit__(self, *exception: object) -> None:
        self._is_over = True
        for node in {*self._reserved} - {*self.executor.nodes}:
            node.kill()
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
        self._parent = parent
        executor.nodes = [self._reserve(offer) for offer in setup.hardware.nodes]
        self._seen = {node["NodeID"] for node in ray.nodes()}
        described = self._started(executor.nodes)
        first = self._any_node()
        self._usual = first, described[first]
        for node, descriptions in described.items():
            self._check_agrees(node, descriptions)
        for side, environment in setup.sides.environments.items():
            here = {"executable": str(environment.python), "prefix": str(environment.prefix)}
            stamp = digest(portable_facts(described[first][side]))
            self.descriptions[side] = {**described[first][side], **here, "stamp": stamp}

    def _reserve(self, offer: NodeOffer) -> RemoteNode:
        if not any(case.device == "cuda" for case in self.setup.cases):
            offer = replace(offer, gpus=0)
        actor = ray.remote(Node).options(
            num_cpus=offer.cpus,
            num_gpus=offer.gpus,
            max_concurrency=offer.cores + _SPARE_THREADS,
            scheduling_strategy=on_node(offer.id),
        )
        self._reserved[node := RemoteNode(offer.name, actor.remote())] = offer
        return node

    def _started(self, nodes: Sequence[RemoteNode]) -> dict[RemoteNode, Mapping[str, Any]]:
        """Send each what it lacks. Returns how the sides look to those that are still there."""
        setup, environments = self.setup, self.setup.sides.environments
        marks = {side: installation_mark(found) for side, found in environments.items()}
        folder_marks = {folder: folder_mark(folder) for folder in code_folders(setup)}
        lacking = answers([(node, node.send("lacks", environments, marks)) for node in nodes])
        folders = answers([(node, node.send("lacks_folders", folder_marks)) for node in lacking])
        recipe, archive = cache(lambda side: recipe_of(environments[side])), cache(packed)
        requests = []
        for node, absent in folders.items():
            for folder in (f for f, has_own in absent.items() if not (has_own or archive(f))):
                raise AbtestError(
                    f"Node {node.name} lacks {folder}, whose code is more than the "
                    f"{limits.in_words(MOST_BYTES)} that can be sent. Share that path."
                )
            recipes = {side: recipe(side) for side in lacking[node]}
            archives = {folder: archive(folder) for folder in absent if archive(folder)}
            # A node finds its own hardware, within what was reserved.
            allotted = self._reserved[node].cores, self._reserved[node].gpus
            request = node.send("start", setup, *allotted, self._parent, recipes, archives)
            requests.append((node, request))
        return answers(requests)

    def _check_agrees(self, node: RemoteNode, descriptions: Mapping[str, Any]) -> None:
        first, as_first_has_them = self._usual
        for side in SIDES:
            usual, facts = (portable_facts(d[side]) for d in (as_first_has_them, descriptions))
            for what in sorted(k for k in usual | facts if usual.get(k) != facts.get(k)):
                raise AbtestError(
                    f"The nodes disagree on the {side} side: {what} is {usual.get(what)} on "
                    f"{first.name} and {facts.get(what)} on {node.name}."
                )

    def _admit_newcomers(self) -> None:
        """They start in the background, and get lanes at a later check."""
        if new := {node["NodeID"] for node in ray.nodes() if node["Alive"]} - self._seen:
            self._seen |= new
            threading.Thread(target=self._start_newcomers, args=(new,), daemon=True).start()
        while self._ready and self._cases:
            self.executor.nodes.append(node := self._ready.pop())
            with contextlib.suppress(LaneLost):
                self.executor.lanes += _lanes(node, node.ask("open_lanes", self._cases)[0])
                self.warn(f"Node {node.name} joined during the run.")

    def _start_newcomers(self, ids: set[str]) -> None:
        assert isinstance(self.setup.hardware, ClusterHardware)
        offers, left_out = newcomers(ray, ids, self.setup.hardware, self.setup.placement)
        for offer in offers if not self._is_over else ():
            node = self._reserve(offer)
            try:
                if descriptions := self._started([node]).get(node):
                    self._check_agrees(node, descriptions)
                    self._ready.append(node)
            except AbtestError as error:
                node.lost = str(error).rstrip(".")
            if node.lost:
                node.kill()
                left_out.append(f"Node {node.name} is left out: {node.lost}.")
        for note in left_out if not self._is_over else ():
            self.warn(note)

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
        self._cases = _sample(cases)
        opened = executor.ask_all("open_lanes", self._cases)
        self._any_node()
        executor.lanes = [lane for node, own in opened.items() for lane in _lanes(node, own[0])]
        if not executor.lanes:
            raise Stopped(worded("no_node_fits"))
        executor.lane_memory_bytes = min(memory for _, _, memory in opened.values())
        executor.memory_bytes = len(opened) * executor.lane_memory_bytes
        running: list[Parents] = [parents for _, parents, _ in opened.values()]
        return max(running, key=lambda parents: parents.first)

    def check(self) -> None:
        self._admit_newcomers()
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


def _lanes(node: RemoteNode, opened: Sequence[tuple[str, str]]) -> list[RemoteLane]:
    return [
        RemoteLane(node, number, f"{node.name}/{name}", device)
        for number, (name, device) in enumerate(opened)
    ]


def _sample(cases: Sequence[Case], most: int = 512) -> list[Case]:
    return [
        c for device in ("cpu", "cuda") for c in [c for c in cases if c.device == device][:most]
    ]

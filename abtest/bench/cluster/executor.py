"""The coordinator's end of the nodes and their lanes."""

import contextlib
import math
import random
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray

from abtest.engine.schedule import Batch
from abtest.engine.session import Event
from abtest.errors import AbtestError, Stopped
from abtest.lanes.interface import Cancelled, LaneLost
from abtest.model.records import Failure, Probe, Replicate
from abtest.report.wording import worded

_POLL_S, _GRACE_S = 0.25, 30.0
# These are quick on a healthy node. The others build or measure, for as long as that takes.
_PATIENCE_S = {
    **dict.fromkeys(("cancel", "end", "close"), _GRACE_S),
    **dict.fromkeys(("begin", "lacks_folders", "check", "change_parents", "end_profiling"), 60.0),
    "lacks": 120.0,  # The first, which also waits for Ray to start the actor.
}


@dataclass(frozen=True)
class Request:
    reference: Any
    sent_at: float
    patience_s: float


class RemoteNode:
    def __init__(self, name: str, actor: Any) -> None:
        self.name, self._actor = name, actor
        self.lost: str | None = None
        self.cancelled_at = -math.inf

    def send(self, method: str, *arguments: Any) -> Request:
        reference = getattr(self._actor, method).remote(*arguments)
        return Request(reference, time.monotonic(), _PATIENCE_S.get(method, math.inf))

    def ask(self, method: str, *arguments: Any) -> Any:
        return self.answer(self.send(method, *arguments))

    def answer(self, request: Request) -> Any:
        """A node that was once given up stays so: its late answers would count twice."""
        while not self.lost:
            try:
                return ray.get(request.reference, timeout=_POLL_S)
            except ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, Stopped):
                    (reason,) = error.cause.args
                    raise Stopped(worded("on_node", node=self.name, reason=reason)) from None
                if not isinstance(error.cause, AbtestError | OSError):
                    raise (Cancelled() if isinstance(error.cause, Cancelled) else error) from None
                self.lost = str(error.cause).rstrip(".")  # It may be shutting down, or full.
            except ray.exceptions.GetTimeoutError:
                if self._is_overdue(request):
                    self.lost = "it stopped answering"
            except (ray.exceptions.RayError, ConnectionError) as error:
                self.lost = type(error).__name__
        raise LaneLost

    def _is_overdue(self, request: Request) -> bool:
        now = time.monotonic()
        was_cancelled = request.sent_at <= self.cancelled_at < now - _GRACE_S
        return was_cancelled or now > request.sent_at + request.patience_s

    def kill(self) -> None:
        with contextlib.suppress(Exception):
            ray.kill(self._actor)


@dataclass(frozen=True)
class RemoteLane:
    node: RemoteNode
    number: int
    name: str
    device: str

    def bind_thread(self) -> None:
        """The node binds its own."""

    def start_parent(self, parent: int) -> None:
        self.node.ask("start_parent", self.number, parent)


class RemoteSession:
    """Pulls one event at a time. What a lost node had in hand was never seen, so is done again."""

    def __init__(self, lane: RemoteLane, now: Callable[[], float], rng: random.Random) -> None:
        self._lane = lane

    def run(
        self, batch: Batch, failed_before: Callable[[str], bool]
    ) -> Generator[Event, None, None]:
        lane, node = self._lane, self._lane.node
        node.ask(
            "begin", lane.number, batch, {j.case.id for j in batch.jobs if failed_before(j.case.id)}
        )
        try:
            while (event := node.ask("next_event", lane.number)) is not None:
                if isinstance(event, Failure) and not failed_before(event.case_id):
                    # A node that is going down takes its workers first.
                    died = any(fault.kind == "crashed" for fault in event.sides.values())
                    event = replace(event, confirmed=event.confirmed and not died)
                names_lane = isinstance(event, Replicate | Probe)
                yield replace(event, lane=lane.name) if names_lane else event
        finally:
            with contextlib.suppress(LaneLost):
                node.ask("end", lane.number)


class ClusterExecutor:
    def __init__(self) -> None:
        self.nodes: list[RemoteNode] = []
        self.lanes: list[RemoteLane] = []
        self.memory_bytes = self.lane_memory_bytes = 0

    def now(self) -> float:
        return time.monotonic()

    def ask_all(self, method: str, *arguments: Any) -> dict[RemoteNode, Any]:
        """The answers of the nodes that are still there."""
        return answers([(n, n.send(method, *arguments)) for n in self.nodes if not n.lost])

    def retire(self, device: str, parent: int) -> None:
        for node in (node for node in self.nodes if not node.lost):
            node.send("retire", device, parent)

    def cancel(self) -> None:
        for node in self.nodes:
            node.cancelled_at = time.monotonic()
        self.ask_all("cancel")

    def close(self) -> None:
        try:
            self.ask_all("close")
        finally:
            for node in self.nodes:
                node.kill()


def answers(requests: Sequence[tuple[RemoteNode, Request]]) -> dict[RemoteNode, Any]:
    found = {}
    for node, request in requests:
        with contextlib.suppress(LaneLost):
            found[node] = node.answer(request)
    return found

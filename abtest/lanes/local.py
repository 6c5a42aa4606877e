"""The executor for this machine."""

import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from abtest.errors import AbtestError
from abtest.lanes import compile_caches, janitor, thread_variables
from abtest.lanes.cpus import as_list, pin
from abtest.lanes.gpu_watch import GpuWatch
from abtest.lanes.interface import Block, Disturbance, Worker, WorkerFault
from abtest.lanes.link import Cancellation, Died, Link
from abtest.lanes.memory_guard import MemoryGuard
from abtest.lanes.parents import START_TIMEOUT_S, Launch, ParentPool, new_seed
from abtest.lanes.placement import Place, Placement
from abtest.lanes.slices import time_in_slices
from abtest.lanes.worker_process import WorkerProcess
from abtest.model.records import Stretch

_SPARE_TO_START_AHEAD = 4
_FORK_ATTEMPTS = 3


@dataclass(frozen=True)
class WorkerSettings:
    timeout: float = 60.0
    cold_cache: bool = False
    cuda_graph: bool = False


class LocalExecutor:
    """Use as a context manager. `ask` works at once; lanes exist after `open_lanes`."""

    def __init__(
        self,
        launches: Mapping[str, Launch],
        side_variables: Mapping[str, Mapping[str, str]],
        settings: WorkerSettings,
        memory_bytes: int,
    ) -> None:
        self.lanes: list[LocalLane] = []
        self.memory_bytes = self.lane_memory_bytes = memory_bytes
        self.settings = settings
        self.spare_cpus: Sequence[int] = ()
        self._launches, self._side_variables = launches, side_variables
        self._guard = MemoryGuard(memory_bytes)
        self._cancellation = Cancellation()
        self._pools: dict[tuple[str, int, bool], ParentPool] = {}
        self._scratch = janitor.Scratch()

    def __enter__(self) -> "LocalExecutor":
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
        for lane in self.lanes:
            lane.await_dismissed()
        for pool in self._pools.values():
            pool.close()
        self._cancellation.close()
        self._scratch.close()

    def now(self) -> float:
        return time.monotonic()

    def cancel(self) -> None:
        self._cancellation.set()

    def retire(self, device: str, parent: int) -> None:
        place = next(lane.place for lane in self.lanes if lane.device == device)
        self.pool(place).retire(parent)

    def retire_all(self) -> int:
        """Returns the first number that no pair has had."""
        self.cancel()  # Some may be starting.
        for device, threads, under_valgrind in list(self._pools):
            if under_valgrind:  # These are numbered apart, and always from 0.
                self._pools.pop((device, threads, under_valgrind)).close()
        return max(pool.close() for pool in self._pools.values())

    def start_parents(self, place: Place, numbers: Sequence[int], cpus: Sequence[int]) -> None:
        """In the background, for every lane with `place`'s kind of device."""
        self.pool(place).start_ahead(numbers, cpus)

    def import_s(self, place: Place, parent: int) -> float:
        """How long the slower side of a running pair took over its imports."""
        pair = self.pool(place).pair(parent, place.cpus)
        return max(process.import_s for process in pair.values())

    def inherited_variables(self, side: str) -> Mapping[str, str]:
        return self._launches[side].variables

    def ask(
        self, place: Place, parent: int, side: str, timeout: float, op: str, **arguments: Any
    ) -> dict[str, Any]:
        """One request to a fresh worker in `place`. May raise WorkerFault."""
        worker = self.fork(place, parent, side, place.cpus, timeout)
        try:
            return worker.ask(op, **arguments)
        finally:
            worker.close()

    def open_lanes(self, placement: Placement) -> None:
        """In place of any earlier ones. Parents stay, unless their thread count is done with."""
        for lane in self.lanes:
            lane.await_dismissed()
        self.lanes = [LocalLane(self, place) for place in placement.places]
        self.spare_cpus = placement.spare_cpus
        wanted = {(place.device, len(place.cpus)) for place in placement.places}
        devices = {place.device for place in placement.places}
        for device, threads, under_valgrind in list(self._pools):
            if device in devices and (device, threads) not in wanted:
                self.cancel()
                self._pools.pop((device, threads, under_valgrind)).close()
        self._cancellation.clear()

    def fork(
        self,
        place: Place,
        number: int,
        side: str,
        cpus: Sequence[int],
        timeout: float,
        stretch: Stretch | None = None,
        seed: int = 0,
    ) -> WorkerProcess:
        """For a `stretch`, the `seed` decides the luck of its heap and its hashes."""
        pool, settings = self.pool(place, bool(stretch and stretch.under_valgrind)), self.settings
        gpu = {"cold": settings.cold_cache, "graph": settings.cuda_graph} if place.gpu else None
        plain = {"seed": seed, **vars(stretch)} if stretch else None
        fresh, variables = bool(stretch and stretch.fresh), _visible_gpu(place)
        if stretch and stretch.cold_caches:
            variables |= self._cold_caches(side, seed)
        for _ in range(_FORK_ATTEMPTS):
            parent = pool.bare(side, number, seed) if fresh else pool.pair(number, place.cpus)[side]
            link = Link(self._cancellation)
            try:
                parent.fork(link, cpus, variables, plain)
                return WorkerProcess(link, parent, side, self._guard, timeout, gpu)
            except BaseException as error:
                link.close()
                if fresh:
                    parent.close()
                if not isinstance(error, Died | WorkerFault):
                    raise
                if not fresh:
                    pool.discard(number, side, parent)
        raise AbtestError(f"{self._launches[side].name} keeps dying when it forks a worker.")

    def _cold_caches(self, side: str, seed: int) -> dict[str, str]:
        """A cache that the user has given a side stays as it is."""
        variables = compile_caches.variables(self._scratch.path / f"{side}-{seed}", cold=True)
        return {name: variables[name] for name in variables.keys() - self._side_variables[side]}

    def pool(self, place: Place, under_valgrind: bool = False) -> ParentPool:
        """GPU lanes have their own, since an import may ask once and for all if there is a GPU."""
        key = place.device, len(place.cpus), under_valgrind
        if key not in self._pools:
            dumps = self._scratch.path if under_valgrind else None
            launches = {s: replace(self._launch_in(place, s), dumps=dumps) for s in self._launches}
            self._pools.setdefault(key, ParentPool(launches, self._cancellation))
        return self._pools[key]

    def _launch_in(self, place: Place, side: str) -> Launch:
        launch, side_variables = self._launches[side], self._side_variables[side]
        with_counts = thread_variables.with_counts(
            launch.variables, side_variables, len(place.cpus)
        )
        added = sorted(with_counts.keys() - launch.variables.keys() - side_variables.keys())
        variables = {
            **with_counts,
            janitor.VARIABLE: str(self._scratch.path / side),
            **compile_caches.variables(self._scratch.path / side),
            **side_variables,
            **_visible_gpu(place),
        }
        # OpenMP reads the cores to bind to when it is loaded: that must be on the lane.
        if thread_variables.binds_a_pool(variables):
            launch = replace(launch, preload=(), tests=None)
        return replace(launch, variables=variables, added=added)


def _visible_gpu(place: Place) -> dict[str, str]:
    return {"CUDA_VISIBLE_DEVICES": place.gpu.uuid if place.gpu else ""}


class LocalLane:
    def __init__(self, executor: LocalExecutor, place: Place) -> None:
        self._executor, self.place = executor, place
        self._watch = GpuWatch(place.gpu) if place.gpu else None
        self._workers: Mapping[str, WorkerProcess] = {}
        self._closing: list[threading.Thread] = []
        self.device = place.device
        self.name = f"cuda:{place.gpu.number}" if place.gpu else f"cpu:{as_list(place.cpus)}"
        self.exclusive = bool(place.gpu and place.gpu.exclusive)

    def bind_thread(self) -> None:
        # The thread works only while its workers wait, so here it disturbs no measurement.
        pin(0, self.place.cpus)

    def start_parent(self, parent: int) -> None:
        self._executor.pool(self.place).pair(parent, self.place.cpus)

    def fork(
        self, parent: int, sides: Sequence[str], stretch: Stretch | None = None
    ) -> dict[str, Worker]:
        executor, place, seed = self._executor, self.place, new_seed()
        cpus = [*place.cpus, *executor.spare_cpus] if place.gpu else place.cpus
        if len(sides) == 1:  # It needs the GPU to itself.
            self.await_dismissed()
        if len(executor.spare_cpus) >= _SPARE_TO_START_AHEAD and not stretch:
            executor.start_parents(place, [parent + 1, parent + 2], executor.spare_cpus)
        workers: dict[str, WorkerProcess] = {}
        try:
            for side in sides:
                workers[side] = executor.fork(
                    place, parent, side, cpus, executor.settings.timeout, stretch, seed
                )
                if place.gpu:
                    workers[side].begin_cuda()
            if place.gpu:
                for worker in workers.values():
                    worker.await_cuda(place.cpus, START_TIMEOUT_S)
        except BaseException:
            for worker in workers.values():
                worker.close()
            raise
        self._workers = workers
        self.await_dismissed()
        return dict(workers)

    def dismiss(self, wait: bool) -> None:
        workers = self._workers.values()
        # Dropping a CUDA context takes a fifth of a second, and making the next one twice that.
        self._closing = [threading.Thread(target=worker.close) for worker in workers]
        for thread in self._closing:
            thread.start()
        if wait or not self.place.gpu:
            self.await_dismissed()

    def await_dismissed(self) -> None:
        while self._closing:
            self._closing.pop().join()

    def at_once(self, sides: Sequence[str], action: Callable[[str], None]) -> None:
        spare, workers = self._executor.spare_cpus, [self._workers[side] for side in sides]
        # On a CPU lane, data must be made where it is used. A GPU's setup is mostly the driver's.
        if not (self.place.gpu and spare and len(sides) > 1):
            for side in sides:
                action(side)
            return
        for worker in workers:
            worker.move_to(spare)
        try:
            with ThreadPoolExecutor(len(sides)) as threads:
                list(threads.map(action, sides))
        finally:
            for worker in workers:
                worker.move_to(self.place.cpus)

    def alternate(self, loops: Mapping[str, int], count: int) -> dict[str, list[Block]]:
        workers = {side: self._workers[side] for side in loops}
        if any(worker.frozen for worker in workers.values()):
            return {side: [] for side in loops}
        leader, follower = loops
        for side, baton in zip((follower, leader), socket.socketpair(), strict=True):
            with baton:
                workers[side].begin_turns(baton.fileno(), loops[side], count, side == leader)
        return {side: worker.await_turns() for side, worker in workers.items()}

    def slice(self, sides: Sequence[str], loops: int, patience_s: float) -> dict[str, Block]:
        workers = {side: self._workers[side] for side in sides}
        if any(worker.frozen for worker in workers.values()):
            return {}
        patience_s = min(patience_s, len(sides) * self._executor.settings.timeout)
        return time_in_slices(workers, loops, patience_s)

    def start_watch(self) -> None:
        if self._watch:
            self._watch.start()

    def disturbance(self) -> Disturbance | None:
        return self._watch.disturbance(len(self._workers)) if self._watch else None

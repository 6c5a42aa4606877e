"""The actor on each node: a local bench whose lanes take their batches from the coordinator."""

import random
import tempfile
import time
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.bench.cluster.folders import folder_mark, with_folders
from abtest.bench.cluster.shipping import Recipe, built_from, installation_mark
from abtest.bench.hardware import find_hardware
from abtest.bench.interface import Profiling
from abtest.bench.local import LocalBench
from abtest.bench.setup import Setup
from abtest.engine.rotation import Parents
from abtest.engine.schedule import Batch
from abtest.engine.session import Event, Session
from abtest.environments.environment import Environment
from abtest.lanes import cgroup
from abtest.lanes.local import LocalLane
from abtest.model.case import Case
from abtest.model.profiles import Profile
from abtest.model.results import Difference
from abtest.system.listener import Listener
from abtest.system.privacy import shown_variables


class Node:
    """Called from several threads, but for any one lane, from one at a time."""

    def __init__(self) -> None:
        self._held = ExitStack()
        self._batches: dict[int, Generator[Event, None, None]] = {}
        self._profile: Profiling | None = None
        self._profiling = ExitStack()

    def lacks(self, environments: Mapping[str, Environment], marks: Mapping[str, str]) -> list[str]:
        return [
            side for side in environments if installation_mark(environments[side]) != marks[side]
        ]

    def lacks_folders(self, marks: Mapping[Path, str]) -> dict[Path, bool]:
        """Those that it does not share, and whether it has a folder of its own at that path."""
        return {path: path.is_dir() for path, mark in marks.items() if folder_mark(path) != mark}

    def start(
        self,
        setup: Setup,
        cores: int,
        gpus: int,
        parent: int,
        recipes: Mapping[str, Recipe],
        archives: Mapping[Path, bytes],
    ) -> dict[str, Any]:
        """Each side's description, with a stamp that does not depend on where it lies."""
        shown = {side: shown_variables(given) for side, given in setup.sides.variables.items()}
        place = Path(self._held.enter_context(tempfile.TemporaryDirectory(prefix="abtest-")))
        setup = with_folders(setup, archives, place)
        sides = setup.sides
        built = {side: built_from(recipes[side], sides.environments[side]) for side in recipes}
        folder = sides.working_folder if sides.working_folder.is_dir() else Path.cwd()
        sides = replace(sides, environments={**sides.environments, **built}, working_folder=folder)
        hardware = find_hardware(replace(setup.placement, device=(), num_gpus=gpus))
        self._hardware = hardware = replace(hardware, quota=min(cores, cgroup.cpu_quota()))
        cases = self._runnable(setup.cases)
        if not cases:  # Any case will do for describing the sides.
            cases = [replace(case, device="cpu", threads=1) for case in setup.cases]
        here = replace(setup, sides=sides, hardware=hardware, cases=cases)
        self._bench = self._held.enter_context(LocalBench(here, Listener()))
        self._bench.start(parent)
        return {
            side: {
                **fingerprint.description,
                "variables": shown[side],
                "code": fingerprint.imported_code(),
            }
            for side, fingerprint in self._bench.fingerprints.items()
        }

    def _runnable(self, cases: Sequence[Case]) -> list[Case]:
        hardware = self._hardware
        most = min(len(hardware.cores), hardware.quota)
        return [c for c in cases if (hardware.gpus if c.device == "cuda" else c.threads <= most)]

    def differences(self) -> tuple[list[Difference], list[str]]:
        return self._bench.differences()

    def open_lanes(self, cases: Sequence[Case]) -> tuple[list[tuple[str, str]], Parents, int]:
        """Each lane's name and device; the running parents; and the memory that lanes may use."""
        executor = self._bench.executor
        if not (runnable := self._runnable(cases)):
            return [], Parents(), executor.memory_bytes
        parents = self._bench.open_lanes(runnable)
        return [(lane.name, lane.device) for lane in executor.lanes], parents, executor.memory_bytes

    def start_parent(self, lane: int, parent: int) -> None:
        self._bound(lane).start_parent(parent)

    def begin(self, lane: int, batch: Batch, failed_before: Collection[str]) -> None:
        session = Session(self._bound(lane), time.monotonic, random.Random())
        self._batches[lane] = session.run(batch, failed_before.__contains__)

    def next_event(self, lane: int) -> Event | None:
        """The lane works only within this call, so no message competes with a timing."""
        self._bound(lane)
        return next(self._batches[lane], None)

    def end(self, lane: int) -> None:
        if batch := self._batches.pop(lane, None):
            batch.close()

    def _bound(self, number: int) -> LocalLane:
        (lane := self._bench.executor.lanes[number]).bind_thread()
        return lane

    def retire(self, device: str, parent: int) -> None:
        if any(lane.device == device for lane in self._bench.executor.lanes):
            self._bench.executor.retire(device, parent)

    def cancel(self) -> None:
        self._bench.executor.cancel()

    def change_parents(self) -> None:
        self._bench.change_parents()

    def check(self) -> list[str]:
        self._bench.check()
        return self._bench.warnings

    def profile(self, case: Case, times_s: Sequence[float], samples: bool) -> Profile:
        if not self._runnable([case]):
            return Profile(case.id)
        self._profile = self._profile or self._profiling.enter_context(self._bench.profiler())
        return self._profile(case, times_s, samples)

    def end_profiling(self) -> None:
        self._profile = None
        self._profiling.close()

    def close(self) -> None:
        self._held.close()

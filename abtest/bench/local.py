"""The bench on this machine's own cores and GPUs."""

import importlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from abtest.bench.interface import Bench, Profiling, phases
from abtest.bench.processes import executor_for
from abtest.bench.profiling.profiler import Profiler
from abtest.bench.setup import Setup
from abtest.bench.sharing import Sharing
from abtest.engine.rotation import Parents
from abtest.environments import managed
from abtest.environments.fingerprint import Fingerprint, compare_sides
from abtest.errors import AbtestError, Stopped
from abtest.lanes import cpus, thread_variables
from abtest.lanes.interface import WorkerFault
from abtest.lanes.local import LocalExecutor
from abtest.lanes.parents import START_TIMEOUT_S
from abtest.lanes.placement import Place, Placement
from abtest.lanes.worker_process import WorkerProcess
from abtest.model.case import Case
from abtest.model.records import NEW, REF, SIDES, Stretch
from abtest.model.results import Difference
from abtest.report.wording import worded
from abtest.stats.constants import PARENTS
from abtest.system.listener import Listener
from abtest.workloads.foreign import pytest_files
from abtest.workloads.side_code import code_differences
from abtest.workloads.workload import leading_imports, top_level_imports


class LocalBench(Bench):
    executor: LocalExecutor

    def __init__(self, setup: Setup, listener: Listener) -> None:
        super().__init__(setup, listener)
        self.fingerprints: dict[str, Fingerprint] = {}
        self._parents, self._sharing = Parents(), Sharing(self.warn)
        # Each side's own: a module that the other imports might patch what this one calls.
        preload = {
            side: _modules(setup.cases, side, leading_imports)
            if cpus.CAN_FORK_AFTER_IMPORTS
            else []
            for side in SIDES
        }
        tests = pytest_files(setup.cases) if cpus.CAN_FORK_AFTER_IMPORTS else None
        with ExitStack() as stack:
            stack.callback(self._sharing.release)
            for environment in setup.sides.environments.values():
                stack.enter_context(managed.in_use(environment.prefix))
            self.executor = stack.enter_context(
                executor_for(setup.sides, setup.method, setup.placement.max_memory, preload, tests)
            )
            self._held = stack.pop_all()

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def start(self, parent: int = 0) -> None:
        self.listener.status("Starting both sides")
        for caveat in cpus.system_caveats():
            self.warn(caveat)
        setup, began = self.setup, time.monotonic()
        placement = self._sharing.place(setup.hardware, phases(setup.cases)[0])
        places = _first_places(placement)
        # Until the lanes begin, every core is free for as many parents as fit.
        cores = sorted({*placement.spare_cpus, *(c for p in placement.places for c in p.cpus)})
        at_once = min(PARENTS, max(1, len(cores) // (2 * len(places))))
        for place in places:
            self.executor.start_parents(place, range(parent, parent + at_once), cores)
        importlib.import_module("scipy.special")  # Now, not in a lane that should be timing.
        for side, environment in setup.sides.environments.items():
            request = {"modules": _imported(setup.cases, side), "cuda": places[0].gpu is not None}
            try:
                seen = self.executor.ask(
                    places[0], parent, side, START_TIMEOUT_S, "describe", **request
                )
            except WorkerFault as fault:
                raise AbtestError(f"Cannot inspect {environment.name}: {fault}") from fault
            self.fingerprints[side] = Fingerprint(environment, seen, setup.sides.variables[side])
            self.descriptions[side] = self.fingerprints[side].description
        import_s = self.executor.import_s(places[0], parent)
        self._parents = Parents(parent, time.monotonic() - began, import_s)

    def differences(self) -> tuple[list[Difference], list[str]]:
        sides, cases = self.setup.sides, self.setup.cases
        found, too_alike = compare_sides(
            self.fingerprints[REF], self.fingerprints[NEW], sides.paths
        )
        if not (in_code := list(code_differences(cases))):
            return found, too_alike
        same_python = sides.environments[REF].python == sides.environments[NEW].python
        same_environment = same_python and sides.variables[REF] == sides.variables[NEW]
        # In one environment, all that was found is that each side imports other modules.
        if found and not same_environment:
            return [*in_code, *found], too_alike
        alike = ", ".join(dict.fromkeys(case.workload for case in cases if not case.side_code))
        warning = (
            f"Both sides run the same code and build in {alike}, so any change there is noise."
        )
        return in_code, [warning] if alike else []

    def open_lanes(self, cases: Sequence[Case]) -> Parents:
        self.placement = placement = self._sharing.place(self.setup.hardware, cases)
        self.executor.open_lanes(placement)
        if place := placement.first("cpu"):
            self._warn_of_thread_counts(len(place.cpus))
        places = _first_places(placement)
        first = max([self._parents.first, *(self.executor.pool(p).first_number for p in places)])
        for place in places if placement.spare_cpus else ():
            # The one that a lane needs next comes last: rather than wait, the lane starts it.
            numbers = [*range(first + 2, first + PARENTS), first + 1]
            self.executor.start_parents(place, numbers, placement.spare_cpus)
        return replace(self._parents, first=first)

    def _warn_of_thread_counts(self, cores: int) -> None:
        for side in SIDES:
            inherited = self.executor.inherited_variables(side)
            given = self.setup.sides.variables[side]
            for warning in thread_variables.clashes(inherited, given, cores):
                self.warn(warning)

    def check(self) -> None:
        self._sharing.look()
        for side in SIDES:
            if path := self.fingerprints[side].changed():
                raise Stopped(worded("side_changed", side=side, path=str(path)))

    def change_parents(self) -> None:
        self._parents = replace(self._parents, first=self.executor.retire_all())

    @contextmanager
    def profiler(self) -> Iterator[Profiling]:
        with Profiler(self._workers_for) as profiler:
            yield profiler.profile

    def forker(self, cases: Sequence[Case]) -> Callable[[str, Sequence[int]], WorkerProcess]:
        """Makes a side's worker on the given cores, for work that is not timed by a lane."""
        parent, place = self.open_lanes(cases).first, self.placement.places[0]
        timeout = self.setup.method.timeout
        return lambda side, cores: self.executor.fork(place, parent, side, cores, timeout)

    @contextmanager
    def _workers_for(self, case: Case) -> Iterator[dict[str, WorkerProcess]]:
        parent, place = self.open_lanes([case]).first, self.placement.places[0]
        timeout = self.setup.method.timeout
        # They take no shortcuts, so that page faults and collections show in the profile.
        plain = Stretch(0.0, fresh=False, unbroken=True, unshare=False)
        with ExitStack() as stack:
            workers = {}
            for side in SIDES:
                worker = self.executor.fork(place, parent, side, place.cpus, timeout, plain)
                workers[side] = stack.enter_context(closing(worker))
            yield workers


def _first_places(placement: Placement) -> list[Place]:
    return [place for device in ("cuda", "cpu") if (place := placement.first(device))]


def _as_run_on(side: str, cases: Sequence[Case]) -> Iterator[Case]:
    return (case.on(side) if case.side_code else case for case in cases)


def _imported(cases: Sequence[Case], side: str) -> list[str]:
    """By the setups and the statements."""
    statements = dict.fromkeys(case.source for case in _as_run_on(side, cases))
    names = [name for statement in statements for name in top_level_imports(statement)]
    return list(dict.fromkeys([*_modules(cases, side, top_level_imports), *names]))


def _modules(cases: Sequence[Case], side: str, find: Callable[[str], Iterable[str]]) -> list[str]:
    sources = dict.fromkeys((case.requires, case.setup) for case in _as_run_on(side, cases))
    return list(dict.fromkeys(m for requires, setup in sources for m in (*requires, *find(setup))))

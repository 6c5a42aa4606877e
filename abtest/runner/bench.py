"""Both sides, started on this machine, and ready to measure any cases any number of times."""

import importlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from abtest.case import Case
from abtest.engine.evidence import Evidence, alpha_per_case
from abtest.engine.job import Method
from abtest.engine.measure import Budget, Measurement
from abtest.engine.rotation import Parents
from abtest.environments.fingerprint import Fingerprint
from abtest.errors import AbtestError
from abtest.lanes.interface import WorkerFault
from abtest.lanes.parents import START_TIMEOUT_S
from abtest.lanes.placement import Placement
from abtest.lanes.worker_process import WorkerProcess
from abtest.listener import Listener, Progress
from abtest.records import SIDES, Record
from abtest.results import Rules
from abtest.runner.job import Job
from abtest.runner.sides import executor_for
from abtest.stats.stopping import PARENTS
from abtest.workloads.workload import leading_imports, top_level_imports

_CHECK_SIDES_EVERY_S = 2.0


class SideChanged(AbtestError):
    pass


class Bench:
    """Use as a context manager, and call `start` first."""

    def __init__(self, job: Job, listener: Listener) -> None:
        self.job, self._listener = job, listener
        self.fingerprints: dict[str, Fingerprint] = {}
        self.lane_s = 0.0
        self.executor = executor_for(job.sides, _modules(job.cases, leading_imports))
        self._parents = Parents()
        self._next_check = 0.0

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *exception: object) -> None:
        self.executor.__exit__(*exception)

    def start(self, parent: int = 0) -> None:
        self._listener.status("Starting both sides")
        job, began = self.job, time.monotonic()
        placement, cores = job.hardware.place(_phases(job.cases)[0]), job.hardware.cores
        places = [place for device in ("cuda", "cpu") if (place := placement.first(device))]
        # Until the lanes begin, every core is free for as many parents as fit.
        at_once = min(PARENTS, max(1, len(cores) // (2 * len(places))))
        for place in places:
            self.executor.start_parents(place, range(parent, parent + at_once), cores)
        importlib.import_module("scipy.special")  # Now, not in a lane that should be timing.
        statements = dict.fromkeys(case.source for case in job.cases)
        names = [m for statement in statements for m in top_level_imports(statement)]
        modules = list(dict.fromkeys([*_modules(job.cases, top_level_imports), *names]))
        for side, environment in job.sides.environments.items():
            request = {"modules": modules, "cuda": places[0].gpu is not None}
            try:
                seen = self.executor.ask(
                    places[0], parent, side, START_TIMEOUT_S, "describe", **request
                )
            except WorkerFault as fault:
                raise AbtestError(f"Cannot inspect {environment.name}: {fault}") from fault
            self.fingerprints[side] = Fingerprint(environment, seen, job.sides.variables(side))
        self._parents = Parents(parent, time.monotonic() - began)
        self._next_check = time.monotonic() + _CHECK_SIDES_EVERY_S

    def measure(
        self,
        evidence: Mapping[str, Evidence],
        rules: Rules,
        budget: Budget,
        save: Callable[[Record], None] = lambda record: None,
        method: Method | None = None,
    ) -> None:
        """Adds to `evidence`. The options' own choices are added to `method`."""
        options, cases = self.job.options, [each.case for each in evidence.values()]
        method = method or Method()
        method = replace(
            method,
            warmup=options.warmup,
            loops=options.iter,
            isolate=options.isolate,
            memory="memory" in options.columns,
        )
        alpha, began, done = alpha_per_case(rules, cases), time.monotonic(), 0
        for phase in _phases(cases):
            own = {case.id: evidence[case.id] for case in phase}
            left_s = budget.seconds - (time.monotonic() - began)
            share = replace(budget, seconds=left_s * len(phase) / (len(cases) - done))
            own_rules = replace(rules, alpha=alpha * max(1, sum(not c.planted for c in phase)))
            parents = self._open_lanes(self.job.hardware.place(phase))
            measurement = Measurement(
                own, own_rules, self.executor, share, save, None, method, parents
            )

            def on_tick(progress: Progress, done: int = done) -> None:
                later = (len(cases) - done) / progress.cases - 1
                elapsed_s = time.monotonic() - began
                left_s = progress.left_s + later * (progress.elapsed_s + progress.left_s)
                settled = done + progress.settled
                whole = Progress(len(cases), settled, progress.replicates, elapsed_s, left_s)
                self._tick(whole, shown=method.contest or not method.replicates)

            try:
                measurement.run(on_tick)
            finally:
                self.lane_s += 0 if method.replicates else measurement.lane_s
            done += len(phase)
        self._check_sides()

    def change_parents(self) -> None:
        """Fork from other interpreters from now on."""
        self._parents = replace(self._parents, first=self.executor.retire_all())

    @contextmanager
    def workers_for(self, case: Case) -> Iterator[dict[str, WorkerProcess]]:
        placement = self.job.hardware.place([case])
        fork, cpus = self.forker(placement), placement.places[0].cpus
        with ExitStack() as stack:
            yield {side: stack.enter_context(closing(fork(side, cpus))) for side in SIDES}

    def forker(self, placement: Placement) -> Callable[[str, Sequence[int]], WorkerProcess]:
        """Makes a side's worker on the given cores, for work that is not timed by a lane."""
        parent, place = self._open_lanes(placement).first, placement.places[0]
        timeout = self.job.options.timeout
        return lambda side, cpus: self.executor.fork(place, parent, side, cpus, timeout)

    def _open_lanes(self, placement: Placement) -> Parents:
        self.executor.open_lanes(placement)
        places = [place for device in ("cuda", "cpu") if (place := placement.first(device))]
        first = max([self._parents.first, *(self.executor.pool(p).first_number for p in places)])
        for place in places if placement.spare_cpus else ():
            # The one that a lane needs next comes last: rather than wait, the lane starts it.
            numbers = [*range(first + 2, first + PARENTS), first + 1]
            self.executor.start_parents(place, numbers, placement.spare_cpus)
        return replace(self._parents, first=first)

    def _tick(self, progress: Progress, shown: bool) -> None:
        if shown:
            self._listener.progress(progress)
        if (now := time.monotonic()) > self._next_check:
            self._check_sides()
            # Thousands of files take a while, and that time is a lane's.
            self._next_check = now + max(_CHECK_SIDES_EVERY_S, 200 * (time.monotonic() - now))

    def _check_sides(self) -> None:
        for side in SIDES:
            if path := self.fingerprints[side].changed():
                raise SideChanged(
                    f"the {side} side changed during the run ({path}), so its numbers cannot be "
                    "trusted. `abtest env snapshot` freezes an environment."
                )


def _phases(cases: Sequence[Case]) -> list[list[Case]]:
    """Lanes are cut to one thread count at a time. GPU cases go with the first."""
    counts = sorted({case.threads for case in cases if case.device == "cpu"}) or [1]
    return [
        [c for c in cases if (c.threads if c.device == "cpu" else counts[0]) == count]
        for count in counts
    ]


def _modules(cases: Sequence[Case], find: Callable[[str], Iterable[str]]) -> list[str]:
    sources = dict.fromkeys((case.requires, case.setup) for case in cases)
    return list(dict.fromkeys(m for requires, setup in sources for m in (*requires, *find(setup))))

"""Start the sides' processes on this machine."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from abtest.bench.hardware import find_hardware
from abtest.bench.setup import Sides
from abtest.environments.activation import activated_variables
from abtest.errors import AbtestError
from abtest.lanes import cpus
from abtest.lanes.interface import WorkerFault
from abtest.lanes.local import LocalExecutor, WorkerSettings
from abtest.lanes.parents import START_TIMEOUT_S, Launch
from abtest.lanes.placement import Place
from abtest.model.case import PytestFiles
from abtest.model.records import SIDES
from abtest.options.groups import MethodOptions, PlacementOptions
from abtest.workloads.foreign import ForeignSuite, Found


def executor_for(
    sides: Sides,
    method: MethodOptions,
    max_memory: int | None,
    preload: Mapping[str, Sequence[str]],
    tests: PytestFiles | None = None,
) -> LocalExecutor:
    """`preload` has the modules that a side's parents import, and `tests` what they collect."""
    paths, folder = sides.paths, sides.working_folder
    launches = {
        side: Launch(
            env.name,
            env.python,
            activated_variables(env),
            paths,
            preload.get(side, ()),
            folder,
            tests=tests,
            moved=sides.moved,
            given=list(sides.variables.values()),
        )
        for side, env in sides.environments.items()
    }
    settings = WorkerSettings(method.timeout, method.cache == "cold", method.cudagraph)
    return LocalExecutor(launches, sides.variables, settings, max_memory or cpus.usable_memory())


def discover(
    suites: Sequence[ForeignSuite], sides: Sides, placement: PlacementOptions, method: MethodOptions
) -> dict[ForeignSuite, list[Found]]:
    """What each side finds in each suite. A side that cannot look will fail the cases."""
    hardware = find_hardware(replace(placement, device=()))  # This machine's, even with Ray.
    gpu = hardware.gpus[0] if hardware.gpus and placement.device == ("cuda",) else None
    timeout = max(method.timeout, 5 * START_TIMEOUT_S)
    found = {}
    # In this order, an interruption cancels the requests before it waits for their threads.
    with (
        ThreadPoolExecutor(len(SIDES)) as threads,
        executor_for(sides, method, placement.max_memory, {}) as executor,
    ):
        places = [Place((hardware.cores[-n % len(hardware.cores)],), gpu) for n in (1, 2)]
        executor.pool(places[0])
        for suite in suites:
            about = suite.request
            asked = [
                threads.submit(executor.ask, place, 0, side, timeout, "discover", **about)
                for place, side in zip(places, SIDES, strict=True)
            ]
            answered = [
                answer for answer in asked if not isinstance(answer.exception(), WorkerFault)
            ]
            if not answered:
                raise AbtestError(f"Neither side can read {suite.root}: {asked[0].exception()}")
            found[suite] = [answer.result()["benchmarks"] for answer in answered]
    return found

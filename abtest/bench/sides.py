"""The two environments of a run, and how their processes are started."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from abtest.bench.hardware import find_hardware
from abtest.environments.activation import activated_variables
from abtest.environments.environment import Environment
from abtest.errors import AbtestError
from abtest.lanes import cpus
from abtest.lanes.interface import WorkerFault
from abtest.lanes.local import LocalExecutor, WorkerSettings
from abtest.lanes.parents import START_TIMEOUT_S, Launch
from abtest.lanes.placement import Place
from abtest.model.records import NEW, SIDES
from abtest.options import Options
from abtest.workloads.foreign import ForeignSuite, Found


@dataclass(frozen=True)
class Sides:
    environments: Mapping[str, Environment]
    options: Options
    paths: Sequence[Path]
    working_folder: Path

    def variables(self, side: str) -> Mapping[str, str]:
        own = side == NEW and not self.options.test_variance
        return self.options.new_var if own else self.options.ref_var


def executor_for(sides: Sides, preload: Sequence[str]) -> LocalExecutor:
    options, paths, folder = sides.options, sides.paths, sides.working_folder
    launches = {
        side: Launch(env.name, env.python, activated_variables(env), paths, preload, folder)
        for side, env in sides.environments.items()
    }
    settings = WorkerSettings(options.timeout, options.cache == "cold", options.cudagraph)
    variables = {side: sides.variables(side) for side in SIDES}
    return LocalExecutor(launches, variables, settings, options.max_memory or cpus.usable_memory())


def discover(suites: Sequence[ForeignSuite], sides: Sides) -> dict[ForeignSuite, list[Found]]:
    """What each side finds in each suite. A side that cannot look will fail the cases."""
    hardware = find_hardware(replace(sides.options, device=()))  # This machine's, even with Ray.
    gpu = hardware.gpus[0] if hardware.gpus and sides.options.device == ("cuda",) else None
    timeout = max(sides.options.timeout, 5 * START_TIMEOUT_S)
    found = {}
    # In this order, an interruption cancels the requests before it waits for their threads.
    with ThreadPoolExecutor(len(SIDES)) as threads, executor_for(sides, ()) as executor:
        places = [Place((hardware.cores[-n % len(hardware.cores)],), gpu) for n in (1, 2)]
        executor.pool(places[0])
        for suite in suites:
            about = {"kind": suite.kind, "root": str(suite.root), "only": suite.only}
            asked = [
                threads.submit(executor.ask, place, 0, side, timeout, "discover", **about)
                for place, side in zip(places, SIDES, strict=True)
            ]
            answered = [each for each in asked if not isinstance(each.exception(), WorkerFault)]
            if not answered:
                raise AbtestError(f"Neither side can read {suite.root}: {asked[0].exception()}")
            found[suite] = [each.result()["benchmarks"] for each in answered]
    return found

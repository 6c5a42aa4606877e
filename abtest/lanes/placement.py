"""Share out cores and GPUs among lanes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abtest.errors import AbtestError
from abtest.lanes.gpus import Gpu


@dataclass(frozen=True)
class Place:
    cpus: tuple[int, ...]
    gpu: Gpu | None = None

    @property
    def device(self) -> str:
        return "cuda" if self.gpu else "cpu"


@dataclass(frozen=True)
class Placement:
    places: Sequence[Place]
    spare_cpus: Sequence[int]
    shortfalls: Sequence[str]

    def first(self, device: str) -> Place | None:
        return next((place for place in self.places if place.device == device), None)


def place_lanes(
    cores: Sequence[int], quota: float, gpus: Sequence[Gpu], threads: int, cases: Mapping[str, int]
) -> Placement:
    """A core for each GPU, near it if possible, then CPU lanes. No more lanes than cases."""
    usable = max(1, int(min(len(cores), quota)))
    cpu_cases = cases.get("cpu", 0)
    if cpu_cases and threads > usable:
        raise AbtestError(
            f"--threads {threads} needs as many physical cores; {usable} can be used."
        )
    wanted = list(gpus[: cases.get("cuda", 0)])
    kept_for_cpu_cases = threads if cpu_cases else 0
    driven = wanted[: max(1, usable - kept_for_cpu_cases)]
    shortfalls = []
    if len(driven) < len(wanted):
        shortfalls.append(f"There are cores to drive only {len(driven)} of {len(wanted)} GPUs.")
    free, places = list(cores), []
    for gpu in driven:
        # From the top: the lowest cores serve most interrupts.
        core = next((cpu for cpu in reversed(free) if cpu in gpu.near_cpus), free[-1])
        free.remove(core)
        places.append(Place((core,), gpu))
    del free[: len(cores) - usable]
    for _ in range(min(cpu_cases, len(free) // threads)):
        places.append(Place(tuple(free[-threads:])))
        del free[-threads:]
    if cpu_cases and len(places) == len(driven):
        shortfalls.append("The GPU lane left no cores for the CPU cases.")
    return Placement(places, free if len(free) >= threads else (), shortfalls)

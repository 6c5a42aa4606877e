"""Keep a run's lanes off those of other runs, and say so when that cannot be done."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from abtest.bench.hardware import Hardware
from abtest.lanes import cpus
from abtest.lanes.claims import Claims, core_name, gpu_name
from abtest.lanes.placement import Place, Placement
from abtest.model.case import Case


class Sharing:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._claims, self._warn = Claims(), warn
        self._places: Sequence[Place] = ()

    def place(self, hardware: Hardware, cases: Sequence[Case]) -> Placement:
        """On what is free, if that is enough for one lane of each kind."""
        claims, usual = self._claims, hardware.place(cases)
        least = {place.device: len(place.cpus) for place in usual.places}
        if not claims.usable:
            self._warn(
                "Other runs cannot be seen, and may share cores. "
                "Set $ABTEST_CLAIMS to a folder that all can write to."
            )
        with claims.alone():
            self._look()
            claims.release()
            cores = [core for core in hardware.cores if claims.is_free(core_name(core))]
            gpus = [gpu for gpu in hardware.gpus if claims.is_free(gpu_name(gpu))]
            cores = cores if len(cores) >= sum(least.values()) else list(hardware.cores)
            placement = replace(hardware, cores=cores, gpus=gpus or hardware.gpus).place(cases)
            self._places = placement.places
            claims.hold(
                [*map(core_name, self._cores), *(gpu_name(p.gpu) for p in self._places if p.gpu)]
            )
            self._look()
        if len(placement.places) < len(usual.places):
            self._warn(
                "Some cores or GPUs were left to another abtest, so this run had fewer lanes."
            )
        return placement

    def look(self) -> None:
        with self._claims.alone():
            self._look()

    def release(self) -> None:
        self._claims.release()

    @property
    def _cores(self) -> list[int]:
        return sorted(core for place in self._places for core in place.cpus) if cpus.CAN_PIN else []

    def _look(self) -> None:
        is_shared = self._claims.is_shared
        shared = [
            f"GPU {p.gpu.number}" for p in self._places if p.gpu and is_shared(gpu_name(p.gpu))
        ]
        if cores := [core for core in self._cores if is_shared(core_name(core))]:
            noun = "core" if len(cores) == 1 else "cores"
            shared.append(f"{noun} {cpus.as_list(cores)}")
        if shared:
            self._warn(
                f"Another abtest was timing on {' and '.join(shared)} too, so the timings are "
                "noisier. Give each run its own --cpus and --gpus."
            )

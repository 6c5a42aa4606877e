"""The part of this machine that a run may use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from abtest.errors import AbtestError
from abtest.lanes import cgroup, cpus, gpus, valgrind
from abtest.lanes.claims import Claims, gpu_name
from abtest.lanes.placement import Placement, place_lanes
from abtest.model.case import Case
from abtest.options.groups import PlacementOptions


@dataclass(frozen=True)
class Hardware:
    cores: Sequence[int]
    gpus: Sequence[gpus.Gpu]
    devices: tuple[str, ...]
    shortfalls: Sequence[str]
    quota: float = field(default_factory=cgroup.cpu_quota)
    """How many of the cores may be busy at once."""

    def place(self, cases: Sequence[Case]) -> Placement:
        threads = max((case.threads for case in cases), default=1)
        counts = Counter(case.device for case in cases)
        return place_lanes(self.cores, self.quota, self.gpus, threads, counts)

    def require_valgrind(self) -> None:
        valgrind.require()

    def describe(self) -> dict[str, Any]:
        return {
            "cpu": cpus.cpu_model(),
            "cpu_design": cpus.cpu_design(),
            "cores": cpus.as_list(self.cores),
            "gpus": [gpu.model for gpu in self.gpus],
            "system": cpus.system_name(),
        }


def machine_name(described: Mapping[str, Any]) -> str:
    """Equal for like machines, whatever their number of cores or their kernel."""
    cpu = cpus.cpu_name(described["cpu"], described.get("cpu_design", ""))
    return " with ".join([cpu, *dict.fromkeys(described["gpus"])])


def find_hardware(asked: PlacementOptions) -> Hardware:
    cores = cpus.physical_cores(asked.cpus, cpus.allowed_cpus())
    wanted = asked.device or ("cpu", "cuda")
    if ("cuda" not in wanted and asked.asks_for_gpus) or (
        asked.num_gpus == 0 and "cuda" in asked.device
    ):
        raise AbtestError(f"--device {','.join(wanted)} contradicts --num-gpus or --gpus.")
    if "cuda" not in wanted or asked.num_gpus == 0:
        return Hardware(cores, (), ("cpu",), ())
    visible = gpus.visible_gpus()
    if asked.num_gpus and not asked.gpus:
        with (claims := Claims()).alone():
            visible.sort(key=lambda gpu: not claims.is_free(gpu_name(gpu)))
    chosen, shortfalls = gpus.choose(visible, asked.gpus, asked.num_gpus)
    if not chosen and "cpu" not in wanted:
        raise AbtestError(
            "--device cuda: there is no such GPU to be seen. `abtest doctor` may say why."
        )
    if not chosen and "cuda" in asked.device and not shortfalls:
        shortfalls = ["No GPU is visible, so only the CPU cases run."]
    return Hardware(cores, chosen, tuple(d for d in wanted if d == "cpu" or chosen), shortfalls)

"""Look up what `tune` has cached for a shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abtest.commands.tune.candidates import migrated
from abtest.commands.tune.results import Tuning
from abtest.errors import AbtestError, suggestion
from abtest.lanes import cpus, gpus
from abtest.store.cache import Cache


@dataclass(frozen=True)
class Wanted:
    workload: str
    params: Mapping[str, Any]
    hardware: str | None
    """None for this machine's, or "any"."""
    modes: Sequence[str]
    devices: Sequence[str]
    threads: Sequence[int]
    environment_name: str | None


def best_cached(cache_file: Path | None, wanted: Wanted) -> list[dict[str, Any]]:
    """The candidates of the newest tuning that fits, the best first."""
    cache, workload = Cache(cache_file, "tunings", Tuning, migrated), wanted.workload
    entries = cache.entries()
    tunings = [tuning for tuning in entries if tuning.workload == workload]
    if not tunings:
        hint = suggestion(workload, {tuning.workload for tuning in entries})
        raise AbtestError(f"{cache.path} holds no tuning of {workload!r}.{hint}")
    names = tunings[-1].params.keys()
    if odd := names ^ wanted.params.keys():
        raise AbtestError(f"{workload} has the parameters {', '.join(names)}: see {min(odd)!r}.")
    hardware = [wanted.hardware] if wanted.hardware else _hardware_here()
    fitting = [
        tuning
        for tuning in tunings
        if _fits(tuning, wanted) and (tuning.hardware in hardware or wanted.hardware == "any")
    ]
    newest = max(fitting, key=lambda tuning: tuning.measured_at, default=None)
    return [dict(candidate) for candidate in newest.ranked()] if newest else []


def _hardware_here() -> list[str]:
    return [cpus.own_cpu_name(), *(gpu.model for gpu in gpus.visible_gpus())]


def _fits(tuning: Tuning, wanted: Wanted) -> bool:
    return (
        tuning.params == wanted.params
        and tuning.mode in (wanted.modes or ("fwd",))
        and (not wanted.devices or tuning.device in wanted.devices)
        and (not wanted.threads or tuning.threads in wanted.threads)
        and wanted.environment_name in (None, tuning.environment_name)
    )

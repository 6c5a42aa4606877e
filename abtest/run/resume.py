"""The job of a run that is to be continued, from its folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from abtest.bench.hardware import machine_name
from abtest.bench.sides import Sides
from abtest.environments.find import at_path
from abtest.errors import AbtestError
from abtest.model.records import SIDES
from abtest.model.results import RULE_OPTIONS
from abtest.options import EXPORTS, Options, flag_of
from abtest.run.earlier import place_of, with_secrets
from abtest.run.plan import RunPlan, hardware_for, spaces_again
from abtest.store.run_folder import RunFolder
from abtest.system.privacy import HIDDEN

MAY_CHANGE_ON_RESUME = {
    *("resume", "budget", "timeout", "cpus", "gpus", "num_gpus", "max_memory", "gpu_lockdown"),
    "ray",
    *RULE_OPTIONS,
    *(*EXPORTS, "label", "quiet"),
    *("ref_var", "new_var", "columns", "findings"),
}


def resumed_job(given: Options, folder: RunFolder) -> RunPlan:
    manifest = folder.manifest()
    if fixed := sorted(given.given - MAY_CHANGE_ON_RESUME):
        flags = ", ".join(map(flag_of, fixed))
        raise AbtestError(f"A run keeps its environments and cases, so --resume takes no {flags}.")
    if bool(given.ray) != ("nodes" in manifest.machine):
        where = "on one machine: leave out" if given.ray else "on a cluster: give"
        raise AbtestError(f"The run began {where} --ray.")
    stored = dict(manifest.options)
    for name in ("ref_var", "new_var"):
        stored[name] = same_variables(name, stored[name], getattr(given, name))
    changed = {name: getattr(given, name) for name in given.given - {"ref_var", "new_var"}}
    changed["label"] = {**stored.get("label", {}), **given.label}
    options = replace(Options.read(stored), **changed)
    cases = folder.cases()
    devices = tuple(dict.fromkeys(case.device for case in cases))
    hardware = hardware_for(
        replace(options, device=devices, num_gpus=options.num_gpus if "cuda" in devices else None)
    )
    here, there = hardware.describe(), manifest.machine
    if any(here[key] != there.get(key, here[key]) for key in ("cpu", "cpu_design")) or (
        "cuda" in devices and set(here["gpus"]) != set(there["gpus"])
    ):
        began = machine_name(there)
        raise AbtestError(f"The run began on other hardware ({began}), so it cannot continue here.")
    environments = {}
    for side in SIDES:
        about = manifest.environments[side]
        if not os.path.exists(about["executable"]):
            raise AbtestError(
                f"The run's {side} environment is gone: {about['executable']}. "
                f"`abtest report {folder.path}` still shows what was measured."
            )
        environments[side] = at_path(Path(place_of(about)), about["name"])
    began_in = Path(manifest.working_folder)
    working_folder = began_in if began_in.is_dir() else Path.cwd()
    sides = Sides(environments, options, options.path, working_folder)
    return RunPlan(sides, hardware, cases, spaces_again(options, hardware, cases))


def same_variables(
    name: str, stored: Mapping[str, str], given: Mapping[str, str]
) -> dict[str, str]:
    """Secrets are not stored, so they must be given again. Nothing else may change."""
    for variable, value in given.items():
        if stored.get(variable) not in (value, HIDDEN):
            raise AbtestError(f"{flag_of(name)} {variable} cannot change when a run is resumed.")
    return with_secrets(name, stored, given)

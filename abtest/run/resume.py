"""The plan of a run that is to be continued, from its folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.bench.hardware import Hardware, machine_name
from abtest.bench.places import hardware_for
from abtest.environments.environment import Environment
from abtest.environments.find import at_path
from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import SIDES
from abtest.options.flags import flag_of
from abtest.options.groups import PlacementOptions, VerdictOptions
from abtest.options.run import RunOptions
from abtest.run.earlier import place_of, stored_options, with_secrets
from abtest.run.metric_names import check_metric_names
from abtest.run.plan import RunPlan, rules_of, sides_of
from abtest.run.planning import spaces_again
from abtest.store.run_folder import RunFolder
from abtest.system.privacy import HIDDEN

MAY_CHANGE_ON_RESUME = {
    *VerdictOptions.flags(),
    *("cpus", "gpus", "num_gpus", "max_memory", "gpu_lockdown", "ray"),
    *("resume", "budget", "timeout", "label", "columns", "findings", "ref_var", "new_var"),
}


def resumed_plan(given: RunOptions, folder: RunFolder) -> RunPlan:
    manifest = folder.manifest()
    if fixed := sorted(given.given - MAY_CHANGE_ON_RESUME):
        flags = ", ".join(map(flag_of, fixed))
        raise AbtestError(f"A run keeps its environments and cases, so --resume takes no {flags}.")
    if bool(given.placement.ray) != ("nodes" in manifest.machine):
        where = "on one machine: leave out" if given.placement.ray else "on a cluster: give"
        raise AbtestError(f"The run began {where} --ray.")
    changes = given.values(given.given)
    for name in ("ref_var", "new_var"):
        changes[name] = same_variables(name, manifest.options[name], getattr(given.sides, name))
    changes["label"] = {**manifest.options.get("label", {}), **given.control.label}
    options = stored_options(manifest.options).changed(**changes)
    cases = folder.cases()
    check_metric_names(rules_of(options.verdicts), cases, folder.path)
    hardware = _like_hardware(options.placement, cases, manifest.machine)
    environments = {side: _environment(side, manifest.environments[side], folder) for side in SIDES}
    began_in = Path(manifest.working_folder)
    working_folder = began_in if began_in.is_dir() else Path.cwd()
    sides = sides_of(environments, options.sides, options.sides.path, working_folder)
    spaces = spaces_again(options, hardware.devices, cases)
    return RunPlan(options, sides, hardware, cases, spaces)


def _like_hardware(
    placement: PlacementOptions, cases: Sequence[Case], there: Mapping[str, Any]
) -> Hardware:
    devices = tuple(dict.fromkeys(case.device for case in cases))
    num_gpus = placement.num_gpus if "cuda" in devices else None
    hardware = hardware_for(replace(placement, device=devices, num_gpus=num_gpus))
    here = hardware.describe()
    other_cpu = any(here[key] != there.get(key, here[key]) for key in ("cpu", "cpu_design"))
    other_gpus = "cuda" in devices and set(here["gpus"]) != set(there["gpus"])
    if other_cpu or other_gpus:
        began = machine_name(there)
        raise AbtestError(f"The run began on other hardware ({began}), so it cannot continue here.")
    return hardware


def _environment(side: str, about: Mapping[str, Any], folder: RunFolder) -> Environment:
    if not os.path.exists(about["executable"]):
        raise AbtestError(
            f"The run's {side} environment is gone: {about['executable']}. "
            f"`abtest report {folder.path}` still shows what was measured."
        )
    return at_path(Path(place_of(about)), about["name"])


def same_variables(
    name: str, stored: Mapping[str, str], given: Mapping[str, str]
) -> dict[str, str]:
    """Secrets are not stored, so they must be given again. Nothing else may change."""
    for variable, value in given.items():
        if stored.get(variable) not in (value, HIDDEN):
            raise AbtestError(f"{flag_of(name)} {variable} cannot change when a run is resumed.")
    return with_secrets(name, stored, given)

"""Everything that a run needs before its first process starts: from options, or from its folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from abtest.case import Case
from abtest.environments.create import create_environments, describe_plan
from abtest.environments.environment import Environment
from abtest.environments.find import at_path
from abtest.environments.plan import Plan, plan_environments
from abtest.errors import AbtestError
from abtest.lanes.placement import Placement
from abtest.listener import Listener
from abtest.options import Options, flag_of
from abtest.privacy import HIDDEN, shown_variables
from abtest.records import NEW, REF, SIDES
from abtest.results import RULE_OPTIONS
from abtest.runner.hardware import Hardware, asks_for_gpus, find_hardware
from abtest.store.run_folder import RunFolder, check_usable
from abtest.workloads.catalog import catalog
from abtest.workloads.pick import pick_workloads
from abtest.workloads.selection import planted_cases, select_cases, select_workloads
from abtest.workloads.workload import Workload

# What a run remembers, so that it resumes as it began.
_REMEMBERED = (
    *RULE_OPTIONS,
    *("test_variance", "seed", "threads"),
    *("timeout", "cache", "cudagraph", "num_gpus", "max_memory", "gpu_lockdown"),
)
_MAY_CHANGE_ON_RESUME = {
    *("resume", "budget", "timeout", "cpus", "gpus", "num_gpus", "max_memory", "gpu_lockdown"),
    *RULE_OPTIONS,
    *("json", "csv", "quiet"),
    *("ref_var", "new_var"),
}


@dataclass(frozen=True)
class Job:
    options: Options
    hardware: Hardware
    cases: Sequence[Case]
    environments: Mapping[str, Environment]
    paths: Sequence[Path]
    working_folder: Path
    warnings: Sequence[str] = ()
    commits: Mapping[str, str] | None = None

    @cached_property
    def placement(self) -> Placement:
        return self.hardware.place(self.cases, self.options.threads)

    def variables(self, side: str) -> Mapping[str, str]:
        own = side == NEW and not self.options.test_variance
        return self.options.new_var if own else self.options.ref_var

    def remembered(self) -> dict[str, Any]:
        return {
            **{name: getattr(self.options, name) for name in _REMEMBERED},
            "path": [str(path) for path in self.paths],
            "ref_var": shown_variables(self.options.ref_var),
            "new_var": shown_variables(self.options.new_var),
        }


def new_job(options: Options, listener: Listener) -> Job | None:
    """Check all that can be checked, then make the environments. None after a dry run."""
    check_usable(options.out)
    for path in options.path:
        if not path.is_dir():
            raise AbtestError(f"--path: {path} is not a folder.")
    hardware = find_hardware(options)
    own_choice = options.op or options.suite or options.stmt
    select_workloads(options)  # A mistake here should not have to wait for a clone.
    plan = plan_environments(options, bool(hardware.gpus), listener)
    if plan.pull_request and not own_choice:
        options, hardware = _with_picked_ops(options, hardware, plan)
    workloads, left_out = select_workloads(options)
    cases = select_cases(workloads, options, hardware.devices)
    if not cases:
        raise AbtestError(f"None of the workloads runs on {' or '.join(hardware.devices)}.")
    hardware = _noting_idle_devices(hardware, options, cases, workloads)
    hardware.place(cases, options.threads)
    if options.dry_run or plan.sources or plan.notes:
        for line in (*plan.notes, *describe_plan(plan), _describe_cases(cases)):
            listener.say(line)
    if options.dry_run:
        for line in (*hardware.shortfalls, *plan.warnings, *left_out):
            listener.say(line)
        return None
    environments = create_environments(plan, options.build, listener)
    if options.test_variance:
        environments[NEW] = environments[REF]
        cases += planted_cases(cases, options)
    folders = [*(w.folder for w in workloads if w.folder), *(p.absolute() for p in options.path)]
    paths = list(dict.fromkeys(folders))
    warnings = [*plan.warnings, *left_out]
    return Job(options, hardware, cases, environments, paths, Path.cwd(), warnings, plan.commits)


def _with_picked_ops(options: Options, hardware: Hardware, plan: Plan) -> tuple[Options, Hardware]:
    assert plan.pull_request
    pick = pick_workloads(plan.pull_request.title, plan.changed_paths, catalog().values())
    plan.notes += pick.reasons
    if pick.devices == ("cuda",) and not options.device and not hardware.gpus:
        missed = "The PR changes GPU code alone, and no GPU is used."
        hardware = replace(hardware, shortfalls=[*hardware.shortfalls, missed])
    elif (
        pick.devices
        and not options.device
        and not (pick.devices == ("cpu",) and asks_for_gpus(options))
    ):
        hardware = replace(hardware, devices=pick.devices)
    return replace(options, op=pick.ops), hardware


def _noting_idle_devices(
    hardware: Hardware, options: Options, cases: Sequence[Case], workloads: Sequence[Workload]
) -> Hardware:
    """A workload, or a GPU that was asked for, must not go unused in silence."""
    drawn = {case.workload for case in cases}
    shortfalls = list(hardware.shortfalls)
    if not options.device:
        shortfalls += [
            f"{w.name} needs a GPU, and none is used." for w in workloads if w.name not in drawn
        ]
    if hardware.gpus and asks_for_gpus(options) and all(case.device == "cpu" for case in cases):
        shortfalls.append("No workload runs on a GPU: use the variable `device` in its code.")
    return replace(hardware, shortfalls=shortfalls)


def _describe_cases(cases: Sequence[Case]) -> str:
    names = list(dict.fromkeys(case.workload for case in cases))
    listed = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if names[12:] else "")
    devices = " and ".join(dict.fromkeys(case.device for case in cases))
    return f"workloads: {listed} ({len(cases)} case{'s' * (len(cases) != 1)} on {devices})"


def resumed_job(given: Options, folder: RunFolder) -> Job:
    manifest = folder.manifest()
    if fixed := sorted(given.given - _MAY_CHANGE_ON_RESUME):
        flags = ", ".join(map(flag_of, fixed))
        raise AbtestError(f"A run keeps its environments and cases, so --resume takes no {flags}.")
    stored = dict(manifest.options)
    for name in ("ref_var", "new_var"):
        stored[name] = _with_secrets(name, stored[name], getattr(given, name))
    changed = {name: getattr(given, name) for name in given.given - {"ref_var", "new_var"}}
    options = replace(Options.read(stored), **changed)
    cases = folder.cases()
    devices = tuple(dict.fromkeys(case.device for case in cases))
    hardware = find_hardware(
        replace(options, device=devices, num_gpus=options.num_gpus if "cuda" in devices else None)
    )
    here, there = hardware.describe(), manifest.machine
    if here["cpu"] != there["cpu"] or (
        "cuda" in devices and set(here["gpus"]) != set(there["gpus"])
    ):
        began = " with ".join([there["cpu"], *dict.fromkeys(there["gpus"])])
        raise AbtestError(f"The run began on other hardware ({began}), so it cannot continue here.")
    environments = {}
    for side in SIDES:
        about = manifest.environments[side]
        if not os.path.exists(about["executable"]):
            raise AbtestError(f"The run's {side} environment is gone: {about['executable']}.")
        place = about["executable" if about["kind"] == "interpreter" else "prefix"]
        environments[side] = at_path(Path(place), about["name"])
    began_in = Path(manifest.working_folder)
    return Job(
        options,
        hardware,
        cases,
        environments,
        options.path,
        began_in if began_in.is_dir() else Path.cwd(),
    )


def _with_secrets(name: str, stored: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Secrets are not stored, so they must be given again. Nothing else may change."""
    for variable, value in given.items():
        if stored.get(variable) not in (value, HIDDEN):
            raise AbtestError(f"{flag_of(name)} {variable} cannot change when a run is resumed.")
    if hidden := [v for v, value in stored.items() if value == HIDDEN and v not in given]:
        raise AbtestError(
            f"The run did not store the secret {hidden[0]}: give {flag_of(name)} again."
        )
    return {**stored, **given}

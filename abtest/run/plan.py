"""Everything that a run needs before its first process starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from abtest.bench.hardware import Hardware, asks_for_gpus, find_hardware
from abtest.bench.sides import Sides, discover
from abtest.environments.create import create_environments, describe_plan
from abtest.environments.plan import Plan, plan_environments
from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.model.results import RULE_OPTIONS
from abtest.options import MODEL_TIMEOUT_S, Options, as_stored
from abtest.run.earlier import (
    names_workloads,
    pick_cases,
    stored_cases,
    with_run_defaults,
)
from abtest.run.preview import describe_cases, list_cases
from abtest.store.run_folder import RunFolder, check_usable
from abtest.system.listener import Listener
from abtest.workloads.catalog import catalog
from abtest.workloads.foreign import ForeignSuite, Found
from abtest.workloads.pick import pick_workloads
from abtest.workloads.selection import (
    DRAWING_OPTIONS,
    SELECTION_OPTIONS,
    WORKLOAD_OPTIONS,
    Selection,
    planted_cases,
    select,
    select_cases,
    spaces_of,
)
from abtest.workloads.space import Space, finished

# What a run remembers, so that it resumes as it began.
_REMEMBERED = (
    *RULE_OPTIONS,
    *("test_variance", "seed", "threads"),
    *("timeout", "cache", "cudagraph", "num_gpus", "max_memory", "gpu_lockdown"),
    *("isolate", "warmup", "iter", "stretch", "columns", "findings", "check", "rtol", "atol"),
    *("ref_var", "new_var", "label", *SELECTION_OPTIONS),
)
_CI_BUDGET_S = 45.0


@dataclass(frozen=True)
class RunPlan:
    sides: Sides
    hardware: Hardware
    cases: Sequence[Case]
    spaces: Sequence[Space] | None = None
    """Where more such cases can be drawn. None if the cases were picked one by one."""
    warnings: Sequence[str] = ()
    commits: Mapping[str, str] | None = None

    @property
    def options(self) -> Options:
        return self.sides.options

    def remembered(self) -> dict[str, Any]:
        return as_stored(self.options, _REMEMBERED) | {"path": list(map(str, self.sides.paths))}


def new_job(options: Options, listener: Listener, draws: bool = False) -> RunPlan | None:
    """Check all that can be checked, then make the environments. None after a dry run.

    With `draws`, the run that `--from` names gives its workloads instead of its very cases.
    """
    check_usable(options.out)
    reuses = options.from_ and not draws and not options.given & set(DRAWING_OPTIONS)
    options = _with_own_defaults(with_run_defaults(options))
    _check_folders(options.path)
    hardware = hardware_for(options)
    # A mistake here should not have to wait for a clone.
    selection = Selection({}) if reuses else select(options)
    plan = plan_environments(options, bool(hardware.gpus), listener)
    if plan.pull_request and not (names_workloads(options) or options.case or reuses):
        options, hardware = _with_picked_ops(options, hardware, plan)
        selection = select(options)
    earlier = RunFolder(options.from_) if reuses and options.from_ else None
    stored = stored_cases(earlier, bool(options.case)) if earlier else []
    cases, folders = _cases(selection, options, hardware, {}, stored)
    told = options.dry_run or plan.sources or plan.notes
    for line in (*plan.notes, *describe_plan(plan)) if told else ():
        listener.say(line)
    if told and not selection.foreign:
        listener.say(describe_cases(cases))
    if options.dry_run and plan.sources:
        _dry_run(cases, selection, options, hardware, plan, listener)
        return None
    environments = create_environments(plan, options.build, listener)
    if options.test_variance:
        environments[NEW] = environments[REF]
    paths = list(
        dict.fromkeys([*selection.folders, *folders, *(path.absolute() for path in options.path)])
    )
    sides = Sides(environments, options, paths, Path.cwd())
    if selection.foreign:
        listener.status("Listing the benchmarks")
        found = discover(selection.foreign, sides)
        cases, _ = _cases(selection, options, hardware, found, stored)
        if told:
            listener.say(describe_cases(cases))
    if options.dry_run:
        _dry_run(cases, replace(selection, foreign=()), options, hardware, plan, listener)
        return None
    hardware = _noting_idle_devices(hardware, options, cases, selection)
    if not (options.device or options.case) and len(cases) < len(stored):
        lost = "The run's GPU cases are left out: no GPU is used."
        hardware = replace(hardware, shortfalls=[*hardware.shortfalls, lost])
    cases += planted_cases(cases, options) if options.test_variance else []
    spaces: list[Space] | None = spaces_of(selection, options, hardware.devices)
    if reuses or options.case:
        spaces = None if options.case else spaces_again(options, hardware, cases)
    return RunPlan(sides, hardware, cases, spaces, [*plan.warnings, *selection.notes], plan.commits)


def hardware_for(options: Options) -> Hardware:
    if not options.ray:
        return find_hardware(options)
    from abtest.bench.cluster.connection import cluster_hardware

    return cluster_hardware(options)


def _check_folders(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_dir():
            raise AbtestError(f"--path: {path} is not a folder.")


def _with_own_defaults(options: Options) -> Options:
    """Those that follow from the kind of workload."""
    sources = [name for name in WORKLOAD_OPTIONS if getattr(options, name)]
    if sources == ["op_collection"] and {name.lower() for name in options.op_collection} == {"ci"}:
        return replace(options, budget=options.budget or _CI_BUDGET_S)
    if options.model:
        timeout = options.timeout if "timeout" in options.given else MODEL_TIMEOUT_S
        columns = tuple(dict.fromkeys([*options.columns, "memory"]))
        return replace(options, timeout=timeout, columns=columns)
    return options


def _cases(
    selection: Selection,
    options: Options,
    hardware: Hardware,
    found: Mapping[ForeignSuite, Sequence[Found]],
    stored: Sequence[Case],
) -> tuple[list[Case], list[Path]]:
    """The cases, and the folders that those from other runs import from."""
    cases, folders = select_cases(selection, options, hardware.devices, found), list[Path]()
    if selection.foreign and not found:
        return cases, folders
    cases += stored
    if options.case:
        cases, folders = pick_cases(options.case, cases)
    if stored or options.case:
        usable = (case for case in cases if case.device in hardware.devices)
        cases = [finished(case, case.threads, options) for case in usable]
    if not cases:
        raise AbtestError(f"None of the workloads runs on {' or '.join(hardware.devices)}.")
    hardware.place(cases)
    return cases, folders


def _dry_run(
    cases: Sequence[Case],
    selection: Selection,
    options: Options,
    hardware: Hardware,
    plan: Plan,
    listener: Listener,
) -> None:
    shortfalls = _noting_idle_devices(hardware, options, cases, selection).shortfalls
    unlisted = [f"{s.root} can be listed once the environments exist." for s in selection.foreign]
    listed = list_cases(cases, options, hardware) if cases else ()
    for line in (*listed, *shortfalls, *plan.warnings, *selection.notes, *unlisted):
        listener.say(line)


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
    hardware: Hardware, options: Options, cases: Sequence[Case], selection: Selection
) -> Hardware:
    """A workload, or a GPU that was asked for, must not go unused in silence."""
    on_gpu_alone = {
        workload.name: None
        for workloads in selection.workloads.values()
        for workload in workloads
        if not set(workload.devices(options.device)) & set(hardware.devices)
    }
    shortfalls = list(hardware.shortfalls)
    if not options.device:
        shortfalls += [f"{name} needs a GPU, and none is used." for name in on_gpu_alone]
    if hardware.gpus and asks_for_gpus(options) and all(case.device == "cpu" for case in cases):
        shortfalls.append("No workload runs on a GPU: use the variable `device` in its code.")
    return replace(hardware, shortfalls=shortfalls)


def spaces_again(options: Options, hardware: Hardware, cases: Sequence[Case]) -> list[Space] | None:
    """Those of a stored run, unless its suite files have changed since."""
    try:
        spaces = spaces_of(select(options), options, hardware.devices)
        drawn = {case.id for space in spaces for case in space.cases()}
    except AbtestError:
        return None
    own = (case.id for case in cases if not (case.planted or case.model or case.host or case.skip))
    return spaces if drawn.issuperset(own) else None

"""Plan a new run: check all that can be checked, and only then make the environments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abtest.bench.hardware import Hardware
from abtest.bench.places import hardware_for
from abtest.bench.processes import discover
from abtest.environments.create import create_environments, describe_plan
from abtest.environments.plan import Plan, plan_environments
from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.options.groups import (
    DRAWING_OPTIONS,
    MODEL_TIMEOUT_S,
    PlacementOptions,
    WorkloadOptions,
)
from abtest.options.run import RunOptions
from abtest.run.earlier import pick_cases, stored_cases, with_run_defaults
from abtest.run.plan import RunPlan, sides_of
from abtest.run.preview import describe_cases, list_cases
from abtest.store.run_folder import RunFolder, check_usable
from abtest.system.listener import Listener
from abtest.workloads.catalog import catalog
from abtest.workloads.foreign import ForeignSuite, Found
from abtest.workloads.pick import pick_workloads
from abtest.workloads.selection import Selection, planted_cases, select, select_cases, spaces_of
from abtest.workloads.space import Space, finished

_CI_BUDGET_S = 45.0


def plan_run(options: RunOptions, listener: Listener, draws: bool = False) -> RunPlan | None:
    """None after a dry run.

    With `draws`, the run that `--from` names gives its workloads instead of its very cases.
    """
    check_usable(options.control.out)
    draws = draws or not options.given.isdisjoint(DRAWING_OPTIONS)
    earlier = None if draws else options.control.from_
    options = _with_own_defaults(with_run_defaults(options))
    _check_folders(options.sides.path)
    return _Planner(options, earlier, listener).plan()


class _Planner:
    def __init__(self, options: RunOptions, earlier: Path | None, listener: Listener) -> None:
        """`earlier` is a run whose very cases are measured again."""
        self._options, self._earlier, self._listener = options, earlier, listener
        self._hardware = hardware_for(options.placement)
        # A mistake here should not have to wait for a clone.
        self._selection = self._select()
        self._stored: list[Case] = []

    def plan(self) -> RunPlan | None:
        options, listener = self._options, self._listener
        wants_gpu, picked = bool(self._hardware.gpus), options.control.case
        needed = plan_environments(options.sides, options.building, wants_gpu, listener)
        if needed.pull_request and not (options.workloads.sources or picked or self._earlier):
            self._pick_ops_for(needed)
        if self._earlier:
            self._stored = stored_cases(RunFolder(self._earlier), with_examples=bool(picked))
        cases, folders = self._cases({})
        foreign, dry_run = self._selection.foreign, options.control.dry_run
        tells_of_plan = dry_run or needed.sources or needed.notes
        if tells_of_plan:
            for line in (*needed.notes, *describe_plan(needed)):
                listener.say(line)
            if not foreign:
                listener.say(describe_cases(cases))
        if dry_run and needed.sources:
            self._tell_of_dry_run(cases, needed, unlisted=foreign)
            return None

        environments = create_environments(needed, options.building.build, listener)
        if options.sides.test_variance:
            environments[NEW] = environments[REF]
        given_paths = [path.absolute() for path in options.sides.path]
        paths = list(dict.fromkeys([*self._selection.folders, *folders, *given_paths]))
        sides = sides_of(environments, options.sides, paths, Path.cwd())
        if foreign:
            listener.status("Listing the benchmarks")
            cases, _ = self._cases(discover(foreign, sides, options.placement, options.method))
            if tells_of_plan:
                listener.say(describe_cases(cases))
        if dry_run:
            self._tell_of_dry_run(cases, needed, unlisted=())
            return None

        shortfalls = self._shortfalls(cases)
        if not (options.placement.device or picked) and len(cases) < len(self._stored):
            shortfalls.append("The run's GPU cases are left out: no GPU is used.")
        if options.sides.test_variance:
            cases += planted_cases(cases, options.control.plant, options.verdicts.threshold)
        return RunPlan(
            options=self._options,
            sides=sides,
            hardware=replace(self._hardware, shortfalls=shortfalls),
            cases=cases,
            spaces=self._spaces(cases),
            warnings=[*needed.warnings, *self._selection.notes],
            commits=needed.commits,
        )

    def _select(self) -> Selection:
        wanted, asked_devices = self._options.workloads, self._options.placement.device
        return Selection(wanted, asked_devices) if self._earlier else select(wanted, asked_devices)

    def _pick_ops_for(self, needed: Plan) -> None:
        """By what the PR changes, since the user has named no workload."""
        assert needed.pull_request
        pick = pick_workloads(needed.pull_request.title, needed.changed_paths, catalog().values())
        needed.notes += pick.reasons
        self._hardware = _for_devices(self._hardware, pick.devices, self._options.placement)
        self._options = self._options.changed(op=pick.ops)
        self._selection = self._select()

    def _cases(
        self, found: Mapping[ForeignSuite, Sequence[Found]]
    ) -> tuple[list[Case], list[Path]]:
        """The cases, and the folders that those from other runs import from."""
        selection, devices = self._selection, self._hardware.devices
        cases, folders = select_cases(selection, devices, found), list[Path]()
        if selection.foreign and not found:
            return cases, folders
        cases += self._stored
        if picked := self._options.control.case:
            cases, folders = pick_cases(picked, cases)
        if self._stored or picked:
            usable = (case for case in cases if case.device in devices)
            cases = [finished(case, case.threads, selection.wanted) for case in usable]
        if not cases:
            raise AbtestError(f"None of the workloads runs on {' or '.join(devices)}.")
        self._hardware.place(cases)  # It raises if they do not fit.
        return cases, folders

    def _spaces(self, cases: Sequence[Case]) -> list[Space] | None:
        options, devices = self._options, self._hardware.devices
        if options.control.case:
            return None
        if self._earlier:
            return spaces_again(options.workloads, options.placement.device, devices, cases)
        return spaces_of(self._selection, devices)

    def _shortfalls(self, cases: Sequence[Case]) -> list[str]:
        """A workload, or a GPU that was asked for, must not go unused in silence."""
        hardware, placement = self._hardware, self._options.placement
        shortfalls = list(hardware.shortfalls)
        if not placement.device:
            shortfalls += dict.fromkeys(
                f"{workload.name} needs a GPU, and none is used."
                for workloads in self._selection.workloads.values()
                for workload in workloads
                if set(workload.devices(())).isdisjoint(hardware.devices)
            )
        all_on_cpu = all(case.device == "cpu" for case in cases)
        if hardware.gpus and placement.asks_for_gpus and all_on_cpu:
            shortfalls.append("No workload runs on a GPU: use the variable `device` in its code.")
        return shortfalls

    def _tell_of_dry_run(
        self, cases: Sequence[Case], needed: Plan, unlisted: Sequence[ForeignSuite]
    ) -> None:
        budget_s = self._options.control.budget
        lines = list(list_cases(cases, budget_s, self._hardware)) if cases else []
        lines += [*self._shortfalls(cases), *needed.warnings, *self._selection.notes]
        lines += [f"{suite.root} can be listed once the environments exist." for suite in unlisted]
        for line in lines:
            self._listener.say(line)


def _check_folders(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_dir():
            raise AbtestError(f"--path: {path} is not a folder.")


def _with_own_defaults(options: RunOptions) -> RunOptions:
    """Those that follow from the kind of workload."""
    wanted, control = options.workloads, options.control
    collections = {name.lower() for name in wanted.op_collection}
    if wanted.sources == ["op_collection"] and collections == {"ci"}:
        return options.changed(budget=control.budget or _CI_BUDGET_S)
    if wanted.model:
        timeout = options.method.timeout if "timeout" in options.given else MODEL_TIMEOUT_S
        columns = tuple(dict.fromkeys([*control.columns, "memory"]))
        return options.changed(timeout=timeout, columns=columns)
    return options


def _for_devices(hardware: Hardware, changed: tuple[str, ...], asked: PlacementOptions) -> Hardware:
    """Narrowed to the kinds of device whose code a PR has `changed`, unless the user chose."""
    if not changed or asked.device or (changed == ("cpu",) and asked.asks_for_gpus):
        return hardware
    if changed == ("cuda",) and not hardware.gpus:
        missed = "The PR changes GPU code alone, and no GPU is used."
        return replace(hardware, shortfalls=[*hardware.shortfalls, missed])
    return replace(hardware, devices=changed)


def spaces_again(
    wanted: WorkloadOptions,
    asked_devices: tuple[str, ...],
    devices: Sequence[str],
    cases: Sequence[Case],
) -> list[Space] | None:
    """Those of a stored run, unless its suite files have changed since."""
    try:
        spaces = spaces_of(select(wanted, asked_devices), devices)
        drawn = {case.id for space in spaces for case in space.cases()}
    except AbtestError:
        return None
    from_spaces = (c.id for c in cases if not (c.planted or c.model or c.host or c.skip))
    return spaces if drawn.issuperset(from_spaces) else None

"""Plan a new run: check all that can be checked, and only then make the environments."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abtest.bench.hardware import Hardware
from abtest.bench.places import hardware_for
from abtest.bench.processes import discover
from abtest.engine.probe_plan import counted_cases
from abtest.environments.create import changes_nothing, create_environments, describe_plan
from abtest.environments.plan import Plan, check_existing, plan_environments
from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.options.groups import (
    DRAWING_OPTIONS,
    MODEL_TIMEOUT_S,
    BuildOptions,
    PlacementOptions,
)
from abtest.options.run import RunOptions
from abtest.project.choice import thinned
from abtest.project.reach import Reach
from abtest.run.earlier import pick_cases, stored_cases, with_run_defaults
from abtest.run.from_project import MAX_NUMEL_FOR_PYTHON, fit_to_project
from abtest.run.metric_names import check_metric_names, unmeasured_metrics
from abtest.run.models import inquire
from abtest.run.plan import RunPlan, rules_of, sides_of
from abtest.run.preview import describe_cases, list_cases
from abtest.store.run_folder import RunFolder, check_usable
from abtest.system.listener import Listener
from abtest.workloads.foreign import ForeignSuite, Found
from abtest.workloads.models import ModelArguments
from abtest.workloads.selection import Selection, planted_cases, select, select_cases, spaces_of
from abtest.workloads.side_code import with_ref_code
from abtest.workloads.space import Space, finished
from abtest.workloads.workload import Workload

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
        self._model_arguments: Mapping[str, ModelArguments] = {}
        self._stored: list[Case] = []
        self._runs_own_benchmarks = False
        self._default_budget_s: float | None = None
        # A mistake here should not have to wait for a clone.
        self._selection = self._select()

    def plan(self) -> RunPlan | None:
        listener, picked = self._listener, self._options.control.case
        if self._earlier:
            self._stored = self._earlier_cases(RunFolder(self._earlier))
        needed = self._plan_environments()
        if not (picked or self._earlier):
            self._fit_to_project(needed)
        options = self._options
        cases, folders = self._cases({})
        if counted_cases(cases, rules_of(options.verdicts)):
            self._hardware.require_valgrind()  # Not only after a build of an hour.
        foreign, dry_run = self._selection.foreign, options.control.dry_run
        tells_of_plan = dry_run or needed.creates or needed.notes
        if tells_of_plan:
            for line in (*needed.notes, *describe_plan(needed)):
                listener.say(line)
            if not foreign:
                listener.say(describe_cases(cases))
        if dry_run and needed.creates and not (foreign and changes_nothing(needed)):
            self._tell_of_dry_run(cases, needed, unlisted=foreign)
            return None

        environments = create_environments(needed, options.building.build, listener)
        if options.sides.test_variance:
            environments[NEW] = environments[REF]
        given_paths = [path.absolute() for path in options.sides.path]
        paths = list(dict.fromkeys([*self._selection.folders, *folders, *given_paths]))
        sides = sides_of(environments, options.sides, paths, Path.cwd())
        if models := [workload for workload in self._selection.all_workloads if workload.inquiry]:
            listener.status("Loading the models")
            self._model_arguments = inquire(models, sides, options)
            self._selection = self._select()
            cases, _ = self._cases({})
        if foreign:
            listener.status("Listing the benchmarks")
            cases, _ = self._cases(discover(foreign, sides, options.placement, options.method))
        reaching = self._reaching(cases, needed)
        if self._runs_own_benchmarks:
            cases = self._thinned(cases, reaching, needed)
        if foreign and tells_of_plan:
            listener.say(describe_cases(cases, len(reaching)))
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
            warnings=self._warnings(cases, needed),
            commits=needed.commits,
            reaching=reaching,
            projects=needed.projects,
            default_budget_s=self._default_budget_s,
        )

    def _select(self) -> Selection:
        wanted, asked_devices = self._options.workloads, self._options.placement.device
        if self._earlier:
            return Selection(wanted, asked_devices)
        return select(wanted, asked_devices, self._model_arguments)

    @property
    def _to_run(self) -> Selection:
        is_self_test = self._options.sides.test_variance
        return self._selection.for_self_test() if is_self_test else self._selection

    @property
    def _compares_code(self) -> bool:
        """Whether a workload has different code for each side."""
        workloads = self._selection.all_workloads
        return any(w.side_code for w in workloads) or any(case.side_code for case in self._stored)

    def _earlier_cases(self, folder: RunFolder) -> list[Case]:
        options = self._options
        cases = stored_cases(folder, with_examples=bool(options.control.case))
        if options.sides.test_variance or not folder.manifest().options["test_variance"]:
            return cases
        # A self-test stores ref's code alone, so the new side's must come from the workloads.
        spaces = spaces_again(options, self._hardware.devices, ()) or ()
        drawn = (case for space in spaces if space.workload.side_code for case in space.cases())
        whole = {with_ref_code(case).id: case for case in drawn}
        return [whole.get(case.id, case) for case in cases]

    def _plan_environments(self) -> Plan:
        sides, building = self._options.sides, self._options.building
        wants_gpu = bool(self._hardware.gpus)
        # `--ref-stmt A --new-stmt A` is a fair question about noise, though the code is the same.
        compares_code = self._compares_code or self._options.workloads.has_code_for_a_side
        needed = plan_environments(sides, building, wants_gpu, self._listener, compares_code)
        # What comes from an earlier run is only for the environments that have yet to be made.
        check_existing(needed, BuildOptions.of(self._options.values(self._options.given)))
        if needed.is_shared and not sides.ref:
            self._options = _with_imports_of_the_shell(self._options)
        return needed

    def _check_metric_names(self, cases: Sequence[Case]) -> None:
        """Those of the cases that `--case` or `-k` leaves out are no mistake."""
        earlier = self._options.control.from_
        declaring: list[Case | Workload] = [*cases, *self._stored, *self._selection.all_workloads]
        check_metric_names(rules_of(self._options.verdicts), declaring, earlier)

    def _warnings(self, cases: Sequence[Case], needed: Plan) -> list[str]:
        warnings = [*needed.warnings, *self._selection.notes]
        options = self._options
        draws_anew = options.control.from_ and not (self._earlier or "max_numel" in options.given)
        if draws_anew and options.workloads.max_numel == MAX_NUMEL_FOR_PYTHON:
            # That run may have been of a Python-only PR, whose limit its user never chose.
            warnings.append(
                "As in the earlier run, inputs have at most 1Mi elements (--max-numel)."
            )
        if cases:
            warnings += unmeasured_metrics(rules_of(self._options.verdicts), cases)
        return warnings

    def _fit_to_project(self, needed: Plan) -> None:
        """Where the sides are commits, their project knows what to run and what that needs."""
        fitted = fit_to_project(self._options, needed, self._listener)
        self._options, self._runs_own_benchmarks = fitted.options, fitted.runs_own_benchmarks
        self._default_budget_s = fitted.default_budget_s
        self._hardware = _for_devices(self._hardware, fitted.devices, self._options.placement)
        self._selection = self._select()

    def _reaching(self, cases: Sequence[Case], needed: Plan) -> frozenset[str]:
        if not (self._runs_own_benchmarks and needed.projects):
            return frozenset()
        reach = Reach(needed.projects[REF], needed.projects[NEW])
        return frozenset(case.id for case in cases if reach.includes(case))

    def _thinned(self, cases: list[Case], reaching: frozenset[str], needed: Plan) -> list[Case]:
        kept = cases if "cases" in self._options.given else thinned(cases, reaching)
        if len(kept) < len(cases):
            most = max(Counter(case.workload for case in cases).values())
            needed.warnings.append(
                f"{len(cases) - len(kept):,} of {len(cases):,} cases are left out. Benchmarks that "
                f"do not seem to reach the change keep two each; --cases {most} runs them all."
            )
        return kept

    def _cases(
        self, found: Mapping[ForeignSuite, Sequence[Found]]
    ) -> tuple[list[Case], list[Path]]:
        """The cases, and the folders that those from other runs import from."""
        selection, devices = self._to_run, self._hardware.devices
        cases, folders = select_cases(selection, devices, found), list[Path]()
        if selection.foreign and not found:
            return cases, folders
        cases += self._stored
        if picked := self._options.control.case:
            cases, folders = pick_cases(picked, cases)
        if self._stored or picked:
            usable = (case for case in cases if case.device in devices)
            cases = [finished(case, case.threads, selection.wanted) for case in usable]
        if self._options.sides.test_variance:
            cases = list({case.id: case for case in map(with_ref_code, cases)}.values())
        if not cases:
            raise AbtestError(f"None of the workloads runs on {' or '.join(devices)}.")
        self._hardware.place(cases)  # It raises if they do not fit.
        self._check_metric_names(cases)
        return cases, folders

    def _spaces(self, cases: Sequence[Case]) -> list[Space] | None:
        options, devices = self._options, self._hardware.devices
        if options.control.case:
            return None
        if self._earlier:
            return spaces_again(options, devices, cases)
        return spaces_of(self._to_run, devices)

    def _shortfalls(self, cases: Sequence[Case]) -> list[str]:
        """A workload, or a GPU that was asked for, must not go unused in silence."""
        hardware, placement = self._hardware, self._options.placement
        shortfalls = list(hardware.shortfalls)
        if not placement.device:
            shortfalls += dict.fromkeys(
                f"{workload.name} needs a GPU, and none is used."
                for workload in self._selection.all_workloads
                if set(workload.devices(())).isdisjoint(hardware.devices)
            )
        all_on_cpu = all(case.device == "cpu" for case in cases)
        if hardware.gpus and placement.asks_for_gpus and all_on_cpu:
            shortfalls.append("No workload runs on a GPU: use the variable `device` in its code.")
        return shortfalls

    def _tell_of_dry_run(
        self, cases: Sequence[Case], needed: Plan, unlisted: Sequence[ForeignSuite]
    ) -> None:
        budget_s = self._options.control.budget or self._default_budget_s
        stretch_s = self._options.method.stretch
        lines = list(list_cases(cases, budget_s, stretch_s, self._hardware)) if cases else []
        lines += [*self._shortfalls(cases), *self._warnings(cases, needed)]
        roots = dict.fromkeys(suite.root for suite in unlisted)
        lines += [f"{root} can be listed once the environments exist." for root in roots]
        for line in lines:
            self._listener.say(line)


def _check_folders(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_dir():
            raise AbtestError(f"--path: {path} is not a folder.")


def _with_imports_of_the_shell(options: RunOptions) -> RunOptions:
    """In the active environment, code can import what it could under `python -m timeit`."""
    sides = options.sides
    options = options.changed(path=(*sides.path, Path.cwd()))
    if not (folders := os.environ.get("PYTHONPATH")):
        return options
    inherited = {"PYTHONPATH": folders}
    new_var = {} if sides.test_variance else {**inherited, **sides.new_var}
    return options.changed(ref_var={**inherited, **sides.ref_var}, new_var=new_var)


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
    options: RunOptions, devices: Sequence[str], cases: Sequence[Case]
) -> list[Space] | None:
    """Those of a stored run, unless its suite files have changed since."""
    taken = {case.workload: ModelArguments(case.params) for case in cases}
    try:
        selection = select(options.workloads, options.placement.device, taken)
        if options.sides.test_variance:
            selection = selection.for_self_test()
        spaces = spaces_of(selection, devices)
        drawn = {case.id for space in spaces for case in space.cases()}
    except AbtestError:
        return None
    from_spaces = (c.id for c in cases if not (c.planted or c.model or c.host or c.skip))
    return spaces if drawn.issuperset(from_spaces) else None

"""Carry out a run: start the sides, check what they are, measure, and conclude."""

import contextlib
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from abtest.bench.interface import Bench
from abtest.bench.measure import measure
from abtest.bench.places import bench_for
from abtest.engine.assess import assess
from abtest.engine.constants import LARGE_CHANGE
from abtest.engine.evidence import Evidence, first_free_parent, gather
from abtest.engine.job import Method
from abtest.engine.measurement import Budget
from abtest.errors import AbtestError, Stopped
from abtest.findings.explain import Allowance, explain
from abtest.model.metrics import TIME
from abtest.model.records import NEW, REF
from abtest.model.results import CaseResult, Hunted, Result
from abtest.options.groups import VerdictOptions
from abtest.options.run import RunOptions
from abtest.options.stored import as_stored
from abtest.project.touched import touched_native_functions
from abtest.run.conclude import conclude, judge, save_results
from abtest.run.plan import RunPlan
from abtest.run.planning import plan_run
from abtest.run.resume import resumed_plan
from abtest.run.starting import lockdown, start
from abtest.run.trial import forecast
from abtest.store.run_folder import Ending, Manifest, RunFolder, held
from abtest.system.listener import Listener
from abtest.version import __version__

_SHARE_FOR_FINDINGS = 0.25
# Of that share, however many cases are open. It is enough for reproducers and profiles.
_LEAST_PART_FOR_FINDINGS = 0.25
_LAST_VISIT_S, _LEAST_FOR_FINDINGS_S = 1.0, 10.0


def run(options: RunOptions, listener: Listener, only_metric: str | None = None) -> Result | None:
    """None after a dry run or a forecast."""
    if options.control.resume:
        return _resume(options, RunFolder(options.control.resume), listener, only_metric)
    plan = plan_run(options, listener)
    if plan and options.control.forecast:
        forecast(plan, listener)
        return None
    return run_planned(replace(plan, only_metric=only_metric), listener) if plan else None


def finished(result: Result | None) -> Result:
    """For a run that is one step of many, which cannot go on without it."""
    assert result
    if result.interrupted:
        raise KeyboardInterrupt
    if result.stopped:
        raise AbtestError(f"Stopped: {result.stopped}")
    return result


def run_planned(plan: RunPlan, listener: Listener) -> Result:
    began = time.monotonic()
    with bench_for(plan.setup, listener) as bench:
        plan = start(bench, plan)
        with lockdown(plan) as unlocked:
            return run_started(bench, plan, unlocked, began)


def run_started(
    bench: Bench,
    plan: RunPlan,
    unlocked: Sequence[str],
    began: float,
    hunted: Sequence[Hunted] = (),
) -> Result:
    locks = {side: environment.locks for side, environment in plan.sides.environments.items()}
    manifest = replace(_manifest(bench, plan, unlocked), hunted=list(map(vars, hunted)))
    with RunFolder.created(plan.options.control.out, manifest, plan.cases, locks) as folder:
        for warning in (*manifest.shortfalls, *manifest.warnings):
            bench.listener.warn(warning)
        evidence = gather(plan.cases, ())
        for case_id in plan.reaching & evidence.keys():
            evidence[case_id].goes_first = True
        return _measure(bench, plan, folder, evidence, began)


def _resume(
    options: RunOptions, folder: RunFolder, listener: Listener, only_metric: str | None
) -> Result:
    plan = replace(resumed_plan(options, folder), only_metric=only_metric)
    with held(folder.path):
        evidence = gather(plan.cases, folder.records(plan.cases))
        began = time.monotonic() - folder.ending().elapsed_s
        with bench_for(plan.setup, listener) as bench:
            bench.start(first_free_parent(evidence))
            for side, before in folder.manifest().environments.items():
                if bench.descriptions[side]["stamp"] != before["stamp"]:
                    raise AbtestError(
                        f"The {side} side ({before['name']}) has changed since the run began, so "
                        f"it cannot continue. `abtest report {folder.path}` still shows it."
                    )
            folder.ready_for_more(
                as_stored(plan.options.values((*VerdictOptions.flags(), "label")))
            )
            with lockdown(plan) as unlocked:
                for warning in unlocked:
                    listener.warn(warning)
                return _measure(bench, plan, folder, evidence, began)


def _manifest(bench: Bench, plan: RunPlan, unlocked: Sequence[str]) -> Manifest:
    differences, too_alike = bench.differences()
    warnings = [*plan.warnings, *unlocked]
    if not plan.options.sides.test_variance:
        warnings += too_alike
    for side, expected in (plan.commits or {}).items():
        about = bench.descriptions[side]
        actual = about["commit"] or about["build"].get("torch commit")
        if actual and actual != expected:
            warnings.append(
                f"{about['name']} is commit {actual[:12]}, but the PR needs {expected[:12]}."
            )
    return Manifest(
        abtest=__version__,
        started=time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        working_folder=str(plan.sides.working_folder),
        options=plan.remembered(),
        machine=plan.hardware.describe(),
        environments=bench.descriptions,
        differences=[vars(difference) for difference in differences],
        warnings=warnings,
        shortfalls=[*plan.hardware.shortfalls, *plan.hardware.place(plan.cases).shortfalls],
    )


def _measure_and_explain(
    bench: Bench, plan: RunPlan, folder: RunFolder, evidence: Mapping[str, Evidence]
) -> None:
    """A share of the budget is kept for findings. What they do not use goes to the open cases."""
    control, rules = plan.options.control, plan.rules
    budget = Budget.of(control.budget, len(evidence), plan.default_budget_s)
    end = time.monotonic() + budget.seconds

    def measure_for(seconds: float) -> None:
        share = budget.part(seconds)
        purpose = Method(only_metric=plan.only_metric)
        measure(bench, list(evidence.values()), rules, share, purpose, save=folder.append)

    draws = control.findings and any(not space.runs_in_full for space in plan.spaces or ())
    measure_for(budget.seconds * (1 - _SHARE_FOR_FINDINGS) if draws else budget.seconds)
    if not control.findings:
        return
    results = assess(evidence, rules).cases
    seconds = (end - time.monotonic()) * (part_for_findings(results) if draws else 1)
    # Open cases can end a default budget, and the changed ones still deserve a profile.
    seconds = seconds if budget.chosen else max(seconds, _LEAST_FOR_FINDINGS_S)
    measured_s = budget.seconds - (end - time.monotonic())
    allowance = Allowance(seconds, measured_s)
    findings = explain(bench, results, plan.spaces, rules, allowance, folder, _touched(plan))
    if draws and any(map(_is_open, results)) and (left_s := end - time.monotonic()) > _LAST_VISIT_S:
        measure_for(left_s)
    folder.write_findings(findings)


def _touched(plan: RunPlan) -> Callable[[], frozenset[str]]:
    """Read only if a native function is sampled."""

    @functools.cache
    def names() -> frozenset[str]:
        with contextlib.suppress(AbtestError):  # The blame stands without its marks.
            if plan.projects:
                return touched_native_functions(plan.projects[REF], plan.projects[NEW])
        return frozenset()

    return names


def part_for_findings(results: Sequence[CaseResult]) -> float:
    """Of the time left. Each large regression claims as much of it as each open case does.

    A rule is seldom confirmed for a small change or a lone case, and an open case may hide a miss.
    """
    still_open, large = sum(map(_is_open, results)), sum(map(_has_a_large_regression, results))
    return max(_LEAST_PART_FOR_FINDINGS, large / (large + still_open)) if still_open else 1.0


def _is_open(result: CaseResult) -> bool:
    return any(result.by(name).verdict == "inconclusive" for name in (TIME, *result.metrics))


def _has_a_large_regression(result: CaseResult) -> bool:
    changes = (result.by(name).reading for name in result.regressed_in)
    return any(reading and reading.estimate.value > LARGE_CHANGE for reading in changes)


def _measure(
    bench: Bench, plan: RunPlan, folder: RunFolder, evidence: Mapping[str, Evidence], began: float
) -> Result:
    earlier, ending = folder.ending(), Ending(interrupted=False)
    folder.write_ending(replace(earlier, interrupted=True))
    try:
        _measure_and_explain(bench, plan, folder, evidence)
    except KeyboardInterrupt:
        ending = Ending(interrupted=True)
    except Stopped as stop:
        ending = Ending(interrupted=False, stopped=stop.args[0])
    bench.listener.concluding()
    ending = replace(
        ending,
        elapsed_s=time.monotonic() - began,
        lane_s=earlier.lane_s + bench.lane_s,
        warnings=list(dict.fromkeys([*earlier.warnings, *bench.warnings])),
    )
    result = conclude(folder, judge(folder, plan.options, evidence), plan.options, ending)
    try:
        folder.write_ending(ending)
        save_results(folder, evidence, result)
    except AbtestError as error:
        unsaved = f"{error} The samples are kept, and `abtest report` reads them."
        return replace(result, shortfalls=[*result.shortfalls, unsaved])
    return result

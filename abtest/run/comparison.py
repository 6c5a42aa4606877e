"""Run a job on this machine: start the sides, check what they are, measure, conclude."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from abtest.bench.hardware import asks_for_gpus
from abtest.bench.interface import Bench
from abtest.bench.places import bench_for
from abtest.engine.assess import assess
from abtest.engine.evidence import Evidence, first_free_parent, gather
from abtest.engine.measure import Budget
from abtest.environments.fingerprint import Description
from abtest.errors import AbtestError, Stopped
from abtest.findings.explain import explain
from abtest.lanes.lockdown import locked_clocks
from abtest.model.results import RULE_OPTIONS, Hunted, Result
from abtest.options import Options, as_stored
from abtest.report import exports
from abtest.run.conclude import conclude, rules_of, save_results
from abtest.run.plan import RunPlan, new_job
from abtest.run.resume import resumed_job
from abtest.store.run_folder import Ending, Manifest, RunFolder, held
from abtest.system.listener import Listener
from abtest.version import __version__

_SHARE_FOR_FINDINGS = 0.25
_LAST_VISIT_S, _LEAST_FOR_FINDINGS_S = 1.0, 10.0


def run(options: Options, listener: Listener) -> Result | None:
    """None after a dry run."""
    exports.check_targets(options)
    if options.resume:
        return _resume(options, RunFolder(options.resume), listener)
    job = new_job(options, listener)
    return run_job(job, listener) if job else None


def finished(result: Result | None) -> Result:
    """For a run that is one step of many, which cannot go on without it."""
    assert result
    if result.interrupted:
        raise KeyboardInterrupt
    if result.stopped:
        raise AbtestError(f"Stopped: {result.stopped}")
    return result


def run_job(job: RunPlan, listener: Listener) -> Result:
    began = time.monotonic()
    with bench_for(job, listener) as bench, lockdown(started(bench)) as unlocked:
        return run_started(bench, unlocked, began, listener)


def started(bench: Bench) -> RunPlan:
    """Start the sides of a new run. Returns its job, less what they cannot run."""
    bench.start()
    bench.job = _without_unusable_gpus(bench.job, bench.descriptions)
    return bench.job


def run_started(
    bench: Bench,
    unlocked: Sequence[str],
    began: float,
    listener: Listener,
    hunted: Sequence[Hunted] = (),
) -> Result:
    job = bench.job
    locks = {side: environment.locks for side, environment in job.sides.environments.items()}
    manifest = replace(_manifest(bench, unlocked), hunted=list(map(vars, hunted)))
    with RunFolder.created(job.options.out, manifest, job.cases, locks) as folder:
        for warning in (*manifest.shortfalls, *manifest.warnings):
            listener.warn(warning)
        return _measure(bench, folder, gather(job.cases, ()), began, listener)


def _resume(options: Options, folder: RunFolder, listener: Listener) -> Result:
    job = resumed_job(options, folder)
    with held(folder.path):
        evidence = gather(job.cases, folder.records(job.cases))
        began = time.monotonic() - folder.ending().elapsed_s
        with bench_for(job, listener) as bench:
            bench.start(first_free_parent(evidence))
            for side, before in folder.manifest().environments.items():
                if bench.descriptions[side]["stamp"] != before["stamp"]:
                    raise AbtestError(
                        f"The {side} side ({before['name']}) has changed since the run began, so "
                        f"it cannot continue. `abtest report {folder.path}` still shows it."
                    )
            folder.ready_for_more(as_stored(job.options, (*RULE_OPTIONS, "label")))
            with lockdown(job) as unlocked:
                for warning in unlocked:
                    listener.warn(warning)
                return _measure(bench, folder, evidence, began, listener)


def _without_unusable_gpus(job: RunPlan, descriptions: Mapping[str, Description]) -> RunPlan:
    if all(case.device == "cpu" for case in job.cases):
        return replace(job, hardware=replace(job.hardware, gpus=()))
    builds = {side: about["build"] for side, about in descriptions.items()}
    lacking = [side for side, build in builds.items() if not build.get("CUDA works")]
    if not lacking:
        return job
    cpu_only = not builds[lacking[0]].get("torch CUDA")
    why = "has no CUDA build of torch" if cpu_only else "cannot start CUDA"
    problem = f"{'Each side' if lacking[1:] else f'The {lacking[0]} side'} {why}"
    cases = [case for case in job.cases if case.device == "cpu"]
    if not cases:
        raise AbtestError(f"{problem}, and every case is for a GPU.")
    # Two CPU builds on a machine that happens to have a GPU are no shortfall.
    expected = len(lacking) == 2 and cpu_only and not asks_for_gpus(job.options)
    expected = expected and {c.workload for c in cases} == {c.workload for c in job.cases}
    shortfalls = [
        *job.hardware.shortfalls,
        *[f"{problem}, so only the CPU cases run."] * (not expected),
    ]
    return replace(job, cases=cases, hardware=replace(job.hardware, gpus=(), shortfalls=shortfalls))


def lockdown(job: RunPlan) -> contextlib.AbstractContextManager[list[str]]:
    """Gives a warning for each GPU that stays unlocked."""
    if not job.options.gpu_lockdown:
        return contextlib.nullcontext([])
    if not job.hardware.gpus:
        return contextlib.nullcontext(["--gpu-lockdown does nothing: no GPU is used."])
    return locked_clocks(job.hardware.gpus)


def _manifest(bench: Bench, unlocked: Sequence[str]) -> Manifest:
    job, (differences, too_alike) = bench.job, bench.differences()
    warnings = [*job.warnings, *unlocked, *([] if job.options.test_variance else too_alike)]
    for side, expected in (job.commits or {}).items():
        about = bench.descriptions[side]
        actual = about["commit"] or about["build"].get("torch commit")
        if actual and actual != expected:
            warnings.append(
                f"{about['name']} is commit {actual[:12]}, but the PR needs {expected[:12]}."
            )
    return Manifest(
        abtest=__version__,
        started=time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        working_folder=str(job.sides.working_folder),
        options=job.remembered(),
        machine=job.hardware.describe(),
        environments=bench.descriptions,
        differences=[vars(difference) for difference in differences],
        warnings=warnings,
        shortfalls=[*job.hardware.shortfalls, *job.hardware.place(job.cases).shortfalls],
    )


def _measure_and_explain(
    bench: Bench, folder: RunFolder, evidence: Mapping[str, Evidence], listener: Listener
) -> None:
    """A share of the budget is kept for findings. What they do not use goes to the open cases."""
    options, spaces = bench.job.options, bench.job.spaces or ()
    rules, budget = rules_of(options), Budget.of(options.budget, len(evidence))
    end = time.monotonic() + budget.seconds
    draws = options.findings and any(not space.runs_in_full for space in spaces)
    kept_s = _SHARE_FOR_FINDINGS * budget.seconds * draws
    bench.measure(evidence, rules, replace(budget, seconds=budget.seconds - kept_s), folder.append)
    if not options.findings:
        return
    seconds = end - time.monotonic()
    # Open cases can end a default budget, and the changed ones still deserve a profile.
    seconds = seconds if budget.chosen else max(seconds, _LEAST_FOR_FINDINGS_S)
    results = assess(evidence, rules).cases
    findings = explain(bench, results, rules, seconds, folder, listener)
    open_cases = any(result.verdict == "inconclusive" for result in results)
    if draws and open_cases and (left_s := end - time.monotonic()) > _LAST_VISIT_S:
        bench.measure(evidence, rules, replace(budget, seconds=left_s), folder.append)
    folder.write_findings(findings)


def _measure(
    bench: Bench,
    folder: RunFolder,
    evidence: Mapping[str, Evidence],
    began: float,
    listener: Listener,
) -> Result:
    options = bench.job.options
    earlier, ending = folder.ending(), Ending(interrupted=False)
    folder.write_ending(replace(earlier, interrupted=True))
    try:
        _measure_and_explain(bench, folder, evidence, listener)
    except KeyboardInterrupt:
        ending = Ending(interrupted=True)
    except Stopped as change:
        ending = Ending(interrupted=False, stopped=str(change))
    listener.concluding()
    ending = replace(
        ending,
        elapsed_s=time.monotonic() - began,
        lane_s=earlier.lane_s + bench.lane_s,
        warnings=list(dict.fromkeys([*earlier.warnings, *bench.warnings])),
    )
    result = conclude(folder, evidence, options, ending)
    try:
        folder.write_ending(ending)
        save_results(folder, evidence, result)
    except AbtestError as error:
        unsaved = f"{error} The samples are kept, and `abtest report` reads them."
        return replace(result, shortfalls=[*result.shortfalls, unsaved])
    return result

"""Run a job on this machine: start the sides, check what they are, measure, conclude."""

import contextlib
import importlib
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from abtest.case import Case
from abtest.engine.evidence import Evidence, gather
from abtest.engine.measure import Budget, Measurement
from abtest.engine.schedule import first_free_parent
from abtest.environments.activation import activated_variables
from abtest.environments.fingerprint import Fingerprint, compare_sides
from abtest.errors import AbtestError
from abtest.lanes import cpus
from abtest.lanes.local import LocalExecutor, WorkerSettings
from abtest.lanes.lockdown import locked_clocks
from abtest.lanes.parents import Launch
from abtest.lanes.placement import Placement
from abtest.listener import Listener, Progress
from abtest.options import Options
from abtest.records import NEW, REF, SIDES
from abtest.report import exports
from abtest.results import Result
from abtest.runner.conclude import conclude, rules_of, save_results
from abtest.runner.hardware import asks_for_gpus
from abtest.runner.job import Job, new_job, resumed_job
from abtest.stats.stopping import PARENTS
from abtest.store.run_folder import Ending, Manifest, RunFolder
from abtest.version import __version__
from abtest.workloads.workload import leading_imports, top_level_imports

_CHECK_SIDES_EVERY_S = 2.0

Fingerprints = Mapping[str, Fingerprint]


class _SideChanged(AbtestError):
    pass


def run(options: Options, listener: Listener) -> Result | None:
    """None after a dry run."""
    exports.check_targets(options)
    if options.resume:
        return _resume(options, RunFolder(options.resume), listener)
    job = new_job(options, listener)
    if job is None:
        return None
    started = time.monotonic()
    with _executor(job) as executor:
        fingerprints = _start_sides(executor, job, 0, listener)
        job = _without_unusable_gpus(job, fingerprints)
        locks = {side: environment.locks for side, environment in job.environments.items()}
        with _lockdown(job) as unlocked:
            manifest = _manifest(job, fingerprints, unlocked)
            folder = RunFolder.create(options.out, manifest, job.cases, locks)
            for warning in (*manifest.shortfalls, *manifest.warnings):
                listener.warn(warning)
            with folder.held():
                evidence = gather(job.cases, ())
                return _measure(job, executor, fingerprints, folder, evidence, started, listener)


def _resume(options: Options, folder: RunFolder, listener: Listener) -> Result:
    job = resumed_job(options, folder)
    with folder.held():
        evidence = gather(job.cases, folder.records(job.cases))
        started = time.monotonic() - folder.ending().elapsed_s
        with _executor(job) as executor:
            fingerprints = _start_sides(executor, job, first_free_parent(evidence), listener)
            for side, before in folder.manifest().environments.items():
                if fingerprints[side].description["stamp"] != before["stamp"]:
                    raise AbtestError(
                        f"The {side} side ({before['name']}) has changed since the run began, so "
                        f"it cannot continue. `abtest report {folder.path}` still shows it."
                    )
            folder.drop_torn_record()
            with _lockdown(job) as unlocked:
                for warning in unlocked:
                    listener.warn(warning)
                return _measure(job, executor, fingerprints, folder, evidence, started, listener)


def _modules(cases: Sequence[Case], find: Callable[[str], Iterable[str]]) -> list[str]:
    sources = dict.fromkeys((case.requires, case.setup) for case in cases)
    return list(dict.fromkeys(m for requires, setup in sources for m in (*requires, *find(setup))))


def _executor(job: Job) -> LocalExecutor:
    options, preload = job.options, _modules(job.cases, leading_imports)
    launches = {
        side: Launch(
            env.name, env.python, activated_variables(env), job.paths, preload, job.working_folder
        )
        for side, env in job.environments.items()
    }
    settings = WorkerSettings(
        options.threads, options.timeout, options.cache == "cold", options.cudagraph
    )
    variables = {side: job.variables(side) for side in SIDES}
    return LocalExecutor(launches, variables, settings, options.max_memory or cpus.usable_memory())


def _start_sides(
    executor: LocalExecutor, job: Job, parent: int, listener: Listener
) -> Fingerprints:
    listener.status("Starting both sides")
    placement, cores = job.placement, job.hardware.cores
    places = [place for device in ("cuda", "cpu") if (place := placement.first(device))]
    # Until the lanes begin, every core is free for as many parents as fit.
    at_once = min(PARENTS, max(1, len(cores) // (2 * len(places))))
    for place in places:
        executor.start_parents(place, range(parent, parent + at_once), cores)
    importlib.import_module("scipy.special")  # Now, rather than in a lane that should be timing.
    statements = dict.fromkeys(case.stmt for case in job.cases)
    names = [
        *_modules(job.cases, top_level_imports),
        *(m for s in statements for m in top_level_imports(s)),
    ]
    seen = executor.describe(places[0], parent, list(dict.fromkeys(names)))
    return {
        side: Fingerprint(job.environments[side], seen[side], job.variables(side)) for side in SIDES
    }


def _without_unusable_gpus(job: Job, fingerprints: Fingerprints) -> Job:
    if all(case.device == "cpu" for case in job.cases):
        return replace(job, hardware=replace(job.hardware, gpus=()))
    builds = {side: fingerprint.description["build"] for side, fingerprint in fingerprints.items()}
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


def _lockdown(job: Job) -> contextlib.AbstractContextManager[list[str]]:
    if not job.options.gpu_lockdown:
        return contextlib.nullcontext([])
    if not job.hardware.gpus:
        return contextlib.nullcontext(["--gpu-lockdown does nothing: no GPU is used."])
    return locked_clocks(job.hardware.gpus)


def _manifest(job: Job, fingerprints: Fingerprints, unlocked: Sequence[str]) -> Manifest:
    differences, too_alike = compare_sides(fingerprints[REF], fingerprints[NEW], job.paths)
    warnings = [*job.warnings, *unlocked, *([] if job.options.test_variance else too_alike)]
    for side, expected in (job.commits or {}).items():
        about = fingerprints[side].description
        actual = about["commit"] or about["build"].get("torch commit")
        if actual and actual != expected:
            warnings.append(
                f"{about['name']} is commit {actual[:12]}, but the PR needs {expected[:12]}."
            )
    if not cpus.CAN_PIN:
        warnings.append("This system cannot pin processes to cores, so the timings are noisier.")
    return Manifest(
        abtest=__version__,
        started=time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        working_folder=str(job.working_folder),
        options=job.remembered(),
        machine=job.hardware.describe(),
        environments={side: fingerprint.description for side, fingerprint in fingerprints.items()},
        differences=[vars(difference) for difference in differences],
        warnings=warnings,
        shortfalls=[*job.hardware.shortfalls, *job.placement.shortfalls],
    )


def _open_lanes(executor: LocalExecutor, placement: Placement, parent: int) -> None:
    executor.open_lanes(placement)
    for device in ("cuda", "cpu") if placement.spare_cpus else ():
        if place := placement.first(device):
            # The one that a lane needs next comes last: rather than wait, the lane starts it.
            numbers = [*range(parent + 2, parent + PARENTS), parent + 1]
            executor.start_parents(place, numbers, placement.spare_cpus)


def _measure(
    job: Job,
    executor: LocalExecutor,
    fingerprints: Fingerprints,
    folder: RunFolder,
    evidence: Mapping[str, Evidence],
    started: float,
    listener: Listener,
) -> Result:
    options, next_check = job.options, time.monotonic() + _CHECK_SIDES_EVERY_S

    def on_tick(progress: Progress) -> None:
        nonlocal next_check
        listener.progress(progress)
        if (now := time.monotonic()) > next_check:
            _check_sides(fingerprints)
            # Thousands of files take a while, and that time is a lane's.
            next_check = now + max(_CHECK_SIDES_EVERY_S, 200 * (time.monotonic() - now))

    budget = (
        Budget(options.budget, chosen=True) if options.budget else Budget.default(len(job.cases))
    )
    earlier, ending = folder.ending(), Ending(interrupted=False)
    folder.write_ending(replace(earlier, interrupted=True))
    _open_lanes(executor, job.placement, first_free_parent(evidence))
    measurement = Measurement(evidence, rules_of(options), executor, budget, folder.append)
    try:
        measurement.run(on_tick)
        _check_sides(fingerprints)
    except KeyboardInterrupt:
        ending = Ending(interrupted=True)
    except _SideChanged as change:
        ending = Ending(interrupted=False, stopped=str(change))
    listener.status("Saving the results")
    folder.write_ending(
        replace(
            ending, elapsed_s=time.monotonic() - started, lane_s=earlier.lane_s + measurement.lane_s
        )
    )
    result = conclude(folder, evidence, options)
    save_results(folder, evidence, result)
    return result


def _check_sides(fingerprints: Fingerprints) -> None:
    for side, fingerprint in fingerprints.items():
        if path := fingerprint.changed():
            raise _SideChanged(
                f"the {side} side changed during the run ({path}), so its numbers cannot be "
                "trusted. `abtest env snapshot` freezes an environment."
            )

"""Fill in a run's options from the project whose commits it compares."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from abtest.environments.laid_over import listed
from abtest.environments.plan import Plan
from abtest.environments.pythons import OWN_PYTHON
from abtest.environments.requirements import project_name, without_versions
from abtest.errors import AbtestError
from abtest.model.metrics import FIRST_CALL
from abtest.model.records import NEW, REF
from abtest.options import DEFAULT_OPS
from abtest.options.groups import MODEL_TIMEOUT_S
from abtest.options.run import RunOptions
from abtest.project.benchmarks import what_else_to_measure
from abtest.project.choice import add_needs, use_own_benchmarks
from abtest.project.needs import Needs
from abtest.system.listener import Listener
from abtest.workloads.catalog import catalog
from abtest.workloads.from_diff import pick_workloads
from abtest.workloads.sampling import DEFAULT_MAX_NUMEL

# Larger inputs are there to try the kernels, and take most of a run's time.
MAX_NUMEL_FOR_PYTHON = 2**20
# Three minutes with the copies and the start. The search for rules would fill any longer one.
_BUDGET_FOR_PYTHON_S = 160.0
_MORE_WORK = (
    *("cases", "mode", "threads", "metric", "fail_on", "threshold", "stretch"),
    *("min_calls", "isolate", "warmup", "iter"),
)


@dataclass(frozen=True)
class Fitted:
    options: RunOptions
    runs_own_benchmarks: bool = False
    devices: tuple[str, ...] = ()
    """The only kinds whose code has changed, if that is known."""
    default_budget_s: float | None = None


def fit_to_project(options: RunOptions, plan: Plan, listener: Listener) -> Fitted:
    """What the benchmarks need is added to `plan`."""
    if not (project := plan.projects.get(NEW)):
        return Fitted(options)
    if options.workloads.sources:
        suites = [path.resolve() for path in options.workloads.suite]
        if not (plan.pull_request and suites) or project.is_pytorch:
            return Fitted(options)
        top = project.repository.checkout or Path.cwd()
        return Fitted(_remembering(options, add_needs(plan, project, suites, top), plan))
    if not project.is_pytorch and (own := use_own_benchmarks(plan, project, listener)):
        options = _remembering(options.changed(suite=tuple(own.suites)), own.needs, plan)
        return Fitted(options, runs_own_benchmarks=True)
    if not (project.is_pytorch or _may_have_torch(options, plan)):
        changed = project.repository.changed_paths(plan.projects[REF].commit, project.commit)
        raise AbtestError(what_else_to_measure(project, changed, _command(options)))
    return _by_pytorchs_diff(options, plan) if plan.pull_request else Fitted(options)


def _remembering(options: RunOptions, needs: Needs, plan: Plan) -> RunOptions:
    """So that `--from` this run can make environments for other commits."""
    if not plan.creates:
        return options
    extras = (*options.building.with_, *without_versions(needs.requirements))
    build = plan.builds.get(NEW)
    python = build.python if build and build.python != OWN_PYTHON else options.building.python
    return options.changed(with_=tuple(dict.fromkeys(extras)), python=python)


def _may_have_torch(options: RunOptions, plan: Plan) -> bool:
    """As it does beside an allocator or a BLAS library, whose effect on torch is the question."""
    named = [*options.building.with_, *(s for source in plan.sources.values() for s in source.pip)]
    return bool(plan.existing) or "torch" in map(project_name, named)


def _by_pytorchs_diff(options: RunOptions, plan: Plan) -> Fitted:
    assert plan.pull_request
    pick = pick_workloads(plan.pull_request.title, plan.changed_paths, catalog().values())
    plan.notes += pick.reasons
    if pick.not_covered:
        plan.warnings.append(
            f"No built-in workload covers {listed(pick.not_covered)}. Give --stmt, or --suite with "
            "a file of benchmarks/operator_benchmark."
        )
    options = options.changed(op=pick.ops)
    if pick.compiles:
        metrics = tuple(dict.fromkeys([*options.verdicts.metric, FIRST_CALL.name]))
        timeout = options.method.timeout if "timeout" in options.given else MODEL_TIMEOUT_S
        options = options.changed(metric=metrics, timeout=timeout)
        if "fail_on" not in options.given:
            options = options.changed(fail_on=(*options.verdicts.fail_on, FIRST_CALL.name))
    chooses_sizes = options.workloads.max_numel or options.workloads.param
    if not (plan.prebuilt and pick.runs_operators) or chooses_sizes:
        return Fitted(options, devices=pick.devices)
    # With nothing to build, the measuring is all that the user waits for.
    plan.warnings.append(
        "No kernel has changed, so inputs have at most 1Mi elements. If the PR treats larger ones "
        f"otherwise, give --max-numel {DEFAULT_MAX_NUMEL}."
    )
    is_brief = len(pick.ops) <= len(DEFAULT_OPS) and options.given.isdisjoint(_MORE_WORK)
    return Fitted(
        options.changed(max_numel=MAX_NUMEL_FOR_PYTHON),
        devices=pick.devices,
        default_budget_s=_BUDGET_FOR_PYTHON_S if is_brief else None,
    )


def _command(options: RunOptions) -> str:
    sides, repo = options.sides, options.building.repo
    words = ["--pr", sides.pr] if sides.pr else ["--ref", str(sides.ref), "--new", str(sides.new)]
    return shlex.join(["abtest", *words, *(["--repo", repo] if repo else [])])

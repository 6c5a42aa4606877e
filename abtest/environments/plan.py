"""Work out which two environments a run means, without building anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from abtest.environments import conda, managed, venvs
from abtest.environments.active import active_environment
from abtest.environments.builds import Build
from abtest.environments.environment import Environment
from abtest.environments.find import look_for
from abtest.environments.git import Repository
from abtest.environments.prebuilt import Prebuilt
from abtest.environments.project import Project
from abtest.environments.pull_requests import PullRequest, resolve_pull_request
from abtest.environments.pythons import OWN_PYTHON, python_for
from abtest.environments.recipes import load_recipe
from abtest.environments.requirements import without_versions
from abtest.environments.sources import Source, read_source, shipped_source, with_extras
from abtest.environments.without_building import plan_without_building
from abtest.errors import AbtestError
from abtest.model.records import NEW, REF, SIDES
from abtest.options.groups import BuildOptions, SideOptions
from abtest.system.listener import Listener

_PR_PREFIX = {REF: "ref", NEW: "pr"}
_OLD_FROM = timedelta(days=90)  # A younger commit is as likely to build with today's packages.


@dataclass
class Plan:
    existing: dict[str, Environment] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    builds: dict[str, Build] = field(default_factory=dict)
    is_for_pr: bool = False
    is_shared: bool = False
    """The sides differ in their code, and both run in ref's environment."""
    pull_request: PullRequest | None = None
    """If it could be looked up."""
    changed_paths: Sequence[str] = ()
    commits: Mapping[str, str] = field(default_factory=dict)
    """What each side should be, if it is a PR's."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    prebuilt: Prebuilt | None = None
    """Set if both sides are copies of one environment."""
    projects: Mapping[str, Project] = field(default_factory=dict)
    """Each side's commit, where both are known."""

    @property
    def creates(self) -> bool:
        return bool(self.sources or self.prebuilt)

    def wish_for(self, requirements: Sequence[str]) -> None:
        for side, source in self.sources.items():
            self.sources[side] = replace(source, wishes=tuple(requirements))
        if self.prebuilt:
            # By name, so that nothing is replaced that the binaries were built against.
            extras = (*self.prebuilt.extras, *without_versions(requirements))
            self.prebuilt = replace(self.prebuilt, extras=extras)


def plan_environments(
    sides: SideOptions,
    building: BuildOptions,
    wants_gpu: bool,
    listener: Listener,
    compares_code: bool = False,
) -> Plan:
    """With `compares_code`, the sides run different code, so one environment is enough."""
    if sides.pr and (sides.ref or sides.new):
        raise AbtestError("Give either --pr, or --ref and --new.")
    if building.prebuilt and not (sides.pr or "").removeprefix("#").isdecimal():
        raise AbtestError("--prebuilt needs --pr with a PR's number.")
    if sides.test_variance and (sides.new or sides.new_var):
        raise AbtestError(
            "--test-variance compares ref with itself, so it takes no --new or --new-var."
        )
    needed = [REF] if sides.test_variance else [REF, NEW]
    if sides.pr:
        plan = Plan(is_for_pr=True)
        repository = _plan_pull_request(plan, sides.pr, needed, building, wants_gpu, listener)
        return _completed(plan, repository, building, wants_gpu, listener)
    if compares_code and not sides.new:
        return _plan_shared(sides.ref, building, wants_gpu, listener)
    specs = {side: getattr(sides, side) for side in needed}
    if not all(specs.values()):
        raise AbtestError(
            "Say what to compare: --ref ENV --new ENV, --pr N, or --ref ENV --test-variance."
        )
    return plan_specs(specs, building, wants_gpu, listener)


def _plan_shared(
    spec: str | None, building: BuildOptions, wants_gpu: bool, listener: Listener
) -> Plan:
    if building.new_index:
        raise AbtestError("--new-index needs --new: without it, both sides share an environment.")
    if spec:
        plan = plan_specs({REF: spec}, building, wants_gpu, listener)
    else:
        plan = _completed(Plan({REF: active_environment()}), None, building, wants_gpu, listener)
    return replace(plan, is_shared=True)


def plan_specs(
    specs: Mapping[str, str], building: BuildOptions, wants_gpu: bool, listener: Listener
) -> Plan:
    plan = Plan()
    for side, spec in specs.items():
        if isinstance(found := read_source(spec), Environment):
            plan.existing[side] = found
        else:
            plan.sources[side] = found
    return _completed(plan, None, building, wants_gpu, listener)


def _plan_pull_request(
    plan: Plan,
    pr: str,
    sides: Sequence[str],
    building: BuildOptions,
    wants_gpu: bool,
    listener: Listener,
) -> Repository | None:
    label = managed.check_name(pr.removeprefix("#"))
    # On its own, ref might resolve otherwise than it did beside the PR, for no gain.
    is_shaped = building.with_ or building.ref_index or building.python or building.recipe
    any_ref_will_do = NEW not in sides and not is_shaped
    names = {side: f"{_PR_PREFIX[side]}_{label}" for side in sides}
    for side, name in () if building.prebuilt else names.items():
        shipped = shipped_source(name)
        found = look_for(name, keyed=False)
        # What abtest made from a pinned file is made again when the file or --with changes.
        if shipped and (not found or (found.locks and not any_ref_will_do)):
            plan.sources[side] = shipped
        elif found:
            plan.existing[side] = found
    missing = [side for side in sides if side not in plan.existing | plan.sources]
    if not label.isdecimal():
        if missing:
            absent = " and ".join(names[side] for side in missing)
            raise AbtestError(f"{absent}: no such environment, and {label!r} is not a PR number.")
        return None
    repository = Repository(building.repo, listener)
    if not missing and not (building.repo or repository.checkout or repository.is_copied):
        return None  # Not worth cloning PyTorch just to check their commits.
    built = {side: managed.whole_record(f"{names[side]}@{repository.key}") for side in missing}
    try:
        listener.status(f"Looking up PR {label} in {repository.shown}")
        plan.pull_request = request = resolve_pull_request(repository, int(label), building.base)
    except AbtestError as error:
        if building.prebuilt:
            raise
        if not all(built.values()):
            absent = " and ".join(names[side] for side in missing if not built[side])
            raise AbtestError(f"{absent} must be built. {error}") from error
        plan.existing |= {side: r.environment(names[side]) for side, r in built.items() if r}
        unchecked = f"The environments are reused without checking their commits. {error}"
        (plan.warnings if missing or building.repo else plan.notes).append(unchecked)
        return None
    plan.commits = {side: {REF: request.ref, NEW: request.new}[side] for side in sides}
    plan.changed_paths = repository.changed_paths(request.ref, request.new)
    plan.notes.append(f"PR {label} in {repository.shown} ({request.state}): {request.title}")
    plan.projects = {REF: Project(repository, request.ref), NEW: Project(repository, request.new)}
    has_builds = all(record and record.commit == plan.commits[s] for s, record in built.items())
    may_spare_builds = building.prebuilt or not (plan.existing or has_builds)
    if may_spare_builds and (
        unbuilt := plan_without_building(repository, request, building, wants_gpu)
    ):
        plan.prebuilt, plan.commits = unbuilt.prebuilt, {}
        plan.sources = {side: wheel for side, wheel in unbuilt.wheels.items() if side in sides}
        plan.warnings += filter(None, [unbuilt.warning])
        return repository
    for side, record in built.items():
        current = record and record.commit == plan.commits[side]
        if record and (not building.build or (current and any_ref_will_do)):
            plan.existing[side] = record.environment(names[side])
        else:
            alias = f"{names[side]}@{repository.key}"
            plan.sources[side] = Source(names[side], revision=plan.commits[side], alias=alias)
    return repository


def check_existing(plan: Plan, asked: BuildOptions) -> None:
    """Refuse packages or an index that were asked for an environment which is not to be made."""
    indexes = {REF: asked.ref_index, NEW: asked.new_index}
    for side, environment in plan.existing.items():
        flag = "--with" if asked.with_ else f"--{side}-index" if indexes[side] else None
        if flag and plan.is_for_pr and environment.locks:
            plan.warnings.append(
                f"{environment.name} is reused as it was built, whatever {flag} says."
            )
        elif flag:
            raise AbtestError(
                f"{flag} applies to environments that abtest creates. {environment.name} already "
                "exists, and nothing is installed into an existing one."
            )


def _completed(
    plan: Plan,
    repository: Repository | None,
    building: BuildOptions,
    wants_gpu: bool,
    listener: Listener,
) -> Plan:
    """Apply the options that bear on what is created."""
    indexes = {REF: building.ref_index, NEW: building.new_index}
    python = building.python or next((s.python for s in plan.sources.values() if s.python), None)
    if plan.sources and plan.existing and not python:
        python = venvs.python_of(next(iter(plan.existing.values())))
    projects = {}
    for side, source in plan.sources.items():
        if source.revision:
            repository = repository or Repository(building.repo, listener)
            commit = plan.commits.get(side) or repository.resolve(source.revision)
            projects[side] = Project(repository, commit)
    if len(projects) == len(SIDES):
        plan.projects = projects
    days = _days_of_packages(plan, projects)
    # The earlier one for both: a binary may not run with packages that came after its build.
    as_of = min(days.values(), default=None)
    if projects and not python:
        python = python_for([project.requires_python for project in projects.values()], as_of)
        python = None if python == OWN_PYTHON else python
    for side, source in plan.sources.items():
        own_python = building.python or source.python or python
        source = replace(source, index=indexes[side] or source.index, python=own_python)
        if project := projects.get(side):
            recipe = load_recipe(building.recipe or _usual_recipe(project, wants_gpu))
            plan.builds[side] = Build(
                project.repository, project.commit, recipe, own_python or OWN_PYTHON, days.get(side)
            )
            source = replace(
                source, revision=project.commit, pip=tuple(recipe.requires), as_of=as_of
            )
        if source.conda_specs:
            channels = source.channels or tuple(conda.configured_channels())
            source = replace(
                source, channels=(*filter(None, [source.index]), *channels), index=None
            )
        plan.sources[side] = with_extras(source, building.with_)
    return plan


def _days_of_packages(plan: Plan, projects: Mapping[str, Project]) -> dict[str, date]:
    """Empty unless every side is an old commit, which gets the packages of its own time."""
    days = {side: project.date for side, project in projects.items()}
    are_all_commits = bool(days) and len(days) == len(plan.sources) and not plan.existing
    if not are_all_commits or date.today() - max(days.values()) < _OLD_FROM:
        return {}
    # A PR may call for a package that its base's day did not have.
    return dict.fromkeys(days, max(days.values())) if plan.pull_request else days


def _usual_recipe(project: Project, wants_gpu: bool) -> str:
    trees = project.repository.git("ls-tree", project.commit, "aten/src/ATen", "torch/csrc")
    if not trees.count("\n"):
        return "default"
    return "pytorch-cuda" if wants_gpu else "pytorch-cpu"

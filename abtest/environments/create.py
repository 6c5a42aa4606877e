"""Carry out a plan: build, resolve and install whatever is not there yet."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.environments import builds, conda, managed, venvs
from abtest.environments.commands import CommandFailed, Log
from abtest.environments.environment import Environment
from abtest.environments.laid_over import DoesNotFit, listed
from abtest.environments.plan import Plan
from abtest.environments.prebuilt import Prebuilt, lay_over, what_is_compared
from abtest.environments.pythons import OWN_PYTHON
from abtest.environments.resolving import resolve_sides
from abtest.environments.sources import Source
from abtest.errors import AbtestError
from abtest.model.records import NEW, REF
from abtest.system.files import digest, write_whole
from abtest.system.listener import Listener
from abtest.system.privacy import without_credentials

_OTHER = {REF: NEW, NEW: REF}

Creator = Callable[[Path], Mapping[str, Any]]


def _answer_file(plan: Plan) -> Path:
    """Remembers which folders answered this very request, so that a second run resolves nothing."""
    sources = {side: _as_requested(source) for side, source in plan.sources.items()}
    wheels = {side: build.folder.name for side, build in plan.builds.items()}
    existing = {side: environment.prefix for side, environment in plan.existing.items()}
    return managed.folder() / ".requests" / digest(managed.FORMAT, sources, wheels, existing)


def _as_requested(source: Source) -> dict[str, Any]:
    """As the first release wrote it, so that the environments which it made are still found."""
    fields = vars(replace(source, name="", alias=None))
    return {k: v for k, v in fields.items() if k != "as_of" and (v or k != "wishes")}


def _already_made(plan: Plan) -> dict[str, managed.Record]:
    try:
        folders = json.loads(_answer_file(plan).read_bytes())
    except (OSError, ValueError):
        return {}
    return {
        side: record for side, name in folders.items() if (record := managed.whole_record(name))
    }


def changes_nothing(plan: Plan) -> bool:
    """Whether `create_environments` would only find what an earlier run made."""
    made = _already_made(plan)
    if plan.prebuilt or len(made) < len(plan.sources):
        return False
    aliases = {side: source.alias for side, source in plan.sources.items() if source.alias}
    return all(managed.has_name(alias, made[side]) for side, alias in aliases.items())


def describe_plan(plan: Plan) -> Iterator[str]:
    if plan.prebuilt:
        yield f"ref and new: copies of {plan.prebuilt.choices[0].about}, with nothing compiled"
        yield f"  they differ by the PR's changes to {listed(plan.prebuilt.change.installed)}"
        return
    made = _already_made(plan)
    for side in (REF, NEW):
        if environment := plan.existing.get(side):
            yield f"{side}: use {environment.name} ({environment.prefix})"
        elif source := plan.sources.get(side):
            commit = ""
            if build := plan.builds.get(side):
                commit = f" = {build.commit[:12]} ({build.repository.subject(build.commit)})"
            yield f"{side}: {source.name}{commit}"
            yield f"  {'reuse its environment' if side in made else _steps(plan, side)}"
        elif plan.is_shared:
            yield f"{side}: use the same environment"


def _steps(plan: Plan, side: str) -> str:
    source, build = plan.sources[side], plan.builds.get(side)
    packages = [*source.conda_specs, *source.pip]
    named = listed(packages)
    if source.is_conda:
        program = Path(conda.installer() or "py-rattler").name
        return without_credentials(
            f"create a conda environment with {program}: {named or 'as locked'}"
        )
    venv = f"create a venv of Python {source.python or OWN_PYTHON}"
    if named:
        venv += without_credentials(f" with {named}")
    if source.as_of:
        venv += f", from the packages of {source.as_of}"
    if build is None:
        return venv
    if build.wheel:
        return f"reuse its build, and {venv}"
    other = plan.builds.get(_OTHER[side])
    if other and (side == NEW or other.wheel) and build.can_borrow_from(other):
        return f"reuse the {_OTHER[side]} build, as only run-time files differ, and {venv}"
    return f"build it by the {build.recipe.name} recipe, and {venv}"


def create_environments(plan: Plan, may_build: bool, listener: Listener) -> dict[str, Environment]:
    """What it has to say about them is added to the plan's warnings."""
    environments = dict(plan.existing)
    try:
        if plan.prebuilt:
            environments = _laid_over(plan, plan.prebuilt, may_build, listener)
        if plan.sources:
            with managed.locked(_answer_file(plan), listener):
                records = _already_made(plan)
                if len(records) < len(plan.sources):
                    records = _create(plan, may_build, listener)
                    names = {side: record.prefix.name for side, record in records.items()}
                    write_whole(_answer_file(plan), json.dumps(names))
            for side, source in plan.sources.items():
                if source.alias:
                    managed.give_name(source.alias, records[side])
                environments[side] = records[side].environment(source.name)
    except OSError as error:
        place = error.filename or managed.folder()
        raise AbtestError(f"Cannot create the environments: {place}: {error.strerror}.") from error
    for environment in environments.values():
        managed.mark_used(environment)
    if plan.is_shared:
        environments[NEW] = environments[REF]
    return environments


def _laid_over(
    plan: Plan, prebuilt: Prebuilt, may_build: bool, listener: Listener
) -> dict[str, Environment]:
    for binaries in prebuilt.choices:
        try:
            base = binaries.place
            if isinstance(base, Source):
                base = create_environments(Plan(sources={REF: base}), may_build, listener)[REF]
            environments, edits = lay_over(base, prebuilt, may_build, listener)
        except (CommandFailed, DoesNotFit) as error:
            problem = f"{binaries.about} cannot be used: {error}"
            if binaries != prebuilt.choices[-1]:
                listener.say(problem.partition("\n")[0])
            continue
        plan.warnings.append(what_is_compared(binaries, edits))
        return environments
    raise AbtestError(
        f"{problem}\nName another environment with --prebuilt, or build both commits with --recipe."
    )


def _create(plan: Plan, may_build: bool, listener: Listener) -> dict[str, managed.Record]:
    logs = {side: Log(source.name, listener) for side, source in plan.sources.items()}
    sources = dict(plan.sources)
    for side, build in plan.builds.items():
        wheel = builds.ensure_wheel(
            build, plan.builds.get(_OTHER[side]), side, logs[side], may_build
        )
        sources[side] = replace(sources[side], pip=(wheel.as_uri(), *sources[side].pip))
    existing = next(iter(plan.existing.values()), None)
    creators = _conda_creators(sources, existing, logs)
    creators |= _venv_creators(sources, existing, plan.builds, logs)
    return {
        side: managed.ensure(folder, sources[side].name, create, listener, may_build)
        for side, (folder, create) in sorted(creators.items(), reverse=True)
    }


def _venv_creators(
    sources: Mapping[str, Source],
    existing: Environment | None,
    built: Mapping[str, builds.Build],
    logs: Mapping[str, Log],
) -> dict[str, tuple[str, Creator]]:
    sources = {side: source for side, source in sources.items() if not source.is_conda}
    installed = venvs.installed_pins(existing) if existing and sources else []
    requests, pins = resolve_sides(sources, installed, logs)

    def creator(side: str) -> tuple[str, Creator]:
        request, build = requests[side], built.get(side)
        lock = venvs.lock_text(request, pins[side])

        def create(prefix: Path) -> dict[str, Any]:
            venvs.create_venv(prefix, request.python, logs[side])
            venvs.install(prefix, request, pins[side], logs[side])
            managed.keep_lock(prefix, venvs.LOCK, lock)
            if build:
                for name in (builds.ABOUT, builds.BUILD_LOCK):
                    shutil.copy(build.folder / name, prefix / managed.LOCKS)
            return {"commit": build and build.commit}

        return f"{'git' if build else 'pip'}-{digest(lock)}", create

    return {side: creator(side) for side in requests}


def _conda_creators(
    sources: Mapping[str, Source], existing: Environment | None, logs: Mapping[str, Log]
) -> dict[str, tuple[str, Creator]]:
    requests = {}
    for side, source in sources.items():
        if source.conda_specs:
            specs = list(source.conda_specs)
            if "python" not in map(conda.package_name, specs):
                specs.append(f"python={source.python}" if source.python else "python")
            requests[side] = conda.CondaRequest(tuple(specs), source.channels)
    locks = {side: source.conda_lock for side, source in sources.items() if source.conda_lock}
    if requests:
        locks |= conda.lock_together(requests, existing.prefix if existing else None, logs)

    def creator(side: str) -> tuple[str, Creator]:
        source, lock = sources[side], locks[side]

        def create(prefix: Path) -> dict[str, Any]:
            conda.install(prefix, lock, logs[side])
            managed.keep_lock(prefix, conda.LOCK, conda.lock_text(lock))
            if source.variables:
                state = json.dumps({"env_vars": dict(source.variables)})
                write_whole(prefix / "conda-meta" / "state", state)
            if source.pip:
                environment = Environment.around(prefix / "bin" / "python", source.name)
                request = venvs.PipRequest(
                    source.pip, venvs.python_of(environment) or "", source.index
                )
                venvs.install(prefix, request, None, logs[side])
                pins = venvs.installed_pins(environment, by=("uv",))
                managed.keep_lock(prefix, venvs.LOCK, venvs.lock_text(request, pins))
            return {}

        urls = sorted(package["url"] for package in conda.packages(lock, "conda"))
        return f"conda-{digest(urls, source.pip, *source.variables)}", create

    return {side: creator(side) for side in locks}

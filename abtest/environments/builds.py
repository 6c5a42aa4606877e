"""Build a commit into a wheel, once for each recipe, Python and set of build settings."""

import functools
import json
import os
import shutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from errno import EDQUOT, ENOSPC
from pathlib import Path

from abtest.environments import managed, venvs
from abtest.environments.activation import activated_variables
from abtest.environments.build_settings import build_settings
from abtest.environments.commands import CommandFailed, Log, Unreachable
from abtest.environments.environment import Environment
from abtest.environments.git import Repository
from abtest.environments.recipes import Recipe
from abtest.environments.requirements import read_requirements
from abtest.environments.wheel_patch import CannotPatch, patch_wheel
from abtest.errors import AbtestError, BuildError
from abtest.system.files import digest, write_whole
from abtest.system.home import home
from abtest.system.privacy import shown_variables, without_credentials
from abtest.system.serial import to_data

FORMAT = 1
ABOUT, BUILD_LOCK = "build.json", "build-requirements.lock"


@dataclass(frozen=True)
class Build:
    repository: Repository
    commit: str
    recipe: Recipe
    python: str
    as_of: date | None = None
    """The day whose packages it is built with, if that is not today."""

    @property
    def folder(self) -> Path:
        what: list[object] = [
            FORMAT,
            self.repository.key,
            self.commit,
            self.recipe.build_key,
            self.python,
        ]
        # Left out if there are none, so that builds from before they counted are still found.
        if settings := build_settings(self.recipe.variables):
            what.append(settings)
        undated = home() / "builds" / f"{self.commit[:10]}-{digest(*what)}"
        # What was built against later packages runs with earlier ones too, but not the reverse.
        if not self.as_of or undated.exists():
            return undated
        return undated.with_name(f"{self.commit[:10]}-{digest(*what, 'dated')}")

    @property
    def wheel(self) -> Path | None:
        return next(self.folder.glob("*.whl"), None)

    def can_borrow_from(self, other: "Build") -> bool:
        changed = self.repository.changed_paths(other.commit, self.commit)
        return self.recipe.needs_no_compiling(changed)


def ensure_wheel(build: Build, other: Build | None, side: str, log: Log, may_build: bool) -> Path:
    """`other` is the other side's build: the source of shared tool versions, or of the binaries."""
    work = home() / "work" / build.folder.name
    with managed.locked(work, log.listener):
        if not build.wheel:
            if not may_build:
                raise AbtestError(f"{log.job} is not built, and --no-build forbids building it.")
            _make_wheel(build, other if other and other.wheel else None, work, side, log)
        assert build.wheel
        return build.wheel


def _make_wheel(build: Build, other: Build | None, work: Path, side: str, log: Log) -> None:
    """Made in `work` and then moved, so that a build's folder is always whole."""
    shutil.rmtree(work, ignore_errors=True)
    made = work / "wheels"
    made.mkdir(parents=True)
    if not (other and _borrow(build, other, made, log)):
        build.repository.check_out(build.commit, work / "source", log)
        # The build library passes the backend's warnings on. They are for the project's authors.
        with warnings.catch_warnings(action="ignore"):
            _compile(build, other, work, side, log)
    about = {
        "format": FORMAT,
        "repository": build.repository.shown,
        "commit": build.commit,
        "recipe": to_data(build.recipe) | {"variables": shown_variables(build.recipe.variables)},
    }
    write_whole(made / ABOUT, json.dumps(about, indent=1))
    build.folder.parent.mkdir(exist_ok=True)
    shutil.rmtree(build.folder, ignore_errors=True)
    made.rename(build.folder)
    shutil.rmtree(work, ignore_errors=True)


def _borrow(build: Build, other: Build, made: Path, log: Log) -> bool:
    assert other.wheel
    if not build.can_borrow_from(other):
        return False
    repository = build.repository
    changes = {
        path: (repository.content(other.commit, path), repository.content(build.commit, path))
        for path in repository.changed_paths(other.commit, build.commit)
    }
    try:
        patch_wheel(
            other.wheel,
            made / other.wheel.name,
            changes,
            lambda path: repository.content(other.commit, path),
        )
    except CannotPatch as reason:
        log.listener.say(f"{log.job}: building after all, because {reason}.")
        return False
    shutil.copy(other.folder / BUILD_LOCK, made)
    return True


def _compile(build: Build, other: Build | None, work: Path, side: str, log: Log) -> None:
    from build import BuildBackendException, BuildException, ProjectBuilder

    recipe, tools, made = build.recipe, work / "tools", work / "wheels"
    source = work / "source" / recipe.subdirectory
    venvs.create_venv(tools, build.python, log)
    python = tools / "bin" / "python"
    places = {"source": source, "tools": tools, "wheels": made, "python": python}
    variables = activated_variables(Environment.around(python, "tools"))
    if recipe.compiler_cache:
        variables |= _compiler_cache(work, log)
    log.given = {name: _filled(value, places) for name, value in recipe.variables.items()}
    variables |= log.given
    preferred = (other.folder / BUILD_LOCK).read_text().splitlines() if other else []

    def run(
        cmd: Sequence[str],
        cwd: str | None = None,
        extra_environ: Mapping[str, str] | None = None,
    ) -> None:
        log.run("building", cmd, variables | dict(extra_environ or {}), cwd or source)

    def install(lines: Sequence[str]) -> None:
        request = venvs.PipRequest(tuple(lines), build.python)
        # An index may not say when its files were published.
        requests = dict.fromkeys([replace(request, as_of=build.as_of), request])
        attempts = [functools.partial(venvs.resolve, each, preferred, log) for each in requests]
        pins = venvs.first_that_resolves(attempts) if lines else []
        if pins:
            venvs.install(tools, request, pins, log)
        write_whole(made / BUILD_LOCK, without_credentials("".join(f"{pin}\n" for pin in pins)))

    try:
        is_standard = (source / "pyproject.toml").exists() or (source / "setup.py").exists()
        builder = None
        needs = list(recipe.build_requires)
        if is_standard or not recipe.command:
            builder = ProjectBuilder(source, str(python), run)
            needs += sorted(builder.build_system_requires)
        for name in recipe.requirement_files:
            if (source / name).exists():
                needs += read_requirements(source / name)
        install(needs)
        for command in recipe.before:
            run([_filled(word, places) for word in command])
        if recipe.command or not builder:
            run([_filled(word, places) for word in recipe.command])
        else:
            if more := sorted(builder.get_requires_for_build("wheel")):
                install(needs + more)
            builder.build("wheel", made)
    except (BuildBackendException, BuildException, CommandFailed) as error:
        cause = getattr(error, "exception", error)
        is_full = getattr(cause, "errno", None) in (ENOSPC, EDQUOT)
        if is_full or type(cause) in (AbtestError, Unreachable):
            raise cause from None  # The machine's fault, and not the commit's.
        message = str(cause) if isinstance(cause, CommandFailed) else f"{log.job}: {error}"
        raise BuildError(message, side) from error
    if len(wheels := list(made.glob("*.whl"))) != 1:
        raise BuildError(
            f"{log.job}: the recipe left {len(wheels)} wheels in {{wheels}}, not 1.", side
        )


def _filled(text: str, places: Mapping[str, Path]) -> str:
    for name, path in places.items():
        text = text.replace(f"{{{name}}}", str(path))
    return text


def _compiler_cache(work: Path, log: Log) -> dict[str, str]:
    if not (ccache := shutil.which("ccache")):
        log.listener.say("ccache is not installed, so each side is compiled from nothing.")
        return {}
    return {
        **{f"CMAKE_{language}_COMPILER_LAUNCHER": ccache for language in ("C", "CXX", "CUDA")},
        "CCACHE_DIR": os.environ.get("CCACHE_DIR", str(home() / "ccache")),
        "CCACHE_MAXSIZE": os.environ.get("CCACHE_MAXSIZE", "25G"),
        # The sides are built in different folders; only relative paths let them share objects.
        "CCACHE_BASEDIR": str(work.resolve()),
        "CCACHE_NOHASHDIR": "1",
    }

"""The packages in which two environments differ, and which of them cannot move alone."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from abtest.environments import venvs
from abtest.environments.environment import Environment
from abtest.errors import AbtestError

Accepts = Callable[["Package"], bool]


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    pin: str
    """As its installer takes it."""
    content: object
    """Equal for two installations of one build."""
    files: tuple[str, ...]
    """From the environment's prefix."""
    needs: Mapping[str, Accepts]
    """By name, whether an installed package suits it."""
    conda_record: Path | None = None


@dataclass(frozen=True)
class Upgrade:
    """Either side may lack the package."""

    name: str
    ref: Package | None
    new: Package | None
    needs: frozenset[str]
    """The upgrades without which this one breaks a declared requirement."""
    dependents: int
    """How many other upgraded packages import it, directly or not."""


def upgrades_between(ref: Environment, new: Environment) -> dict[str, Upgrade]:
    _check_alike(ref, new)
    before, after = _packages(ref), _packages(new)
    changed = {
        name
        for name in {*before, *after}
        if not (name in before and name in after and before[name].content == after[name].content)
    }
    needs: dict[str, set[str]] = {name: set() for name in changed}
    users: dict[str, set[str]] = {name: set() for name in changed}
    for name in changed:
        for other, accepts in after[name].needs.items() if name in after else ():
            if other in changed:
                users[other].add(name)
                if other not in before or not accepts(before[other]):
                    needs[name].add(other)
        for other, accepts in before[name].needs.items() if name in before else ():
            if other in changed and (other not in after or not accepts(after[other])):
                needs[other].add(name)
    return {
        name: Upgrade(
            name,
            before.get(name),
            after.get(name),
            _reached(name, needs),
            len(_reached(name, users)),
        )
        for name in sorted(changed)
    }


def _reached(start: str, edges: Mapping[str, set[str]]) -> frozenset[str]:
    found, latest = set[str](), {start}
    while latest := {name for each in latest for name in edges[each]} - found:
        found |= latest
    return frozenset(found - {start})


def _check_alike(ref: Environment, new: Environment) -> None:
    for environment in (ref, new):
        if environment.kind == "interpreter":
            raise AbtestError(
                f"--packages needs venvs or conda environments, and {environment.name} is neither. "
                "`abtest env snapshot` makes a venv of it."
            )
    if ref.kind != new.kind:
        raise AbtestError("--packages cannot mix a venv's packages with a conda environment's.")
    if (before := venvs.python_of(ref)) != (after := venvs.python_of(new)):
        raise AbtestError(
            f"--packages cannot mix packages for Python {before} with those for {after}. Make both "
            "environments with one Python, and compare the Pythons by themselves."
        )


def _packages(environment: Environment) -> dict[str, Package]:
    records = sorted((environment.prefix / "conda-meta").glob("*.json"))
    found = {package.name: package for package in map(_from_conda, records)}
    of_conda = {file for package in found.values() for file in package.files}
    for distribution in distributions(path=list(map(str, environment.site_folders()))):
        package = _from_pip(distribution, environment.prefix.resolve())
        if package.files and not of_conda.issuperset(f for f in package.files if "-info/" in f):
            found[package.name] = package
    return found


def _from_conda(record: Path) -> Package:
    import rattler

    about = json.loads(record.read_bytes())

    def accepting(spec: str) -> Accepts:
        return lambda other: (
            not other.conda_record
            or rattler.MatchSpec(spec).matches(rattler.PrefixRecord.from_path(other.conda_record))
        )

    return Package(
        name=canonicalize_name(about["name"]),
        version=about["version"],
        pin=f"{about['name']}={about['version']}={about['build']}",
        content=(about["version"], about["build"]),
        files=(*about["files"], f"conda-meta/{record.name}"),
        needs={canonicalize_name(spec.split()[0]): accepting(spec) for spec in about["depends"]},
        conda_record=record,
    )


def _from_pip(distribution: Distribution, prefix: Path) -> Package:
    name, files = canonicalize_name(distribution.metadata["Name"] or ""), distribution.files or []
    # Scripts hold their environment's path, and the installer leaves notes of its own.
    own = (f for f in files if f.hash and f.parts[0] != ".." and "-info/" not in f.as_posix())
    paths = (os.path.relpath(str(distribution.locate_file(file)), prefix) for file in files)
    return Package(
        name=name,
        version=distribution.version,
        pin=f"{name}=={distribution.version}",
        content=(distribution.version, {(str(f), f.hash and f.hash.value) for f in own}),
        files=tuple(path for path in paths if not path.startswith("..")),
        needs=dict(_requirements(distribution)),
    )


def _requirements(distribution: Distribution) -> Iterator[tuple[str, Accepts]]:
    for line in distribution.requires or ():
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue

        def accepts(other: Package, requirement: Requirement = requirement) -> bool:
            return requirement.specifier.contains(other.version, prereleases=True)

        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield canonicalize_name(requirement.name), accepts

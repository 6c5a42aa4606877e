"""What an ENV argument asks for: an existing environment, or something to create."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from abtest.environments import conda
from abtest.environments.conda_settings import read_yaml
from abtest.environments.environment import Environment
from abtest.environments.find import find_environment, look_for
from abtest.environments.requirements import (
    REQUIREMENT_FILES,
    looks_like_path,
    read_lines,
    read_requirements,
    read_specs,
    split_specs,
)
from abtest.environments.venvs import LOCK, locked_python
from abtest.errors import AbtestError
from abtest.system.files import read_text
from abtest.system.home import shipped_envs
from abtest.system.privacy import without_credentials


@dataclass(frozen=True)
class Source:
    """An environment to create: a venv, unless it has conda specs or a conda lock."""

    name: str
    pip: tuple[str, ...] = ()
    conda_specs: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    conda_lock: conda.Lock | None = None
    variables: tuple[tuple[str, str], ...] = ()
    """An environment.yml's own, set on activation."""
    revision: str | None = None
    python: str | None = None
    index: str | None = None
    alias: str | None = None
    """The name to give it."""
    wishes: tuple[str, ...] = ()
    """What its benchmarks need. Other versions will do if these cannot be had."""
    as_of: date | None = None

    @property
    def is_conda(self) -> bool:
        return bool(self.conda_specs or self.conda_lock)


def shipped_source(name: str) -> Source | None:
    """An environment pinned in `envs/`, such as ref_demo."""
    file = next((path for path in shipped_envs().glob("*.yml") if path.stem == name), None)
    return replace(_from_yaml(file, name), alias=name) if file else None


def read_source(spec: str) -> Environment | Source:
    name = without_credentials(spec)
    start, colon, rest = spec.partition(":")
    scheme = start.lower() if colon else None
    path = Path(os.path.expanduser(spec))
    if scheme == "pip":
        return Source(name, pip=tuple(read_specs(split_specs(rest), Path())))
    if scheme == "conda":
        return Source(name, conda_specs=tuple(split_specs(rest)))
    if scheme == "git":
        if not rest.strip():
            raise AbtestError(
                "git: needs a revision, such as git:main, or git:. for the working tree."
            )
        return Source(name, revision=rest.strip())
    if path.suffix.lower() in (".yml", ".yaml") and not path.is_dir():
        return _from_yaml(path, name)
    if path.suffix.lower() in REQUIREMENT_FILES and not path.is_dir():
        if not (lines := read_requirements(path)):
            raise AbtestError(f"{path} lists no packages.")
        return Source(name, pip=tuple(lines), python=locked_python(read_text(path)))
    return look_for(spec) or shipped_source(spec) or find_environment(spec)


def _from_yaml(path: Path, name: str) -> Source:
    document = read_yaml(path)
    if isinstance(document, dict) and "package" in document:
        return _from_lock(document, path, name)
    items = document.get("dependencies") if isinstance(document, dict) else None
    if not isinstance(items, list) or not items:
        raise AbtestError(
            f"{path} is neither an environment.yml with dependencies nor a conda-lock.yml."
        )
    specs, pip = [], []
    for item in items:
        if isinstance(item, dict) and list(item) == ["pip"] and isinstance(item["pip"], list):
            pip += read_lines(list(map(str, item["pip"])), path)
        elif isinstance(item, str) and not item.startswith("-"):
            specs.append(item)
        else:
            raise AbtestError(f"{path}: {item!r} is not a package.")
    channels = document.get("channels") or ()
    channels = tuple(map(str, channels if isinstance(channels, list | tuple) else [channels]))
    if not isinstance(declared := document.get("variables") or {}, dict):
        raise AbtestError(f"{path}: variables must be a table of names and values.")
    variables = tuple((str(key), str(value)) for key, value in declared.items())
    return Source(name, tuple(pip), tuple(specs or ["python"]), channels, variables=variables)


def _from_lock(lock: conda.Lock, path: Path, name: str) -> Source:
    try:
        if lock.get("version", 1) != 1 or not all(
            package["url"] for package in conda.packages(lock, "conda")
        ):
            raise ValueError("only format 1 is known")
        if not conda.packages(lock, "conda"):
            raise ValueError(f"it locks nothing for {conda.subdir()}")
        pip = [f"{package['name']} @ {package['url']}" for package in conda.packages(lock, "pip")]
    except (KeyError, TypeError, ValueError) as error:
        raise AbtestError(f"{path} is not a usable conda-lock.yml: {error}.") from error
    # abtest keeps a conda environment's pip packages in a second lock, beside the first.
    if (beside := path.with_name(LOCK)).is_file() and path.name == conda.LOCK:
        pip += read_requirements(beside)
    return Source(name, pip=tuple(dict.fromkeys(pip)), conda_lock=lock)


def with_extras(source: Source, extras: Sequence[str]) -> Source:
    """Add `--with` packages: plain specs by the side's own installer, the rest by pip."""
    pip, specs = list(source.pip), list(source.conda_specs)
    for extra in extras:
        scheme, _, rest = extra.partition(":")
        if scheme == "conda" or extra.endswith((".yml", ".yaml")):
            if not specs:
                raise AbtestError(
                    f"--with {extra}: conda packages cannot be added to {source.name}."
                )
            if scheme == "conda":
                specs += split_specs(rest)
            else:
                listed = _from_yaml(Path(extra), extra)
                specs += listed.conda_specs
                pip += listed.pip
        elif specs and scheme != "pip" and not looks_like_path(extra) and "://" not in extra:
            specs += split_specs(extra)
        else:
            pip += read_specs(split_specs(rest if scheme == "pip" else extra), Path())
    return replace(source, pip=tuple(pip), conda_specs=tuple(specs))

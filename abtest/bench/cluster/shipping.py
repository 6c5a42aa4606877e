"""Get a side's environment onto a node: by its path if that is shared, else from its lock."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from abtest.environments import conda, managed, venvs
from abtest.environments.create import create_environments
from abtest.environments.environment import Environment
from abtest.environments.fingerprint import conda_packages
from abtest.environments.plan import plan_specs
from abtest.environments.requirements import path_of
from abtest.errors import AbtestError
from abtest.model.records import NEW
from abtest.options.groups import BuildOptions
from abtest.system.files import content_digest, digest, write_whole
from abtest.system.home import home
from abtest.system.listener import Listener

_LOCAL_WHEEL = re.compile(r"file://\S+\.whl")


@dataclass(frozen=True)
class Recipe:
    """All that makes an environment again: its locks, and the wheels that were built for it."""

    locks: Mapping[str, str]
    wheels: Mapping[str, bytes]
    """By their address in the lock."""


def installation_mark(environment: Environment) -> str:
    """Equal where a path holds the same packages, and so not for a node's own stale copy."""
    if not environment.python.exists() or managed.is_half_built(environment.prefix):
        return ""
    if environment.locks:  # Its folder is named after its content.
        return "whole"
    records = (f for site in environment.site_folders() for f in site.glob("*.dist-info/RECORD"))
    return digest(sorted(map(content_digest, records)), conda_packages(environment))


def recipe_of(environment: Environment) -> Recipe:
    locks = {
        f.name: f.read_text("utf-8")
        for f in environment.locks
        if f.name in (conda.LOCK, venvs.LOCK)
    }
    if not locks or environment.frozen_from:
        raise AbtestError(
            f"A node lacks {environment.prefix}, or has other packages there, and there is no lock "
            "to build it from. Share that path, or let abtest create the environment."
        )
    addresses = _LOCAL_WHEEL.findall(locks.get(venvs.LOCK, ""))
    return Recipe(locks, {address: path_of(address).read_bytes() for address in addresses})


def built_from(recipe: Recipe, original: Environment) -> Environment:
    """Once: later runs find it in the node's own home."""
    folder = home() / "sources" / f"lock-{digest(recipe.locks)}"
    with managed.locked(folder, Listener()):
        folder.mkdir(exist_ok=True)
        for name, text in recipe.locks.items():
            for address, content in recipe.wheels.items():
                if not (wheel := folder / path_of(address).name).exists():
                    write_whole(wheel, content)
                text = text.replace(address, wheel.as_uri())
            write_whole(folder / name, text)
    lock = folder / (conda.LOCK if conda.LOCK in recipe.locks else venvs.LOCK)
    plan = plan_specs({NEW: str(lock)}, BuildOptions(), False, Listener())
    made = create_environments(plan, True, Listener())[NEW]
    return replace(made, name=original.name, commit=original.commit)

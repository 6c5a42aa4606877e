"""What is installed in an environment, read from its files."""

import json
from pathlib import Path

from abtest.environments import conda, venvs
from abtest.environments.environment import Environment
from abtest.environments.fingerprint import conda_packages
from abtest.environments.requirements import project_name
from abtest.model.results import Difference
from abtest.system.privacy import without_credentials


def package_differences(ref: Environment, new: Environment) -> list[Difference]:
    left, right = _versions(ref), _versions(new)
    return [
        Difference(name, left.get(name), right.get(name))
        for name in left | right
        if left.get(name) != right.get(name)
    ]


def _versions(environment: Environment) -> dict[str, str | None]:
    pins = {
        str(project_name(pin)): pin.partition("==")[2] for pin in venvs.installed_pins(environment)
    }
    packages = dict(sorted((pins | conda_packages(environment)).items()))
    return {"Python": venvs.python_of(environment), "commit": environment.commit, **packages}


def locks_of(environment: Environment) -> dict[str, str]:
    """File names and contents, the main one first: those that were kept, or else new ones."""
    locks = {file.name: file.read_text("utf-8") for file in environment.locks}
    if not locks and environment.kind == "conda":
        locks[conda.LOCK] = conda.lock_text(_installed_conda_lock(environment.prefix))
    if not environment.locks:
        by = ("pip", "uv") if environment.kind == "conda" else None
        pins = venvs.installed_pins(environment, by)
        if pins or not locks:
            request = venvs.PipRequest((), venvs.python_of(environment) or "")
            locks[venvs.LOCK] = without_credentials(venvs.lock_text(request, pins))
    return {name: locks[name] for name in (conda.LOCK, venvs.LOCK, *locks) if name in locks}


def _installed_conda_lock(prefix: Path) -> conda.Lock:
    records = [json.loads(file.read_bytes()) for file in sorted(prefix.glob("conda-meta/*.json"))]
    return conda.lock_of(records, sorted({record["url"].rsplit("/", 2)[0] for record in records}))

"""The variables that a process gets when it runs in an environment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from abtest.environments.environment import Environment
from abtest.errors import AbtestError

# Any of these would let both sides load the same code.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONINSPECT", "VIRTUAL_ENV")
_DUMP = "import json, os; print(json.dumps(dict(os.environ)))"
_SOURCE_EACH = 'python=$1 dump=$2; shift 2; for s; do . "$s" >&2; done; exec "$python" -ISc "$dump"'


def activated_variables(environment: Environment) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    prefix = environment.prefix
    if environment.kind == "interpreter":
        return variables
    # Packages in ~/.local would shadow the environment's own, on both sides alike.
    variables["PYTHONNOUSERSITE"] = "1"
    variables["PATH"] = os.pathsep.join([str(prefix / "bin"), variables.get("PATH", os.defpath)])
    if environment.library_path:
        folders = [*map(str, environment.library_path), variables.get("LD_LIBRARY_PATH")]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    if environment.kind == "venv":
        return variables | {"VIRTUAL_ENV": str(prefix)}
    variables |= {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": prefix.name}
    variables |= _declared_variables(prefix)
    scripts = sorted((prefix / "etc" / "conda" / "activate.d").glob("*.sh"))
    return _after_sourcing(scripts, variables) if scripts else variables


def _declared_variables(prefix: Path) -> dict[str, str]:
    """From packages, and from `conda env config vars set`."""
    declared: dict[str, Any] = {}
    for file in sorted((prefix / "etc" / "conda" / "env_vars.d").glob("*.json")):
        declared |= _read_json(file, prefix)
    declared |= _read_json(prefix / "conda-meta" / "state", prefix).get("env_vars", {})
    return {name: str(value) for name, value in declared.items() if value != "***unset***"}


def _read_json(file: Path, prefix: Path) -> Any:
    try:
        return json.loads(file.read_bytes()) if file.exists() else {}
    except (OSError, ValueError) as error:
        raise AbtestError(f"Cannot activate {prefix}: {file} is unreadable.") from error


def _after_sourcing(scripts: list[Path], variables: dict[str, str]) -> dict[str, str]:
    shell = shutil.which("bash") or "/bin/sh"
    command = [shell, "-c", _SOURCE_EACH, "activate", sys.executable, _DUMP, *map(str, scripts)]
    try:
        done = subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
        return dict(json.loads(done.stdout))
    except subprocess.TimeoutExpired as error:
        raise AbtestError(f"The scripts in {scripts[0].parent} did not finish.") from error
    except ValueError as error:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        raise AbtestError(f"The scripts in {scripts[0].parent} failed. {said}") from error

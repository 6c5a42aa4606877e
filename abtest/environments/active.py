"""The environment that the user's shell is in."""

import os
import shutil
import subprocess
from pathlib import Path

from abtest.environments.environment import Environment
from abtest.environments.find import at_path
from abtest.errors import AbtestError

_ASK_FOR_ONE = "Activate an environment, or give --ref ENV."
_START_TIMEOUT_S = 60


def active_environment() -> Environment:
    """The activated venv or conda environment, or else that of the `python` on PATH."""
    activated = {
        variable: Path(folder).absolute()
        for variable in ("VIRTUAL_ENV", "CONDA_PREFIX")
        if (folder := os.environ.get(variable))
    }
    if not activated:
        return at_path(_python_on_path(), "python")
    # Where one was activated inside the other, the later one comes first on PATH.
    variable = min(activated, key=lambda name: _place_on_path(activated[name] / "bin"))
    if not (prefix := activated[variable]).is_dir():
        raise AbtestError(f"${variable} is {prefix}, which is not a folder. {_ASK_FOR_ONE}")
    return at_path(prefix, prefix.name)


def _place_on_path(folder: Path) -> int:
    folders = [*map(Path, os.get_exec_path()), folder]
    return folders.index(folder)


def _python_on_path() -> Path:
    """The interpreter itself. What a pyenv shim starts depends on the folder that it runs in."""
    if not (found := shutil.which("python") or shutil.which("python3")):
        raise AbtestError(f"No environment is active, and PATH has no python. {_ASK_FOR_ONE}")
    try:
        executable = subprocess.check_output(
            [found, "-Ic", "import sys; print(sys.executable)"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_START_TIMEOUT_S,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise AbtestError(f"{found} is not a working Python 3. {_ASK_FOR_ONE}") from error
    return Path(os.fsdecode(executable).rstrip("\n"))

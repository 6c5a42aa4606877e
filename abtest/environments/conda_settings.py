"""The user's conda settings."""

import os
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.system.files import read_text


def read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise AbtestError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def conda_settings() -> dict[str, Any]:
    """The .condarc files, merged in conda's order: the later wins, and lists add up."""
    places = [
        *("/etc/conda/.condarc", "/etc/conda/condarc", "$CONDA_ROOT/.condarc"),
        *("$MAMBA_ROOT_PREFIX/.condarc", "$XDG_CONFIG_HOME/conda/.condarc"),
        *("~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc", "~/.mambarc"),
        *("$CONDA_PREFIX/.condarc", "$CONDARC", "$MAMBARC"),
    ]
    settings: dict[str, Any] = {}
    for place in places:
        path = Path(os.path.expandvars(place)).expanduser()
        found = read_yaml(path) if os.path.isfile(path) else None
        if not isinstance(found, dict):
            continue
        for key, value in found.items():
            earlier = settings.get(key)
            both_lists = isinstance(value, list) and isinstance(earlier, list)
            settings[key] = [*value, *settings[key]] if both_lists else value
    return settings

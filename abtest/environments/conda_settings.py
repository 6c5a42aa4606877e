"""The user's conda settings."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.system import limits
from abtest.system.files import read_text


def read_yaml(path: Path) -> Any:
    import yaml

    text = read_text(path)
    try:
        loader = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_size(root, limits.ITEMS_A_BYTE * len(text), path)
        return loader.construct_document(root)
    except (yaml.YAMLError, ValueError) as error:
        raise AbtestError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise AbtestError(
            f"{path} is nested too deeply: the limit is {limits.NESTING} levels."
        ) from error


def _check_size(root: Any, most_items: int, path: Path) -> None:
    """As it would be with every alias written out."""
    level, items = Counter([root]), 0
    for _ in range(limits.NESTING + 1):
        below: Counter[Any] = Counter()
        for node, times in level.items():
            for entry in node.value if isinstance(node.value, list) else ():
                below.update(dict.fromkeys(entry if isinstance(entry, tuple) else [entry], times))
        if (items := items + below.total()) > most_items:
            raise AbtestError(
                f"{path} repeats its aliases past the limit of {limits.ITEMS_A_BYTE} items a byte."
            )
        if not (level := below):
            return
    raise RecursionError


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

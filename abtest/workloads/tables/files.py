"""Find suite files, and give each workload's table with its file's defaults filled in."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from abtest.options import values
from abtest.system import limits
from abtest.system.files import read_toml
from abtest.workloads.located import located
from abtest.workloads.tables.keys import checked_table
from abtest.workloads.tables.workload import WORKLOAD_KEYS

_FILE_KEYS = ("workload", "defaults", "extends")
_CONFIG_FILES = ("abtest", "pyproject", "ruff", "pytest", "uv")


def suite_files(folder: Path) -> list[Path]:
    """A name that starts with `_` is for defaults that other files extend."""
    return sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() == ".toml"
        and not file.name.startswith(("_", "."))
        and file.stem not in _CONFIG_FILES
    )


def read_tables(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Each workload's place, for errors, and its keys over the file's defaults."""
    document = read_toml(path)
    with located(str(path)):
        document = checked_table(document, _FILE_KEYS)
        defaults = _defaults(document, [path])
        if not (tables := document.get("workload")):
            raise ValueError("there is no [[workload]] table")
    if not isinstance(tables, list):
        tables = [tables]
    found = []
    for number, table in enumerate(tables, 1):
        name = table.get("name") if isinstance(table, dict) else None
        place = f"{path}, workload {repr(name) if name else number}"
        with located(place):
            found.append((place, merged(defaults, table)))
    return found


def _defaults(document: Mapping[str, Any], chain: Sequence[Path]) -> dict[str, Any]:
    """`chain` has the files that led here by `extends`, ending with the document's."""
    inherited: dict[str, Any] = {}
    if "extends" in document:
        # Only the first says so, or a long chain would repeat the word for each file.
        with located("extends") if len(chain) == 1 else contextlib.nullcontext():
            base = chain[-1].parent / values.path(document["extends"])
            if base.resolve() in map(Path.resolve, chain):
                raise ValueError(f"{base.name} extends itself")
            if len(chain) > limits.NESTING:
                raise ValueError(f"more files extend each other than the limit of {limits.NESTING}")
            inherited = _defaults(checked_table(read_toml(base), _FILE_KEYS), [*chain, base])
    with located("defaults"):
        return merged(inherited, document.get("defaults", {}))


def merged(defaults: Mapping[str, Any], raw: Any) -> dict[str, Any]:
    """A workload's keys over the defaults. Tables and constraints add up."""
    table = dict(defaults)
    for key, value in checked_table(raw, WORKLOAD_KEYS).items():
        default = defaults.get(key)
        if isinstance(value, dict) and isinstance(default, dict):
            table[key] = default | value
        elif key == "constraints" and default:
            table[key] = values.many(values.text)(default) + values.many(values.text)(value)
        else:
            table[key] = value
    return table

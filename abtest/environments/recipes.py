"""Recipes: how a commit becomes a wheel. docs/pull-requests.md describes the keys."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.options import values
from abtest.system.files import read_toml
from abtest.system.home import shipped_envs

_DEEPEST_EXTENDS = 10


@dataclass(frozen=True)
class Recipe:
    name: str
    subdirectory: str = "."
    build_requires: Sequence[str] = ()
    requirement_files: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    before: Sequence[Sequence[str]] = ()
    command: Sequence[str] = ()
    compiler_cache: bool = False
    requires: Sequence[str] = ()
    run_time_only: Sequence[str] = ()

    @property
    def build_key(self) -> dict[str, Any]:
        """All that can change the wheel."""
        return {
            key: value
            for key, value in vars(self).items()
            if value and key not in ("name", "requires")
        }

    def needs_no_compiling(self, changed: Sequence[str]) -> bool:
        from pathspec import GitIgnoreSpec

        return all(map(GitIgnoreSpec.from_lines(self.run_time_only).match_file, changed))


def _command(value: Any) -> tuple[str, ...]:
    words = shlex.split(value) if isinstance(value, str) else value
    if not isinstance(words, list) or not words:
        raise ValueError(f"expected a command, got {value!r}")
    return tuple(map(values.text, words))


def _commands(value: Any) -> tuple[tuple[str, ...], ...]:
    return tuple(map(_command, value if isinstance(value, list) else [value]))


_READERS: Mapping[str, values.Reader[Any]] = {
    "subdirectory": values.name,
    "build_requires": values.many(values.name),
    "requirement_files": values.many(values.name),
    "variables": values.variables,
    "before": _commands,
    "command": _command,
    "compiler_cache": values.switch,
    "requires": values.many(values.name),
    "run_time_only": values.many(values.name),
}


def load_recipe(given: str | Mapping[str, Any], depth: int = 0) -> Recipe:
    """From a shipped recipe's name, a file, or the config's table."""
    shipped = {file.stem: file for file in (shipped_envs() / "recipes").glob("*.toml")}
    if isinstance(given, Mapping):
        name, table = "the config's", given
    elif given in shipped or Path(given).expanduser().is_file():
        name, table = given, read_toml(shipped.get(given) or Path(given).expanduser())
    else:
        raise AbtestError(f"There is no recipe or file {given!r}.{suggestion(given, shipped)}")
    table = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if depth > _DEEPEST_EXTENDS:
        raise AbtestError(f"The recipe {name} extends itself.")
    recipe = Recipe(name)
    if "extends" in table:
        recipe = replace(load_recipe(str(table.pop("extends")), depth + 1), name=name)
    for key, value in table.items():
        if key not in _READERS:
            raise AbtestError(f"Recipe {name}: unknown key {key!r}.{suggestion(key, _READERS)}")
        try:
            read = _READERS[key](value)
        except ValueError as error:
            raise AbtestError(f"Recipe {name}, {key}: {error}.") from error
        if key == "variables":
            read = {**recipe.variables, **read}
        recipe = replace(recipe, **{key: read})
    return recipe

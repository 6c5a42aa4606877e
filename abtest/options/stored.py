"""Options as a run or a bisection stores them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from abtest.options.flags import Flag, Given, read_values
from abtest.options.groups import BuildOptions
from abtest.system.privacy import shown_labels, shown_variables, without_credentials

_VARIABLES = ("ref_var", "new_var")
_MAY_HOLD_ADDRESSES = (*BuildOptions.flags(), "good", "bad", "envs", "ref", "new", "ray")


def as_stored(given: Given) -> dict[str, Any]:
    """As JSON, with absolute paths and without secrets."""
    return {name: _as_json(name, value) for name, value in given.items()}


def from_stored(stored: Mapping[str, Any], known: Mapping[str, Flag]) -> dict[str, Any]:
    """The `known` ones. A bisection that began in Python may have stored any command's."""
    return read_values({name: stored[name] for name in stored if name in known}, known)


def _as_json(name: str, value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_json(name, item) for item in value]
    if name in _VARIABLES:
        return shown_variables(value)
    if name == "label":
        return shown_labels(value)
    if name == "recipe" and isinstance(value, Mapping):
        return {**value, "variables": shown_variables(value.get("variables", {}))}
    if isinstance(value, Path):
        return str(value.absolute())
    if name in _MAY_HOLD_ADDRESSES and isinstance(value, str):
        return without_credentials(value)
    return value

"""Defaults for the flags, from abtest.toml or [tool.abtest]."""

import argparse
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.options import EXPORTS, FLAGS, Options, field_name, read_value
from abtest.system.files import read_text, read_toml

_PATHS = ("suite", "shapes", "path", "out", "resume", "from_", "state", "cache_file", *EXPORTS)
_PATHS_OR_NAMES = (
    "ref",
    "new",
    "baseline",
    "model",
    "repo",
    "recipe",
    "with_",
    "ref_index",
    "new_index",
)
_COMMAND_TABLES = ("nightly", "backends", "tune", "select")
_SOURCES = ("op", "op_collection", "suite", "shapes", "model")
_WORKLOADS = (*_SOURCES, "stmt", "setup", "restore")
# A flag on the command line sets aside the defaults that it would clash with.
_SETS_ASIDE = {
    "pr": ("ref", "new"),
    "ref": ("pr",),
    "new": ("pr", "test_variance"),
    "test_variance": ("new", "new_var"),
    **dict.fromkeys(_SOURCES, _WORKLOADS),
    "stmt": _SOURCES,
    "from_": ("ref", "new", "pr", *_WORKLOADS),
    "envs": ("good", "bad"),
    "good": ("envs",),
    "ray": ("cpus", "gpus"),
    "gpus": ("num_gpus",),
    "num_gpus": ("gpus",),
    "device": ("gpus", "num_gpus"),
}
_FOR_RESUMED_RUNS = ("budget", "cpus", "ray", *EXPORTS, "quiet")


def read_options(parsed: argparse.Namespace, configurable: Collection[str] = FLAGS) -> Options:
    """The command line, over the PR's or the command's own table, over the rest of the config."""
    typed = {k: v for k, v in vars(parsed).items() if k in FLAGS and v is not None}
    path, table = _find_config(parsed.config)
    try:
        per_pr = table.pop("pr") if isinstance(table.get("pr"), dict) else {}
        layers = {number: _checked(own, path) for number, own in per_pr.items()}
        merged = _with_command_table(table, path, parsed.command)
    except AbtestError as error:
        raise AbtestError(f"{path}: {error}") from error
    merged = _over(merged, layers.get(str(typed.get("pr")).removeprefix("#"), {}))
    # A resumed run has its own settings.
    usable = _FOR_RESUMED_RUNS if "resume" in typed else configurable
    merged = {name: value for name, value in merged.items() if name in usable and name in parsed}
    return Options.read(_over(merged, typed))


def _with_command_table(table: dict[str, Any], path: Path, command: str) -> dict[str, Any]:
    own = {key.lower(): table.pop(key) for key in list(table) if key.lower() in _COMMAND_TABLES}
    layers = {name: _checked(each, path) for name, each in own.items()}
    return _over(
        _checked(table, path), layers.get({"history": "nightly"}.get(command, command), {})
    )


def _over(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    set_aside = {name for flag, value in own.items() if value for name in _SETS_ASIDE.get(flag, ())}
    if "aten" in str(own.get("op")).lower():
        set_aside.discard("shapes")  # Such an op is picked out of them.
    return {name: value for name, value in defaults.items() if name not in set_aside} | dict(own)


def _find_config(given: str | None) -> tuple[Path, dict[str, Any]]:
    """The nearest one, from this folder up to the root of its repository."""
    if given:
        return Path(given), _table_in(Path(given))
    for folder in (Path.cwd(), *Path.cwd().parents):
        if os.path.isfile(own := folder / "abtest.toml"):
            return own, _table_in(own)
        shared = folder / "pyproject.toml"
        if (
            os.path.isfile(shared)
            and "abtest" in read_text(shared)
            and (table := _table_in(shared))
        ):
            return shared, table
        if os.path.exists(folder / ".git"):
            break
    return Path(), {}


def _table_in(path: Path) -> dict[str, Any]:
    document = read_toml(path)
    if path.name != "pyproject.toml" and "tool" not in document:
        return document
    tool = document.get("tool", {})
    if not isinstance(tool, dict) or not isinstance(tool.get("abtest", {}), dict):
        raise AbtestError(f"{path}: tool.abtest must be a table.")
    return dict(tool.get("abtest", {}))


def _checked(table: Any, config: Path) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise AbtestError(f"expected a table such as [pr.123] or [nightly], got {table!r}.")
    checked = {}
    for key, value in table.items():
        key = key.lstrip("-")
        if key.lower().startswith(("no-", "no_")) and isinstance(value, bool):
            key, value = key[3:], not value
        read = read_value(name := field_name(key), value)
        if name in ("op", "op_collection"):
            _check_built_in(name, read)
        relative = name in _PATHS + _PATHS_OR_NAMES and not isinstance(value, dict)
        if relative and isinstance(value, list):
            value = [_beside(config, name, item) for item in value]
        elif relative:
            value = _beside(config, name, value)
        checked[name] = value
    return checked


def _check_built_in(name: str, chosen: Collection[str]) -> None:
    from abtest.workloads.catalog import built_in, collection
    from abtest.workloads.recorded.replay import is_aten

    for each in chosen:
        if not is_aten(each):
            (built_in if name == "op" else collection)(each)


def _beside(config: Path, name: str, value: Any) -> str:
    """Paths in a config count from its own folder."""
    path = config.parent / os.path.expanduser(str(value))
    is_path = (name in _PATHS and value != "-") or (
        name in _PATHS_OR_NAMES and os.path.exists(path)
    )
    return str(path) if is_path and config.parent.absolute() != Path.cwd() else str(value)

"""Defaults for the flags, from abtest.toml or [tool.abtest]."""

import argparse
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from abtest.cli.catalog import ALL_FLAGS, COMMANDS
from abtest.errors import AbtestError
from abtest.options import HUGGING_FACE
from abtest.options.command import Command
from abtest.options.flags import Given, field_name, read_value, read_values
from abtest.options.groups import ExportOptions
from abtest.system.files import read_text, read_toml

# A resumed run has its own settings for the rest.
_FOR_RESUMED_RUNS = ("budget", "cpus", "ray", *ExportOptions.flags())


def read_options(parsed: argparse.Namespace) -> Given:
    """The command line, over the PR's or the command's own table, over the rest of the config."""
    command = COMMANDS[parsed.command_name]
    typed = {
        name: value
        for name, value in vars(parsed).items()
        if name in ALL_FLAGS and value is not None
    }
    path, table = _find_config(parsed.config)
    try:
        configured = _configured(table, path, command, str(typed.get("pr")).removeprefix("#"))
    except AbtestError as error:
        raise AbtestError(f"{path}: {error}") from error
    usable = {name for name in configured if name in parsed}
    if "resume" in typed:
        usable &= set(_FOR_RESUMED_RUNS)
    elif command.configurable:
        usable &= set(command.configurable(parsed))
    defaults = {name: value for name, value in configured.items() if name in usable}
    return read_values(_over(defaults, typed), ALL_FLAGS)


def _configured(table: Mapping[str, Any], path: Path, command: Command, pr: str) -> dict[str, Any]:
    """What the config says for this command and PR. The tables for others are checked too."""
    command_tables = {other.config_table for other in COMMANDS.values()}
    general: dict[str, Any] = {}
    by_command, by_pr = {}, {}
    for key, value in table.items():
        if key == "pr" and isinstance(value, dict):
            by_pr = {number: _checked(inner, path) for number, inner in value.items()}
        elif key.lower() in command_tables:
            by_command[key.lower()] = _checked(value, path)
        else:
            general[key] = value
    for_command = _over(_checked(general, path), by_command.get(command.config_table or "", {}))
    return _over(for_command, by_pr.get(pr, {}))


def _over(defaults: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    set_aside = {
        clashing
        for name, value in chosen.items()
        if value
        for clashing in ALL_FLAGS[name].sets_aside
    }
    if "aten" in str(chosen.get("op")).lower():
        set_aside.discard("shapes")  # Such an op is picked out of them.
    return {name: value for name, value in defaults.items() if name not in set_aside} | dict(chosen)


def _find_config(given: str | None) -> tuple[Path, dict[str, Any]]:
    """The nearest one, from this folder up to the root of its repository."""
    if given:
        return Path(given), _table_in(Path(given))
    for folder in (Path.cwd(), *Path.cwd().parents):
        dedicated, shared = folder / "abtest.toml", folder / "pyproject.toml"
        if os.path.isfile(dedicated):
            return dedicated, _table_in(dedicated)
        may_have_table = os.path.isfile(shared) and "abtest" in read_text(shared)
        if may_have_table and (table := _table_in(shared)):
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
    """By field name. Values stay as they were written, but for paths."""
    if not isinstance(table, dict):
        raise AbtestError(f"expected a table such as [pr.123] or [nightly], got {table!r}.")
    checked = {}
    for key, value in table.items():
        key = key.lstrip("-")
        if key.lower().startswith(("no-", "no_")) and isinstance(value, bool):
            key, value = key[len("no-") :], not value
        name, converted = field_name(key), read_value(key, value, ALL_FLAGS)
        if name in ("op", "op_collection"):
            _check_built_in(name, converted)
        if ALL_FLAGS[name].kind == "value" or isinstance(value, dict):
            checked[name] = value
        elif isinstance(value, list):
            checked[name] = [_beside(config, name, item) for item in value]
        else:
            checked[name] = _beside(config, name, value)
    return checked


def _check_built_in(option: str, chosen: Collection[str]) -> None:
    from abtest.workloads.catalog import built_in, collection
    from abtest.workloads.recorded.replay import is_aten

    look_up = built_in if option == "op" else collection
    for name in chosen:
        if not is_aten(name):
            look_up(name)


def _beside(config: Path, name: str, value: Any) -> str:
    """Paths in a config count from its own folder."""
    if name == "model" and str(value).startswith(HUGGING_FACE):
        return HUGGING_FACE + _beside(config, name, str(value).removeprefix(HUGGING_FACE))
    path = config.parent / os.path.expanduser(str(value))
    is_path = value != "-" if ALL_FLAGS[name].kind == "path" else os.path.exists(path)
    return str(path) if is_path and config.parent.absolute() != Path.cwd() else str(value)

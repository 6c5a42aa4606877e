"""The shape of an export, without its values."""

import csv
import json
from pathlib import Path

# Their keys are facts about the machine.
_OPEN_ENDED = ("packages", "conda_packages", "variables", "build", "other_machines")


def _walk(value, path):
    """Each value, with a path such as `cases[].clocks.wall`."""
    yield path, value
    if path.rpartition(".")[2] in _OPEN_ENDED:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, f"{path}[]")


def json_keys(file):
    """The keys of each object, at any depth."""
    keys = {}
    for path, value in _walk(json.loads(Path(file).read_text()), "$"):
        if value and isinstance(value, dict) and path.rpartition(".")[2] not in _OPEN_ENDED:
            keys[path] = list(dict.fromkeys([*keys.get(path, ()), *value]))
    return keys


def json_kinds(file):
    """Where there is text, a number or a truth value. Only for answers that involve no timing."""
    names = {str: "text", int: "number", float: "number", bool: "true or false"}
    paths = {}
    for path, value in _walk(json.loads(Path(file).read_text()), "$"):
        if type(value) in names:
            paths.setdefault(names[type(value)], {})[path] = None
    return {kind: list(found) for kind, found in paths.items()}


def csv_columns(file):
    with open(file, newline="") as stream:
        return next(csv.reader(stream))

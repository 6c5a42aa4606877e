"""For `record.py`: the public attributes of the release's results, from their annotations."""

import collections.abc
import dataclasses
import functools
import inspect
import types
import typing
from pathlib import Path

import pandas

from tests.promises.signatures import parameters_of

_PLAIN = {
    str: "text",
    int: "number",
    float: "number",
    bool: "flag",
    Path: "path",
    pandas.DataFrame: "table",
    typing.Any: "anything",
    types.NoneType: "anything",
}


def describe_classes(roots):
    """These, and every class that one of their attributes or methods leads to."""
    described, waiting = {}, list(roots)
    while waiting:
        cls = waiting.pop(0)
        if cls.__name__ not in described:
            described[cls.__name__] = _members(cls, waiting)
    return described


def _members(cls, waiting):
    members = {name: _promise(hint, waiting) for name, hint in _hints(cls).items()}
    for name, member in vars(cls).items():
        if name.startswith("_") or name in members:
            continue
        if isinstance(member, property):
            members[name] = _kind(_hints(member.fget)["return"], waiting)
        elif isinstance(member, functools.cached_property):
            members[name] = _kind(_hints(member.func)["return"], waiting)
        else:
            method = getattr(cls, name)
            takes = parameters_of(method)
            if not inspect.ismethod(method):
                takes.remove("self")
            members[name] = {"takes": takes, "gives": _kind(_hints(method)["return"], waiting)}
    return members


def _hints(annotated):
    return typing.get_type_hints(annotated, localns={"pandas": pandas})


def _promise(hint, waiting):
    if typing.get_origin(hint) is collections.abc.Callable:
        return {"takes": [], "gives": _kind(typing.get_args(hint)[1], waiting)}
    return _kind(hint, waiting)


def _kind(hint, waiting):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if hint in _PLAIN:
        return _PLAIN[hint]
    if dataclasses.is_dataclass(hint):
        waiting.append(hint)
        return hint.__name__
    if origin is typing.Literal:
        return "text"
    if origin in (typing.Union, types.UnionType):
        (present,) = (part for part in parts if part is not types.NoneType)
        return f"optional {_kind(present, waiting)}"
    if issubclass(origin, collections.abc.Mapping):
        return f"mapping to {_kind(parts[1], waiting)}"
    kinds = {_kind(part, waiting) for part in parts if part is not ...}
    return f"list of {kinds.pop() if len(kinds) == 1 else 'anything'}"

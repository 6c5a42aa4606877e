"""Dataclasses to and from the plain data that `json` writes, with field names as keys.

Values pass through as they are. A case's id is a digest of its JSON, so a stored 1 must not come
back as 1.0, whatever the field's annotation says.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, Self, TypeVar, get_origin

import cattrs
from cattrs.cols import list_structure_factory
from cattrs.v import format_exception

T = TypeVar("T")


def to_data(value: object) -> Any:
    """A dataclass, or a list or dict of them, as plain data."""
    return _converter.unstructure(value)


def from_data(kind: type[T], data: Any) -> T:
    """`kind` is a dataclass, or a type such as `list[Case]`. An absent key takes its default.

    Raises a ValueError that names the place of a key that is missing, unknown or of another type.
    """
    if is_dataclass(kind) and not isinstance(data, Mapping):
        raise ValueError(f"expected keys and values but found {data!r:.40}")
    try:
        return _converter.structure(data, kind)
    except (cattrs.BaseValidationError, TypeError, AttributeError) as error:
        first = cattrs.transform_error(error, format_exception=_describe)[0]
        problem, _, place = first.rpartition(" @ $")
        raise ValueError(f"{problem} at {place.lstrip('.')}" if place else problem) from error


class Serialisable:
    """For a dataclass that results expose, and whose JSON is its fields."""

    def to_json(self) -> dict[str, Any]:
        return dict(to_data(self))

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return from_data(cls, data)


def _describe(error: BaseException, expected: type | None) -> str:
    return str(error) if isinstance(error, _WrongType) else format_exception(error, expected)


class _WrongType(TypeError):
    pass


def _unconverted(accepted: tuple[type, ...], name: str) -> Callable[[Any, type], Any]:
    def check(value: Any, _: type) -> Any:
        if not isinstance(value, accepted):
            raise _WrongType(f"expected {name} but found {value!r:.40}")
        return value

    return check


def _is_sequence(kind: Any) -> bool:
    return get_origin(kind) is Sequence


def _make_converter() -> cattrs.Converter:
    converter = cattrs.Converter(
        forbid_extra_keys=True, unstruct_collection_overrides={tuple: tuple}
    )
    for number_type in (bool, int, float):
        converter.register_structure_hook(number_type, _unconverted((int, float), "a number"))
    converter.register_structure_hook(str, _unconverted((str,), "text"))
    # As lists, which is what results have always exposed. cattrs would make tuples.
    converter.register_structure_hook_factory(
        _is_sequence, lambda kind: list_structure_factory(kind, converter)
    )
    converter.register_unstructure_hook_func(lambda kind: kind is Any, cattrs.fns.identity)
    return converter


_converter = _make_converter()

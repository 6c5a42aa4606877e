"""How a flag is declared and read. It is also a config key, and a keyword in Python."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self

from abtest.errors import AbtestError, suggestion
from abtest.options import values

Given = Mapping[str, Any]
"""The options that a user has set, by field name, already checked and converted."""

_OTHER_SPELLINGS = {"with": "with_", "from": "from_", "k": "keyword"}


@dataclass(frozen=True)
class Flag:
    metavar: str
    """Empty for a switch."""
    read: values.Reader[Any]
    help: str
    default: Any = None
    kind: Literal["value", "path", "path or name"] = "value"
    """In a config file, a path counts from that file's folder."""
    sets_aside: tuple[str, ...] = ()
    """The flags whose values in a config file would clash with this one."""
    heading: str = ""
    """In `--help`, if it is not its group's."""
    short: str = ""
    takes_several: bool = False
    """As in `--envs A B C`."""
    if_bare: str = ""
    """Its value if it is given without one."""

    @property
    def repeats(self) -> bool:
        return self.default in ((), {}) or self.read is values.lines


def flag(metavar: str, read: values.Reader[Any], help: str, **more: Any) -> Any:
    """A field of a group. `more` holds further fields of `Flag`."""
    declared = Flag(metavar, read, help, **more)
    if declared.default == {}:
        return field(default_factory=dict, metadata={"flag": declared})
    return field(default=declared.default, metadata={"flag": declared})


def switch(help: str, default: bool = False, **more: Any) -> Any:
    return flag("", values.switch, help, default=default, **more)


@dataclass(frozen=True)
class OptionGroup:
    heading: ClassVar[str]

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        declared = {spec.name: spec.metadata["flag"] for spec in fields(cls)}
        return {
            name: replace(about, heading=about.heading or cls.heading)
            for name, about in declared.items()
        }

    @classmethod
    def of(cls, given: Given) -> Self:
        """Takes its own options out of `given`."""
        return cls(**{spec.name: given[spec.name] for spec in fields(cls) if spec.name in given})

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> Self:
        return cls.of(read_values(raw, cls.flags()))


def flags_of(groups: Iterable[type[OptionGroup]]) -> dict[str, Flag]:
    return {name: about for group in groups for name, about in group.flags().items()}


def flag_of(name: str) -> str:
    """As it is typed on a command line."""
    return "--" + name.rstrip("_").replace("_", "-")


def field_name(key: str) -> str:
    """The field that a config key or keyword argument stands for."""
    name = key.lower().replace("-", "_")
    return _OTHER_SPELLINGS.get(name, name)


def read_value(key: str, value: Any, known: Mapping[str, Flag]) -> Any:
    name = field_name(key)
    if name not in known:
        raise AbtestError(f"Unknown option {key!r}.{suggestion(name, known)}")
    try:
        return known[name].read(value)
    except ValueError as error:
        end = "" if str(error).endswith("?") else "."
        raise AbtestError(f"{flag_of(name)}: {error}{end}") from error


def read_values(raw: Mapping[str, Any], known: Mapping[str, Flag]) -> dict[str, Any]:
    """Check and convert values as people give them. None stands for the default."""
    return {
        field_name(key): read_value(key, value, known)
        for key, value in raw.items()
        if value is not None
    }

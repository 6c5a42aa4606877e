"""The groups that one whole comparison needs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from abtest.options.flags import Given, OptionGroup, flags_of, read_values
from abtest.options.groups import (
    BuildOptions,
    ControlOptions,
    MethodOptions,
    PlacementOptions,
    SideOptions,
    VerdictOptions,
    WorkloadOptions,
)

_GROUPS: Mapping[str, type[OptionGroup]] = {
    "sides": SideOptions,
    "building": BuildOptions,
    "workloads": WorkloadOptions,
    "placement": PlacementOptions,
    "verdicts": VerdictOptions,
    "method": MethodOptions,
    "control": ControlOptions,
}
RUN_GROUPS = tuple(_GROUPS.values())
RUN_FLAGS = flags_of(RUN_GROUPS)
_GROUP_OF = {name: attribute for attribute, group in _GROUPS.items() for name in group.flags()}


@dataclass(frozen=True)
class RunOptions:
    """For those who start a run. Whatever they call takes only the groups that it uses."""

    sides: SideOptions = field(default_factory=SideOptions)
    building: BuildOptions = field(default_factory=BuildOptions)
    workloads: WorkloadOptions = field(default_factory=WorkloadOptions)
    placement: PlacementOptions = field(default_factory=PlacementOptions)
    verdicts: VerdictOptions = field(default_factory=VerdictOptions)
    method: MethodOptions = field(default_factory=MethodOptions)
    control: ControlOptions = field(default_factory=ControlOptions)
    given: frozenset[str] = frozenset()
    """The options that were set, as opposed to left at their defaults."""

    @classmethod
    def of(cls, given: Given) -> Self:
        """Takes its own options out of `given`."""
        return cls().changed(**{name: given[name] for name in given.keys() & RUN_FLAGS.keys()})

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> Self:
        return cls.of(read_values(raw, RUN_FLAGS))

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(getattr(self, _GROUP_OF[name]), name) for name in names}

    def changed(self, **changes: Any) -> Self:
        """As if these had been given."""
        groups: dict[str, Any] = {}
        for name, value in changes.items():
            attribute = _GROUP_OF[name]
            group = groups.get(attribute, getattr(self, attribute))
            groups[attribute] = replace(group, **{name: value})
        return replace(self, **groups, given=self.given | changes.keys())

    def without(self, names: Collection[str]) -> Self:
        """As if these had not been given."""
        with_defaults = self.changed(**RunOptions().values(names))
        return replace(with_defaults, given=self.given - set(names))

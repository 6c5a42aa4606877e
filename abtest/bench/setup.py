"""All that a bench is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from abtest.bench.hardware import Hardware
from abtest.environments.environment import Environment
from abtest.model.case import Case
from abtest.options.groups import MethodOptions, PlacementOptions


@dataclass(frozen=True)
class Sides:
    """The two environments of a comparison, and how their processes are started."""

    environments: Mapping[str, Environment]
    variables: Mapping[str, Mapping[str, str]]
    """Those that the user sets on each side."""
    paths: Sequence[Path]
    """Folders that both can import from."""
    working_folder: Path
    moved: Mapping[str, str] = field(default_factory=dict)
    """On a node: where it keeps its copy of each folder that the cases name."""


@dataclass(frozen=True)
class Setup:
    sides: Sides
    hardware: Hardware
    cases: Sequence[Case]
    """They decide what is imported first. Others can be measured too."""
    placement: PlacementOptions
    method: MethodOptions
    weighs_memory: bool = False

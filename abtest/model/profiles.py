"""Where each side of a case spends its time, and what is to blame for the difference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

UNNAMED = "unnamed code"
"""The function of a frame in a library that has no symbol for it."""


@dataclass(frozen=True)
class Gain:
    """One entry of the two sides' profiles. Times are its own seconds in one call."""

    kind: str
    """"ATen op", "kernel", "module" or "Python function"."""
    name: str
    ref_s: float
    new_s: float


@dataclass(frozen=True)
class Frame:
    function: str
    file: str
    """From the top of its package, or a library's name, so that it is the same on both sides."""
    native: bool = False
    runtime: bool = False
    """It is part of Python, the C or C++ library, or their like, which everything calls."""
    touched: bool | None = None
    """Whether its code differs between the sides. None if that is not known."""


@dataclass(frozen=True)
class Stack:
    frames: Sequence[int]
    """Places in the list of frames, from the statement inwards."""
    samples: int


@dataclass(frozen=True)
class Sampled:
    frames: Sequence[Frame]
    stacks: Mapping[str, Sequence[Stack]]
    """By side."""
    call_s: Mapping[str, float]
    """Each side's time by its verdict, which its samples share out."""

    def seconds_a_sample(self, side: str) -> float:
        return self.call_s[side] / sum(stack.samples for stack in self.stacks[side])


@dataclass(frozen=True)
class Blamed:
    """A function, a GPU kernel or an imported module. Times are for one call of the statement."""

    function: str
    file: str
    native: bool
    ref_s: float
    new_s: float
    share: float
    """Of the change, from 0 to 1."""
    touched: bool | None = None
    part_of: str | None = None
    """An earlier entry whose time includes this one's. The other entries do not overlap."""
    role: Literal["", "caller", "callee"] = ""
    """What it is to that entry."""
    kernel: Literal["", "same", "other", "launches"] = ""
    """For a GPU kernel: it takes another time, runs on one side only, or is launched more often."""


@dataclass(frozen=True)
class Profile:
    case_id: str
    blame: Sequence[Blamed] = ()
    gains: Sequence[Gain] = ()
    sampled: Sampled | None = None
    unsampled: str = ""
    """Why there are no samples, if they were wanted."""

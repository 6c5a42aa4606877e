"""What a worker says about the results that a case's calls returned."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple

from abtest.model.reasons import Code


@dataclass(frozen=True)
class Summary:
    """What a case's first call was given, and what it gave."""

    problem: str = ""
    """Why the result cannot be compared."""
    problem_code: Code = "unreadable"
    digest: str = ""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """A digest of each variable that the statement names."""
    input_dtypes: Sequence[str] = ()
    input_shapes: Sequence[Sequence[int]] = ()
    has_model: bool = False
    random: bool = False
    """The call drew from a random generator."""
    unread: str = ""
    """A part of the result that cannot be compared."""
    inputs_s: float = math.inf
    """How long the inputs took to read."""

    @classmethod
    def read(cls, answer: Mapping[str, Any], scrub: Callable[[str], str]) -> "Summary":
        summary = cls(**answer)
        return replace(summary, problem=scrub(summary.problem), unread=scrub(summary.unread))


@dataclass(frozen=True)
class LaterCalls:
    """A stretch of untimed calls. It ends at the first result that is not the one before it."""

    digest: str = ""
    """Of the last result."""
    problem: str = ""
    """What the last call raised, or the reading of its result."""
    number: int = 0
    """Of the last call, among all that this process has made of the case."""
    count: int = 0
    seconds: float = 0.0
    drew_anew: bool = False
    """A random generator has moved on since the first call."""

    @classmethod
    def read(cls, answer: Mapping[str, Any], scrub: Callable[[str], str]) -> "LaterCalls":
        calls = cls(**answer)
        return replace(calls, problem=scrub(calls.problem))


@dataclass(frozen=True)
class SavedArray:
    path: str
    dtype: str
    shape: Sequence[int]
    start: int
    is_list: bool
    """It is a list of Python's floats, which need not be of one kind as an array's are."""


class Part(NamedTuple):
    path: str
    role: str
    """One of those in engine/outputs/parts.py."""
    is_float: bool
    text: str


@dataclass(frozen=True)
class SavedResult:
    file: BinaryIO
    scrub: Callable[[str], str]
    """To be applied to whatever is shown of it."""
    problem: str = ""
    arrays: Sequence[SavedArray] = ()
    parts: Sequence[Part] = ()
    ties_resolved: bool = False
    """Its indices were found right, and stand replaced by what they point to."""
    problem_code: Code = "unreadable"

    @classmethod
    def read(
        cls, file: BinaryIO, answer: Mapping[str, Any], scrub: Callable[[str], str]
    ) -> "SavedResult":
        if "problem" in answer:
            code = answer.get("problem_code", cls.problem_code)
            return cls(file, scrub, scrub(answer["problem"]), problem_code=code)
        file.seek(answer["table_start"])
        table = json.load(file)
        arrays = [SavedArray(*array) for array in table["arrays"]]
        parts = [Part(*part) for part in table["parts"]]
        return cls(file, scrub, "", arrays, parts, answer["ties_resolved"])

"""A case: one statement with concrete parameters, on one kind of device."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

from abtest.model.metrics import Metric
from abtest.system.serial import Serialisable

ITEM_BYTES = {
    "bool": 1,
    "uint8": 1,
    "int8": 1,
    "int16": 2,
    "int32": 4,
    "int64": 8,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "float64": 8,
    "complex32": 4,
    "complex64": 8,
    "complex128": 16,
}
WITH_INDICES = ("sort", "topk", "max", "min", "median", "mode", "kthvalue")
"""Ops that return values and their indices. Among equal values, any index is right."""
HELPERS = "_abtest_worker.helpers"
"""The package, in a worker, that generated cases import from."""


@dataclass(frozen=True)
class PytestFiles:
    """Those that hold a run's cases, and that one pytest session can collect."""

    files: Sequence[str]
    import_mode: str


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: str
    steps: tuple[int, ...]
    """The tensor is every `steps[d]`-th element of a larger one, along each dimension."""
    layout: tuple[int, ...]
    """Dimensions from the outermost in memory to the innermost."""
    strides: tuple[int, ...] = ()
    """As recorded from a real call. They stand in for `steps` and `layout`."""
    values: str = ""
    """"sorted", "reversed" or "few", if they are not random."""
    range: tuple[float, ...] = ()
    """The lowest and the highest value."""

    @property
    def numel(self) -> int:
        return prod(self.shape)

    @property
    def storage_items(self) -> int:
        count = self.numel * prod(self.steps)
        if self.strides and count:
            dimensions = zip(self.shape, self.strides, strict=True)
            count = 1 + sum((size - 1) * stride for size, stride in dimensions)
        return count

    @property
    def storage_bytes(self) -> int:
        return self.storage_items * ITEM_BYTES[self.dtype]

    @classmethod
    def plain(cls, shape: Sequence[int], dtype: str, **rest: Any) -> "TensorSpec":
        return cls(tuple(shape), dtype, (1,) * len(shape), tuple(range(len(shape))), **rest)


@dataclass(frozen=True)
class Check:
    """How the sides' results are compared."""

    code: str = ""
    """An expression over `result` for what to compare, if not the result itself."""
    rtol: float | None = None
    atol: float | None = None
    slack: float = 1.0
    """A factor on the usual tolerance, for an operator that amplifies rounding."""
    exact: bool = False
    """It only picks or moves elements, so it has nothing to round."""
    terms: float | None = None
    """How many numbers are added up for one element, where the shapes do not show it."""
    tf32: bool = False
    """On a GPU it may round float32 to TF32, as cuDNN does by default."""


@dataclass(frozen=True)
class Case(Serialisable):
    workload: str
    setup: str
    stmt: str
    params: Mapping[str, Any] = field(default_factory=dict)
    tensors: Mapping[str, TensorSpec] = field(default_factory=dict)
    device: str = "cpu"
    threads: int = 1
    restore: str = ""
    """Code that puts the inputs back before each call, outside the clock."""
    planted: float = 0.0
    """A slowdown added to the new side on purpose, as a fraction of its time."""
    mutates: bool = False
    requires: tuple[str, ...] = ()
    threshold: float | None = None
    """The workload's own threshold, in percent."""
    flops: float | None = None
    bytes: float | None = None
    """What a call reads and writes."""
    check: Check | None = None
    mode: str = "fwd"
    """Which passes its code makes."""
    host: str = ""
    """An expression for a function inside which the case is timed: see worker/child.py."""
    model: str = ""
    """The recording that this call comes from, and below, how often it was made there."""
    weight: int = 0
    model_calls: int = 0
    """How many the whole recording has."""
    skip: str = ""
    """Why it cannot run, if that is known beforehand."""
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For a side, variables over `params`: a backend, or a candidate's options."""
    stands_for: str = ""
    """The user's statement, where `stmt` runs it under a backend."""
    side_code: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a side, the "setup" or "stmt" that it runs in place of the one above."""
    metrics: tuple[Metric, ...] = ()
    """Its own. One with the name of a built-in metric stands in for that."""
    timed: bool = True
    """False if it only has numbers of its own."""
    whole_process: bool = False
    """Each call is a new process, which keeps nothing and has no later call."""

    @property
    def source(self) -> str:
        """The code that says what the result means."""
        return self.stands_for or self.stmt

    def on(self, side: str) -> "Case":
        """As that side runs it. Its id and seed are no longer the case's."""
        code = self.side_code.get(side, {})
        return replace(
            self,
            setup=code.get("setup", self.setup),
            stmt=code.get("stmt", self.stmt),
            params={**self.params, **self.variants.get(side, {})},
        )

    @cached_property
    def id(self) -> str:
        """Depends on what is run and on nothing else: not the seed, the order or the threshold."""
        content = {
            "workload": self.workload,
            "setup": self.setup,
            "stmt": self.stmt,
            "params": self.params,
            "tensors": {name: _identity(spec) for name, spec in self.tensors.items()},
            "device": self.device,
            "threads": self.threads,
            "restore": self.restore,
            "planted": self.planted,
            "host": self.host,
            "model": self.model,
            "variants": self.variants,
            "side_code": self.side_code,
        }
        # Leaving out empty fields lets a release add one without changing existing ids.
        text = json.dumps({key: value for key, value in content.items() if value}, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    @property
    def seed(self) -> int:
        return int(self.id, 16)

    @property
    def input_bytes(self) -> int:
        return sum(spec.storage_bytes for spec in self.tensors.values())


def _identity(spec: TensorSpec) -> dict[str, Any]:
    always = ("shape", "dtype", "steps", "layout")
    return {key: value for key, value in vars(spec).items() if value or key in always}

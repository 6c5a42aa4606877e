"""What a run observes. Records are appended as they arrive; every verdict is derived from them."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from abtest.model.reasons import NO_REASON, Reason, reasons_from_json, reasons_to_json
from abtest.model.reasons import FaultKind as FaultKind
from abtest.system.serial import from_data, to_data

REF = "ref"
NEW = "new"
SIDES = (REF, NEW)

OutputStatus = Literal["match", "differ", "unchecked"]


@dataclass(frozen=True)
class Timing:
    """One side's blocks in one replicate. Block i of ref and block i of new ran back to back."""

    loops: int
    wall: Sequence[float]
    """Seconds a call, for each block."""
    waited: Sequence[float] = ()
    """The part of `wall` for which other programs held the core."""
    device: Sequence[float] = ()
    """Seconds a call on the GPU itself, for each block."""
    first_call_s: float | None = None
    peak_bytes: int = 0
    peak_device_bytes: int = 0
    call_peak_bytes: int | None = None
    """What one call takes on its device beyond its inputs, if that was asked for."""
    compile_s: float | None = None
    """How long its backend took to get ready."""
    counts: Mapping[str, float] = field(default_factory=dict)
    """What else the calls did, such as their page faults. A name that is absent counts 0."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """Phrases for work that was "finished" for it, left "unfinished", or a "failed_child"."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Those that were watched, or are read from the turns."""

    @property
    def calls(self) -> int:
        return self.loops * len(self.wall)

    @property
    def own_wall(self) -> Sequence[float]:
        """Wall time, less the time that other programs took."""
        if not self.waited:
            return self.wall
        return list(map(operator.sub, self.wall, self.waited))


@dataclass(frozen=True)
class Stretch:
    """How a plain replicate is taken: one case, in processes that take no shortcuts."""

    seconds: float
    """For each side."""
    fresh: bool
    """Each side has a new interpreter, not a fork of one that has done the imports."""
    unbroken: bool
    """Each side runs all of its blocks in a row. Otherwise the sides take turns of two."""
    unshare: bool = False
    """A fork first copies the pages that it shares with its parent."""
    frozen: bool = False
    """A fork's collections skip what was imported, as in quick turns. It then starts sooner."""
    counts_only: bool = False
    """A few calls, to see whether they fault. Their times do not count."""
    cold_caches: bool = False
    """Each process has compile caches of its own, which begin empty."""
    under_valgrind: bool = False
    """Its instructions can be counted, and its times mean nothing."""
    single_turns: bool = False
    """A turn is one block in place of two."""


@dataclass(frozen=True)
class Replicate:
    """One case measured by one pair of worker processes."""

    case_id: str
    parent: int
    """Which pair of interpreters the workers were forked from."""
    lane: str
    sides: Mapping[str, Timing]
    cost_s: float
    totals: bool = False
    """Taken to be compared by total time, because the case showed stalls."""
    caveats: Sequence[Reason] = ()
    stretch: Stretch | None = None
    """None for a quick replicate."""

    @property
    def node(self) -> str:
        """Empty on a run of one machine."""
        return self.lane.rpartition("/")[0]


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    reason: str
    """What happened, in one line. For an exception, the fields below hold its pieces."""
    error: str = ""
    """The name of the exception's type."""
    message: str = ""
    place: str = ""
    """Where it was raised: "setup", "stmt" or "restore"."""


@dataclass(frozen=True)
class Failure:
    case_id: str
    sides: Mapping[str, Fault]
    confirmed: bool = True
    """False while an earlier case in the same process, or a neighbour's memory, may be to blame."""
    in_stretch: bool = False
    """It came in a plain replicate, after the quick ones had run."""

    def has_fault(self, kind: FaultKind) -> bool:
        return any(fault.kind == kind for fault in self.sides.values())


@dataclass(frozen=True)
class Skip:
    case_id: str
    reason: Reason


@dataclass(frozen=True)
class Outputs:
    """How the sides' results compared in one pair of processes."""

    case_id: str
    status: OutputStatus
    detail: Reason = NO_REASON
    """Where they differ, or why they are unchecked."""
    error: float | None = None
    """The largest absolute difference."""
    digests: Sequence[str] = ()
    """Of ref's result and of new's."""
    worst: Sequence[Any] = ()
    """The place of the worst element, and ref's and new's value there."""
    parts: Sequence[Sequence[Any]] = ()
    """The parts that differ, each as the fields of an `engine.outputs.parts.Difference`."""
    call: int = 1
    """The call whose results differ."""
    in_step: bool = False
    """Later calls were compared one against one."""
    changing: Sequence[str] = ()
    """The sides on which a later call's result was not the first one's."""
    strayed: Reason = NO_REASON
    """How a later result differed, if that was on one side only."""
    cheap: bool = False
    """The check took so little time that other processes may be checked too."""


@dataclass(frozen=True)
class Probe:
    """Some of a case's metrics, read by one pair of processes that did nothing else."""

    case_id: str
    parent: int
    lane: str
    sides: Mapping[str, Mapping[str, float]]
    """For each side, each metric's value."""
    cost_s: float
    fresh: bool = False
    """Each side had a new interpreter."""
    faults: Mapping[str, Mapping[str, Fault]] = field(default_factory=dict)
    """For a metric that could not be read, why on each side."""
    call_s: float = 0.0
    """The slower side's steady call, if `first_call` was read."""
    leak_calls: int = 0
    """Over how many calls the new side's memory was followed, if `leak` was read."""
    cache_filled: bool = False
    """A side's memory grew, and then stopped or slowed."""


Record = Replicate | Probe | Failure | Skip | Outputs

_RECORD_TYPES: dict[str, type[Record]] = {
    "replicate": Replicate,
    "probe": Probe,
    "failure": Failure,
    "skip": Skip,
    "outputs": Outputs,
}
# Named, so that a large run's millions of times are not searched for reasons.
_FIELDS_WITH_REASONS = ("caveats", "reason", "detail", "strayed", "parts")


def record_to_json(record: Record) -> dict[str, Any]:
    data = {"type": type(record).__name__.lower(), **to_data(record)}
    for name in _FIELDS_WITH_REASONS:
        if value := data.pop(name, None):
            data[name] = reasons_to_json(value)
    return data


def record_from_json(data: Mapping[str, Any]) -> Record:
    fields = dict(data)
    if (type_name := fields.pop("type")) not in _RECORD_TYPES:
        raise ValueError(f"unknown record type {type_name!r}")
    for name in _FIELDS_WITH_REASONS:
        if name in fields:
            fields[name] = reasons_from_json(fields[name])
    return from_data(_RECORD_TYPES[type_name], fields)

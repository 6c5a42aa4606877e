"""All that the engine needs of a machine. Tests put a seeded fake behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, Protocol

from abtest.lanes.returned import LaterCalls, SavedResult, Summary
from abtest.model.case import Case
from abtest.model.records import Fault, FaultKind, Stretch


class WorkerFault(Exception):
    def __init__(self, kind: FaultKind, reason: str, **pieces: str) -> None:
        super().__init__(reason)
        self.fault = Fault(kind, reason, **pieces)


class Cancelled(Exception):
    """The run is over, and whatever was in flight is abandoned."""


class LaneLost(Exception):
    """Its machine is gone. Other lanes can do what it had in hand."""


@dataclass(frozen=True)
class Block:
    """Seconds a call, over one block of calls."""

    wall: float
    waited: float = 0.0
    changed: Sequence[str] = ()
    """The inputs that the first call changed, if they were being watched."""
    counts: Mapping[str, float] = field(default_factory=dict)
    """Page faults, sleeps, collections and the time of other threads, each for one call."""
    untimed: float = 0.0
    """What a call keeps the process busy with besides, such as `restore`."""


@dataclass(frozen=True)
class DeviceBlock:
    seconds: float
    """A call, by the GPU's own clock."""
    synchronises: bool = False
    """The statement waits for the GPU, so launch time could not be kept out."""
    blind: bool = False


@dataclass(frozen=True)
class Usage:
    peak_bytes: int = 0
    peak_device_bytes: int = 0
    counts: Mapping[str, float] = field(default_factory=dict)
    """What the process held at the end, such as its threads."""
    notes: Mapping[str, str] = field(default_factory=dict)
    used_up: Sequence[str] = ()
    """The inputs that the calls read or drained, if they were being watched."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Those of the case's own that are read from its turns."""


@dataclass(frozen=True)
class CallPeak:
    """What one call takes, in a process that has no free memory at hand."""

    bytes: int
    """In the worker itself, or for a GPU case on the GPU."""
    page_faults: float = 0
    other_bytes: int = 0
    """In its child processes, in pools since `mark_pools`, and for a GPU case on the host."""

    @property
    def total_bytes(self) -> int:
        return self.bytes + self.other_bytes


@dataclass(frozen=True)
class Kept:
    bytes: int
    calls: int


@dataclass(frozen=True)
class Growth:
    """What a process kept over a long run of calls."""

    bytes_a_call: float
    """At the end, once any cache that fills by then has filled."""
    calls: int
    cache_filled: bool


@dataclass(frozen=True)
class Count:
    instructions: float
    """A call."""
    calls: int
    """How many were counted."""


@dataclass(frozen=True)
class OwnMetrics:
    block: Block
    values: Mapping[str, float]
    faults: Mapping[str, Fault]


@dataclass(frozen=True)
class TriedCall:
    """What one call shows of whether CPU time could stand for its time."""

    seconds: float
    waits: bool
    """It sleeps, or has threads, children or a timer."""
    clock_reads: int
    peak: CallPeak
    """Read in the same call, since such calls are long."""


@dataclass(frozen=True)
class Disturbance:
    what: str
    lasting: bool
    """It has gone on for so long that measuring again is no use."""


class Worker(Protocol):
    """One side's process. Any call may raise WorkerFault or Cancelled."""

    def load(self, case: Case, slowdown: float, watch_inputs: bool) -> float | None:
        """Returns how long compiling took, if the case says."""

    def first_call(self, check: str) -> tuple[Block, Summary]:
        """One call, whose result is held until `drop_result`."""

    def later_calls(self, seconds: float, most: int) -> LaterCalls:
        """At least one untimed call after `first_call`. The last one's result is held."""

    def save_result(self, file: BinaryIO) -> SavedResult: ...

    def drop_result(self) -> None: ...

    def own_metrics(self, codes: Mapping[str, str]) -> OwnMetrics:
        """The first call, and the value of each expression after it."""

    def call_peak(self) -> CallPeak: ...

    def mark_pools(self) -> None:
        """Before the first call, so that `call_peak` counts what allocators keep from it."""

    def mark_memory(self) -> None: ...

    def kept_since_mark(self) -> Kept: ...

    def follow_memory(self, most_s: float) -> Growth:
        """Make calls until its memory stops growing, or for `most_s`."""

    def count_instructions(self, calls: int | None) -> Count:
        """Under Valgrind, after the first call. `calls` is the other side's, if known."""

    def time(self, loops: int) -> Block: ...

    def try_call(self) -> TriedCall: ...

    def time_in_a_row(self, loops: int, count: int, most_s: float) -> list[Block]:
        """Up to `count` blocks with no pause. Fewer after `most_s`, or if memory keeps growing."""

    def time_device(self, loops: int) -> DeviceBlock: ...

    def unload(self) -> Usage: ...


class Slot(Protocol):
    """A lane, here or on another machine, as the schedule sees it."""

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> str: ...

    def bind_thread(self) -> None:
        """Called by the thread that will drive this lane."""

    def start_parent(self, parent: int) -> None:
        """Have it ready for a later `fork`, by any lane of this device."""


class Lane(Slot, Protocol):
    """Cores, and perhaps a GPU, on which one thing is timed at a time."""

    @property
    def exclusive(self) -> bool:
        """Whether it admits one process at a time."""

    def fork(
        self, parent: int, sides: Sequence[str], stretch: Stretch | None = None
    ) -> dict[str, Worker]:
        """New workers, started in the order given. For a `stretch`, they take no shortcuts."""

    def dismiss(self, wait: bool) -> None:
        """End the latest workers. Unless told to `wait`, that may overlap with the next `fork`."""

    def at_once(self, sides: Sequence[str], action: Callable[[str], None]) -> None:
        """Do untimed work for the latest workers: side by side if there are cores to spare."""

    def alternate(self, loops: Mapping[str, int], count: int) -> dict[str, list[Block]]:
        """Up to `count` blocks of each of two sides, in the order of `loops`, with no pause.

        It may stop at any point. The caller takes the rest one by one, and so meets any fault.
        """

    def slice(self, sides: Sequence[str], loops: int, patience_s: float) -> dict[str, Block]:
        """One block of each of two sides, which alternate inside their calls. It has CPU times.

        Empty if a side slept, or outlasted the patience. A fault is raised by the next request.
        """

    def start_watch(self) -> None: ...

    def disturbance(self) -> Disturbance | None:
        """What may have spoiled the measurements since `start_watch`."""


class Executor(Protocol):
    @property
    def lanes(self) -> Sequence[Slot]: ...

    @property
    def memory_bytes(self) -> int: ...

    @property
    def lane_memory_bytes(self) -> int:
        """How much of that any one lane can reach."""

    def now(self) -> float: ...

    def retire(self, device: str, parent: int) -> None: ...

    def cancel(self) -> None: ...

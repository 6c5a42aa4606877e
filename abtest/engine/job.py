"""What one visit to a case is to do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from abtest.engine.blocks import BlockPlan, plan_blocks, plan_sliced_blocks
from abtest.engine.constants import (
    CALLS_TO_EXCLUDE_STALLS,
    FEWEST_BLOCKS,
    TOTALS_SIDE_S,
    USUAL_PROCESS_LUCK,
)
from abtest.engine.evidence import calls_needed
from abtest.engine.outputs.looks import Look
from abtest.model.case import Case
from abtest.model.metrics import Metric
from abtest.model.records import Stretch

# An import is timed without the interpreter's start, but each call costs one all the same.
_START_UP_S = 0.03


@dataclass(frozen=True)
class Method:
    """A user's choices of how to measure, as opposed to how to judge."""

    warmup: int | None = None
    loops: int | None = None
    isolate: bool = False
    memory: bool = False
    replicates: int | None = None
    """For a search that only needs a rough figure: stop at this many, if not before."""
    contest: bool = False
    """The sides are variants that compete, so one with wrong outputs is timed no further."""
    search: bool = False
    """Its figures only steer a search, so no time is spare for stretches."""
    stretch_s: float = 0.0
    """For each case's first plain replicate. With 0, only cases that show a sign get any."""
    stretch_large_changes: bool = False
    """With no time for every case to get one, those that have changed by much still do."""
    fresh: bool = False
    """Whether plain replicates can afford to start new interpreters."""
    fresh_needs_sign: bool = False
    """But not for every large change, of which a run of many cases may have a hundred."""
    cheap_imports: bool = False
    """Whether each count under Valgrind can afford them too."""
    watches: bool = False
    """Whether metrics are watched and probed. A search or a contest has no use for them."""
    only_metric: str | None = None
    """For a search that follows one metric, or `TIME`: nothing else is measured."""

    def for_case(self, case: Case) -> "Method":
        """A whole process is a block by itself, and leaves nothing warm for the next."""
        if not case.whole_process:
            return self
        return replace(self, warmup=self.warmup or 0, loops=self.loops or 1)


@dataclass(frozen=True)
class Probing:
    """What a probe is to read, and in what kind of process."""

    metrics: tuple[Metric, ...]
    process: Stretch
    leak_s: float
    """The longest that a side's memory is followed."""
    parent: int | None = None
    """Which pair to use, for those under Valgrind. The schedule picks among the others."""


@dataclass(frozen=True)
class Job:
    case: Case
    method: Method = field(default_factory=Method)
    call_s: Mapping[str, float] = field(default_factory=dict)
    """Each side's time for a call, if known."""
    calls_seen: int = 0
    min_calls: int | None = None
    totals: bool = False
    noisy: bool = False
    process_luck: float = USUAL_PROCESS_LUCK
    """With the cost of its setup, this says how many blocks a replicate is worth."""
    skip_warm_up: bool = False
    sliced: bool = False
    """Its calls are timed in slices. On a first visit, the visit itself finds out."""
    first_call_is_warm: bool = False
    """In slices, its first pair of calls needs no second to bear it out."""
    device_clock: bool = True
    """False once it has shown no change: the wall clock usually needs more replicates."""
    check_outputs: Look | bool = Look.NONE
    weigh_call: bool = False
    allowance_s: float = math.inf
    """If the first call shows that the visit would take longer, it is put off."""
    blocks: int | None = None
    """How many blocks to take, if that is already fixed."""
    stretch: Stretch | None = None
    """Set for a plain replicate."""
    probing: Probing | None = None
    """Set for a probe."""
    watch: frozenset[str] = frozenset()
    """The metrics to look at in passing."""

    @property
    def may_lengthen(self) -> bool:
        """Whether its replicate gets more blocks than planned, if they scatter."""
        return not (self.blocks or self.totals or self.method.search or self.case.whole_process)

    def plan(self, call_s: Mapping[str, float], sliced: bool = False) -> BlockPlan:
        needed = calls_needed(self.case, self.min_calls, call_s)
        if self.case.whole_process:
            call_s = {side: seconds + _START_UP_S for side, seconds in call_s.items()}
        # Two replicates is the fewest that settle anything, so each takes half of the calls.
        calls = math.ceil(needed / 2) if self.calls_seen < needed else 0
        if self.totals:
            affordable = int(TOTALS_SIDE_S / max(*call_s.values(), 1e-9))
            calls = max(needed, min(4 * CALLS_TO_EXCLUDE_STALLS, affordable))
        case = self.case
        if case.whole_process and self.noisy:
            calls = max(calls, FEWEST_BLOCKS)
        loops = self.method.loops
        if sliced:
            plan = plan_sliced_blocks(call_s, calls, self.noisy, loops)
        else:
            plan = plan_blocks(call_s, calls, case.device, self.noisy, loops, case.threads)
        return BlockPlan(plan.loops, self.blocks or plan.blocks)

"""What every kind of visit to a case shares: who attends, loading, and what comes back."""

import random
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from abtest.lanes.interface import (
    Block,
    Usage,
    Worker,
    WorkerFault,
)
from abtest.model.case import Case
from abtest.model.reasons import Reason
from abtest.model.records import NEW, Fault, Timing
from abtest.report.wording import worded

T = TypeVar("T")


@dataclass
class Visit:
    timings: dict[str, Timing] = field(default_factory=dict)
    faults: dict[str, Fault] = field(default_factory=dict)
    caveats: list[Reason] = field(default_factory=list)
    put_off_s: float | None = None
    """The cost that it would have had, if it was put off."""
    same_calls: bool = False
    """Both sides were to make the same number of calls."""

    def add(self, part: "Visit") -> None:
        self.timings |= part.timings
        self.faults |= part.faults
        self.caveats += part.caveats
        self.same_calls = part.same_calls


class Attendance:
    """A side that faults drops out and the other goes on, so that each is judged for itself."""

    def __init__(self, sides: Collection[str], visit: Visit, rng: random.Random) -> None:
        # One order throughout: a side that ran twice in a row would find its data still cached.
        self.order = rng.sample(sorted(sides), len(sides))
        self._faults = visit.faults

    def on_each_side(self, action: Callable[[str], T]) -> dict[str, T]:
        results = {}
        for side in self.order:
            if side not in self._faults:
                with self.catching(side):
                    results[side] = action(side)
        return results

    @contextmanager
    def catching(self, side: str) -> Iterator[None]:
        try:
            yield
        except WorkerFault as fault:
            self._faults[side] = fault.fault


def load_case(worker: Worker, case: Case, side: str, watch_inputs: bool) -> float | None:
    """Returns how long its backend took to get ready. Inputs meant to change are not watched."""
    slowdown = case.planted if side == NEW else 0
    return worker.load(case, slowdown, watch_inputs and not (case.restore or case.mutates))


def first_call_excess_s(first: Block, compile_s: float | None, call_s: float) -> float:
    """Less a steady call, or each slowdown of a long call would count a second time."""
    return max(0.0, first.wall - first.waited - call_s) + (compile_s or 0.0)


def input_caveats(changed: Sequence[str], usages: Iterable[Usage]) -> Iterator[Reason]:
    used_up = dict.fromkeys(name for usage in usages for name in usage.used_up)
    if used_up:
        yield worded("uses_up_inputs", names=list(used_up))
    if others := dict.fromkeys(name for name in changed if name not in used_up):
        yield worded("changes_inputs", names=list(others))


def timing_of(
    loops: int, blocks: Sequence[Block], usage: Usage, merge: Callable[[list[float]], float]
) -> Timing:
    """`merge` makes one page fault count out of the blocks' counts. The others are averaged."""
    counts = dict(usage.counts)
    for name in {name for block in blocks for name in block.counts}:
        seen = [block.counts.get(name, 0) for block in blocks]
        counts[name] = rounded(merge(seen) if name == "page_faults" else statistics.fmean(seen))
    return Timing(
        loops=loops,
        wall=[rounded(block.wall) for block in blocks],
        waited=[rounded(b.waited) for b in blocks] if any(b.waited for b in blocks) else (),
        peak_bytes=usage.peak_bytes,
        peak_device_bytes=usage.peak_device_bytes,
        counts={name: count for name, count in counts.items() if count},
        notes=usage.notes,
    )


def rounded(seconds: float) -> float:
    """Further digits are noise, and reading them back takes most of a large report's time."""
    return float(f"{seconds:.6g}")

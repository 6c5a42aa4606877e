"""A seeded executor with a clock of its own, for testing decisions without timing anything."""

import math
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.measurement import Budget, Measurement
from abtest.lanes.interface import (
    Block,
    CallPeak,
    Count,
    DeviceBlock,
    Growth,
    Kept,
    OwnMetrics,
    TriedCall,
    Usage,
    WorkerFault,
)
from abtest.lanes.returned import LaterCalls, Summary
from abtest.model.case import Case
from abtest.model.records import Fault
from abtest.model.results import Rules


@dataclass
class Truth:
    """How one case really behaves."""

    call_s: float = 1e-3
    ratio: float = 1.0
    first_call_s: float = 0.0
    stall_every: int = 0
    """On the new side, one call in this many takes as long as all of them together."""
    kernel_s: float | None = None
    kernel_ratio: float = 1.0
    faults: dict = field(default_factory=dict)
    """Side to (kind, reason)."""
    poisons: bool = False
    """The next case in the same new-side process crashes."""
    needs_own_gpu: bool = False
    blind: bool = False
    plain: Callable | None = None
    """From a worker that takes no shortcuts, to how many times longer its next call takes."""
    quick: Callable | None = None
    """Likewise, from a worker in quick turns."""
    counts: dict = field(default_factory=dict)
    """Side to what quick workers count."""
    plain_counts: dict = field(default_factory=dict)
    waits: dict = field(default_factory=dict)
    """Side to the share of its time that it knows to have lost to other programs."""
    temporary_bytes: dict = field(default_factory=dict)
    notes: dict = field(default_factory=dict)
    instructions: dict = field(default_factory=dict)
    """Side to those of a call: a number or a Fault."""
    leak: dict = field(default_factory=dict)
    """Side to the bytes that each call keeps."""
    cache_bytes: dict = field(default_factory=dict)
    """Side to what a cache takes in its first calls, which to a watch looks like a leak."""
    busy_wait_s: dict = field(default_factory=dict)
    """Side to the part of a call that waits for the clock, half of which passes between slices."""
    sleeps_from_call: float = math.inf
    ref_first_call_s: float = 0.0
    """`first_call_s` is the new side's."""
    own: dict = field(default_factory=dict)
    """A metric's code to each side's value: a number, a function of a Random, or a Fault."""


@dataclass
class Noise:
    block: float = 0.035
    process: float = 0.012
    parent: float = 0.004
    drift: float = 0.15
    first_call: float = 0.0
    memory: float = 0.0
    instructions: float = 0.0
    """Between parents. The forks of one give the same count."""
    sliced_block: float = 0.015
    context: float = 0.0
    """Between pairs of workers, by the device clock. All cases in a worker share it."""


class FakeWorker:
    def __init__(self, machine, parent, side, alone, stretch):
        self.machine, self.parent, self.side, self.alone = machine, parent, side, alone
        self.stretch, self.blocks_since_pause = stretch, 0
        self.luck = random.Random(f"{machine.seed} {machine.clock} {side}").random()
        self.poisoned = False
        self.seen = []

    def load(self, case, slowdown, watch_inputs):
        machine = self.machine
        self.truth = truth = machine.truths[case.workload]
        self.case = case
        self.seen.append(case.id)
        machine.loads.append(self.side)
        if self.poisoned:
            raise WorkerFault("crashed", "crashed with SIGSEGV")
        if truth.needs_own_gpu and not self.alone:
            raise WorkerFault("memory", "OutOfMemoryError")
        if self.side in truth.faults:
            kind, reason = truth.faults[self.side]
            if kind == "hung":
                machine.clock += 60
            raise WorkerFault(kind, reason)
        self.poisoned = truth.poisons and self.side == "new"
        parent = self.luck if self.stretch and self.stretch.fresh else self.parent
        parent_luck = random.Random(f"{machine.seed} {parent} {self.side} {case.id}").gauss()
        luck = machine.noise.parent * parent_luck + machine.rng.gauss(0, machine.noise.process)
        self.factor = (1 + slowdown) * math.exp(luck / math.sqrt(2))
        self.calls = 0

    def time(self, loops, sliced=False):
        machine, truth, is_new = self.machine, self.truth, self.side == "new"
        # The machine's speed wanders slowly, alike for both sides.
        speed = math.exp(machine.noise.drift * math.sin(machine.clock / 7))
        scatter = machine.noise.sliced_block if sliced else machine.noise.block
        noise = self.factor * speed * math.exp(machine.rng.gauss(0, scatter / 2**0.5))
        seconds = loops * truth.call_s * (truth.ratio if is_new else 1) * noise
        seconds += loops * truth.busy_wait_s.get(self.side, 0) * (0.5 if sliced else 1)
        if self.calls == 0:
            first_s = truth.first_call_s if is_new else truth.ref_first_call_s
            seconds += self._noisy(first_s, machine.noise.first_call)
        if truth.stall_every and is_new:
            stalls = (self.calls + loops) // truth.stall_every - self.calls // truth.stall_every
            seconds += stalls * truth.stall_every * truth.call_s
        if slower := truth.plain if self.stretch else truth.quick:
            seconds *= slower(self)
        self.calls += loops
        machine.clock += seconds
        machine.blocks.append(self.side)
        waited = seconds * truth.waits.get(self.side, 0)
        counts = truth.plain_counts if self.stretch else truth.counts
        return Block(seconds / loops, waited / loops, counts=counts.get(self.side, {}))

    def try_call(self):
        seconds = self.time(1).wall
        reads = 1000 if self.side in self.truth.busy_wait_s else 2
        return TriedCall(seconds, self.calls > self.truth.sleeps_from_call, reads, self.call_peak())

    def time_in_a_row(self, loops, count, most_s):
        end, blocks = self.machine.clock + most_s, []
        while len(blocks) < count and (not blocks or self.machine.clock <= end):
            self.blocks_since_pause = len(blocks)
            blocks.append(self.time(loops))
        return blocks

    def call_peak(self):
        size = self.truth.temporary_bytes.get(self.side, 0)
        size = round(self._noisy(size, self.machine.noise.memory))
        return CallPeak(size, size // 4096)

    def _noisy(self, value, noise):
        return value * math.exp(self.machine.rng.gauss(0, noise)) if noise else value

    def _leak(self):
        return self._noisy(self.truth.leak.get(self.side, 0), self.machine.noise.memory)

    def mark_pools(self):
        assert not self.calls

    def mark_memory(self):
        self.calls_at_mark = self.calls

    def kept_since_mark(self):
        calls = self.calls - self.calls_at_mark
        return Kept(round(calls * self._leak()) + self.truth.cache_bytes.get(self.side, 0), calls)

    def follow_memory(self, most_s):
        leak = self._leak()
        seconds = most_s if leak else 0.15
        self.machine.clock += seconds
        calls = max(8, round(seconds / self.truth.call_s))
        return Growth(leak, calls, self.side in self.truth.cache_bytes)

    def count_instructions(self, calls):
        assert self.stretch.under_valgrind
        count, machine = self.truth.instructions[self.side], self.machine
        if isinstance(count, Fault):
            raise WorkerFault(count.kind, count.reason)
        luck = random.Random(f"{machine.seed} {self.parent} {self.side} {self.case.id}").gauss()
        return Count(count * math.exp(luck * machine.noise.instructions), calls or 16)

    def own_metrics(self, codes):
        read = {name: self._own(code) for name, code in codes.items()}
        faults = {name: value for name, value in read.items() if isinstance(value, Fault)}
        values = {name: value for name, value in read.items() if name not in faults}
        return OwnMetrics(self.time(1), values, faults)

    def _own(self, code):
        value = self.truth.own[code][self.side]
        return value(self.machine.rng) if callable(value) else value

    def first_call(self, check):
        return self.time(1), Summary(digest="the same on both sides")

    def later_calls(self, seconds, most):
        return LaterCalls("the same on both sides", "", self.calls + most, most, seconds)

    def drop_result(self): ...

    def time_device(self, loops):
        self.machine.device_blocks += 1
        ratio = self.truth.kernel_ratio if self.side == "new" else 1
        luck = math.exp(random.Random(self.luck).gauss(0, self.machine.noise.context / 2**0.5))
        return DeviceBlock(self.truth.kernel_s * ratio * self.factor * luck, blind=self.truth.blind)

    def unload(self):
        metrics = {m.name: self._own(m.code) for m in self.case.metrics if m.from_turns}
        notes = self.truth.notes.get(self.side, {})
        return Usage(counts={"threads": 1}, notes=notes, metrics=metrics)


class FakeMachine:
    """One lane, so that a seed fixes everything."""

    name = "fake"
    exclusive = False
    memory_bytes = lane_memory_bytes = 2**34

    def __init__(self, truths, seed, noise, device):
        self.truths, self.seed, self.noise, self.device = truths, seed, noise, device
        self.rng = random.Random(seed)
        self.clock = 0.0
        self.lanes = [self]
        self.loads, self.blocks, self.processes, self.started_first = [], [], [], Counter()
        self.live_parents, self.most_parents = set(), 0
        self.disturbances, self.device_blocks = [], 0

    def now(self):
        return self.clock

    def start_parent(self, parent):
        if self.live_parents and parent not in self.live_parents:
            self.clock += 3.0
        self.live_parents.add(parent)
        self.most_parents = max(self.most_parents, len(self.live_parents))

    def fork(self, parent, sides, stretch=None):
        if not (stretch and stretch.fresh):
            self.start_parent(parent)
        self.clock += 0.04
        self.started_first[sides[0]] += 1
        self.workers = {s: FakeWorker(self, parent, s, len(sides) == 1, stretch) for s in sides}
        return self.workers

    def dismiss(self, wait):
        self.processes += [worker.seen for worker in self.workers.values()]

    def retire(self, device, parent):
        self.live_parents.remove(parent)

    def disturbance(self):
        return self.disturbances.pop(0) if self.disturbances else None

    def at_once(self, sides, action):
        for side in sides:
            action(side)

    def alternate(self, loops, count):
        """Stops halfway through a turn, as a real lane may."""
        blocks = {side: [] for side in loops}
        for side in [*loops, *loops][:3]:
            blocks[side].append(self.workers[side].time(loops[side]))
        return blocks

    def slice(self, sides, loops, patience_s):
        blocks = {side: self.workers[side].time(loops, sliced=True) for side in sides}
        slept = any(w.calls > w.truth.sleeps_from_call for w in self.workers.values())
        return {} if slept else blocks

    def bind_thread(self): ...

    def start_watch(self): ...

    def cancel(self): ...


@dataclass
class FakeRun:
    result: object
    machine: FakeMachine
    records: list
    cases: list

    def __getitem__(self, name):
        return next(case for case in self.result.cases if case.case.workload == name)


def run_fake(
    truths, seed=0, budget=None, noise=None, device="cpu", cases=None, machine=None, earlier=(),
    test_variance=False, stretch_s=0.0, stretch_large_changes=False, watches=False,
    cheap_imports=False, only_metric=None, on_record=None, first=(), fresh_needs_sign=False,
    **rules,
):  # fmt: skip
    fake = FakeMachine(truths, seed, noise or Noise(), device)
    vars(fake).update(machine or {})
    cases = cases or [Case(name, "", "pass", device=device) for name in truths]
    evidence, records = gather(cases, earlier), list(earlier)
    for known in evidence.values():
        known.goes_first = known.case.workload in first
    limit = Budget.of(budget, len(cases))
    method = Method(
        stretch_s=stretch_s,
        stretch_large_changes=stretch_large_changes,
        fresh=True,
        fresh_needs_sign=fresh_needs_sign,
        cheap_imports=cheap_imports,
        watches=watches,
        only_metric=only_metric,
    )

    def save(record):
        records.append(record)
        if on_record:
            on_record(measurement.progress())

    measurement = Measurement(evidence, Rules(**rules), fake, limit, save, seed, method)
    measurement.run()
    return FakeRun(assess(evidence, Rules(**rules), test_variance), fake, records, cases)


def alike(count, prefix="case", **truth):
    return {f"{prefix}{number}": Truth(**truth) for number in range(count)}

"""Run one batch on one lane, and turn what happened into records."""

import itertools
import random
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from abtest.engine.job import Job, Probing
from abtest.engine.outputs.check import OutputCheck
from abtest.engine.outputs.looks import Allowance
from abtest.engine.probe import Probed, Prober, to_catch_up
from abtest.engine.quick_visit import Visitor
from abtest.engine.schedule import Batch
from abtest.engine.signs import has_busy_threads
from abtest.engine.stretch import Stretcher
from abtest.engine.visit import Visit
from abtest.lanes.interface import Lane, Worker
from abtest.model.reasons import has_code
from abtest.model.records import (
    NEW,
    SIDES,
    Failure,
    Fault,
    Probe,
    Record,
    Replicate,
    Skip,
    Stretch,
    Timing,
)
from abtest.report.wording import fault_reason, worded

TOOK_TURNS = worded("took_turns")


@dataclass(frozen=True)
class PutOff:
    case_id: str
    cost_s: float


@dataclass(frozen=True)
class Forked:
    seconds: float


Event = Record | PutOff | Forked


class Session:
    def __init__(self, lane: Lane, now: Callable[[], float], rng: random.Random) -> None:
        self._lane, self._now, self._rng = lane, now, rng
        self._allowance = Allowance()

    def run(
        self, batch: Batch, failed_before: Callable[[str], bool]
    ) -> Generator[Event, None, None]:
        """Ends at the first fault, since a worker that has faulted is not to be trusted."""
        if batch.jobs[0].stretch:
            yield self._plain_replicate(batch, batch.jobs[0])
            return
        if batch.jobs[0].probing:
            job = batch.jobs[0]
            yield self._probe(batch, job, failed_before(job.case.id))
            return
        share_s = self._allowance.share_s(sum(bool(job.check_outputs) for job in batch.jobs))
        if batch.take_turns or self._lane.exclusive:
            for job in batch.jobs:
                start = self._now()
                with OutputCheck(job.case, job.check_outputs, share_s) as check:
                    visit = self._take_turns(batch.parent, job, check)
                    if outputs := check.outcome():
                        yield outputs
                yield self._outcome(batch, job, visit, start, certain=True)
            yield Forked(0.0)
            return
        start = self._now()
        with self._workers(batch.parent, self._rng.sample(SIDES, 2)) as workers:
            yield Forked(fork_s := self._now() - start)
            # A parent's start serves many batches, and is no part of what this one costs.
            fork_share_s = 0.0 if batch.starts_parent else fork_s / len(batch.jobs)
            for position, job in enumerate(batch.jobs):
                start = self._now()
                with OutputCheck(job.case, job.check_outputs, share_s) as check:
                    spent_s = self._stopwatch(fork_share_s)
                    visit = Visitor(self._lane, workers, job, check, self._rng, spent_s).run()
                    if outputs := check.outcome():
                        yield outputs
                # A neighbour can take the memory; an earlier case can leave a trap.
                blameless = position == 0 and all(f.kind != "memory" for f in visit.faults.values())
                yield self._outcome(
                    batch, job, visit, start, blameless or failed_before(job.case.id)
                )
                if visit.faults:
                    return

    def _stopwatch(self, already_s: float = 0.0) -> Callable[[], float]:
        began = self._now() - already_s
        return lambda: self._now() - began

    @contextmanager
    def _workers(
        self, parent: int, sides: Sequence[str], stretch: Stretch | None = None
    ) -> Iterator[Mapping[str, Worker]]:
        workers = self._lane.fork(parent, sides, stretch)
        try:
            yield workers
        finally:
            self._lane.dismiss(wait=len(sides) == 1)

    def _take_turns(self, parent: int, job: Job, check: OutputCheck) -> Visit:
        """Each side alone in its own process, the second with as many blocks as the first."""
        whole, blocks = Visit(caveats=[TOOK_TURNS]), None
        for side in self._rng.sample(SIDES, 2):
            with self._workers(parent, [side]) as workers:
                alone = replace(job, allowance_s=float("inf"), blocks=blocks)
                part = Visitor(
                    self._lane, workers, alone, check, self._rng, self._stopwatch()
                ).run()
            blocks = len(part.timings[side].wall) if part.timings else None
            whole.add(part)
        if has_code(whole.caveats, "device_clock_blind"):
            whole.timings = {side: replace(t, device=()) for side, t in whole.timings.items()}
        return whole

    def _plain_replicate(self, batch: Batch, job: Job) -> Record:
        assert job.stretch
        start, visit, order = self._now(), Visit(), self._rng.sample(SIDES, 2)
        alone = batch.take_turns or self._lane.exclusive
        stretch = replace(job.stretch, unbroken=job.stretch.unbroken or alone)
        job = replace(job, stretch=stretch)
        groups = [[side] for side in order] if alone else [order]
        for sides in groups:
            with self._workers(batch.parent, sides, stretch) as workers:
                visit.add(Stretcher(self._lane, workers, job, self._now, self._rng).run())
        if faults := visit.faults or _one_sided_child_failure(visit):
            # A quicker side makes more calls, and may be the only one to run out of something.
            fair = visit.same_calls or not visit.faults
            is_its_own = fair and list(faults) == [NEW] and faults[NEW].kind != "memory"
            return Failure(job.case.id, faults, confirmed=is_its_own, in_stretch=True)
        blocks = min(len(timing.wall) for timing in visit.timings.values())
        timings = {side: _first_blocks(t, blocks) for side, t in _alike(visit.timings).items()}
        cost_s, caveats = self._now() - start, tuple(dict.fromkeys(visit.caveats))
        name = self._lane.name
        return Replicate(job.case.id, batch.parent, name, timings, cost_s, True, caveats, stretch)

    def _probe(self, batch: Batch, job: Job, failed_before: bool) -> Event:
        """One side after the other, each alone: memory that a side takes is then its own."""
        assert job.probing
        start, case, process = self._now(), job.case, job.probing.process
        parent = batch.parent if job.probing.parent is None else job.probing.parent
        sides: dict[str, Probed] = {}

        def probe(side: str, probing: Probing) -> None:
            other = next((seen for name, seen in sides.items() if name != side), None)
            with self._workers(parent, [side], process) as workers:
                sides[side] = Prober(workers[side], case, side, probing, other).run()

        for side in self._rng.sample(SIDES, 2):
            probe(side, job.probing)
        for side, other in itertools.permutations(SIDES):
            if longer := to_catch_up(job.probing, sides[side].growth, sides[other].growth):
                probe(side, longer)
        case_faults = {side: seen.case_fault for side, seen in sides.items() if seen.case_fault}
        if case_faults and not job.call_s:  # No timed visit has shown that it can run.
            certain = failed_before or all(f.kind != "memory" for f in case_faults.values())
            return self._outcome(batch, job, Visit(faults=case_faults), start, certain)
        faults: dict[str, dict[str, Fault]] = {}
        for side in SIDES:
            for name, fault in sides[side].faults.items():
                faults.setdefault(name, {})[side] = fault
        growth = {side: seen.growth for side, seen in sides.items() if seen.growth}
        return Probe(
            case_id=case.id,
            parent=parent,
            lane=self._lane.name,
            sides={side: sides[side].values for side in SIDES},
            cost_s=self._now() - start,
            fresh=process.fresh,
            faults=faults,
            call_s=max(seen.call_s for seen in sides.values()),
            leak_calls=growth[NEW].calls if NEW in growth else 0,
            cache_filled=any(seen.cache_filled for seen in growth.values()),
        )

    def _outcome(self, batch: Batch, job: Job, visit: Visit, start: float, certain: bool) -> Event:
        case = job.case
        if visit.put_off_s is not None and not visit.faults:
            return PutOff(case.id, visit.put_off_s)
        if not visit.faults and (faults := _one_sided_child_failure(visit)):
            return Failure(case.id, faults, certain)
        if not visit.faults:
            timings = _alike(visit.timings)
            caveats = tuple(dict.fromkeys(visit.caveats))
            cost = self._now() - start
            return Replicate(
                case.id, batch.parent, self._lane.name, timings, cost, job.totals, caveats
            )
        faults = {side: visit.faults[side] for side in SIDES if side in visit.faults}
        # A recorded call that is too slow here would only take as long again.
        certain |= (
            bool(case.model) and len(faults) == 2 and all(f.kind == "hung" for f in faults.values())
        )
        if certain and len(faults) == 2 and all(_cannot_run(job, f) for f in faults.values()):
            reasons = [fault_reason(fault) for fault in faults.values()]
            return Skip(case.id, worded("cannot_run", faults=reasons))
        return Failure(case.id, faults, certain)


def _alike(timings: Mapping[str, Timing]) -> dict[str, Timing]:
    """Time lost to other programs comes off both sides or neither.

    A side with threads or children cannot tell that time from waiting for its own.
    """
    if any(t.counts.get("keeps_its_waits") or has_busy_threads(t) for t in timings.values()):
        return {side: _with_waits_kept(timings[side]) for side in SIDES}
    return {side: timings[side] for side in SIDES}


def _with_waits_kept(timing: Timing) -> Timing:
    if not any(timing.waited):
        return timing
    share = round(sum(timing.waited) / sum(timing.wall), 3)
    return replace(timing, waited=(), counts={**timing.counts, "kept_wait_share": share})


def _first_blocks(timing: Timing, count: int) -> Timing:
    return replace(timing, wall=timing.wall[:count], waited=timing.waited[:count])


def _one_sided_child_failure(visit: Visit) -> dict[str, Fault]:
    """A child that fails on both sides may be meant to, as `grep` is when it finds nothing."""
    notes = {side: timing.notes.get("failed_child") for side, timing in visit.timings.items()}
    faults = {side: Fault("raised", note) for side, note in notes.items() if note}
    return faults if len(faults) == 1 else {}


def _cannot_run(job: Job, fault: Fault) -> bool:
    if job.case.model:
        return True  # It was rebuilt from a recording, so the fault is not the build's.
    # These are Python's own words, which a library may pass on in another kind of exception.
    missing = (f"No module named '{module}'" for module in job.case.requires)
    return fault.kind == "unsupported" or any(message in fault.reason for message in missing)

"""Which cases go next, on which parents. No clock, no threads: the caller brings both.

The case that will have cost the least goes first, with a head start for a likely regression. So a
few huge or borderline cases cannot starve the rest, and a run that is cut short says the most.
"""

import heapq
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from abtest.engine import time_left
from abtest.engine.constants import (
    BATCH_PER_FORK,
    BATCH_S,
    DEAR_START_IN_REPLICATES,
    FEW_OPEN,
    FORKS_BEFORE_DEAR_START,
    LOOK_AHEAD,
    MOST_PATIENCE_FOR_FINE_THRESHOLDS,
    MOST_REPLICATES,
    PATIENCE_FOR_SLOWDOWNS,
    QUICK_BEFORE_PLAIN,
    USUAL_THRESHOLD,
)
from abtest.engine.evidence import Biases, Evidence, Judgement, alpha_per_case, observed_biases
from abtest.engine.job import Job, Method
from abtest.engine.outlook import outlook, quick_visit_s
from abtest.engine.outputs.looks import needs_another_look
from abtest.engine.probe_plan import next_probe, open_metrics, probe_cost_s
from abtest.engine.queue_entry import Entry
from abtest.engine.rotation import Parents, Rotation
from abtest.engine.stretch_plan import next_stretch, stretch_cost_s
from abtest.model.metrics import TIME
from abtest.model.records import Probe, Record, Replicate
from abtest.model.results import Rules
from abtest.stats.constants import PARENTS
from abtest.stats.stopping import (
    looks_slower,
    may_be_parents_luck,
    needs_fresh_parent,
    replicates_wanted,
)


@dataclass(frozen=True)
class Batch:
    """Jobs for one pair of workers."""

    device: str
    parent: int
    jobs: Sequence[Job]
    memory_bytes: int
    starts_parent: bool
    take_turns: bool
    """The two sides do not fit at once."""


@dataclass
class _Device:
    lanes: int
    rotation: Rotation
    queue: list[tuple[float, float, str]] = field(default_factory=list)
    queued_s: float = 0.0
    waiting: list[Entry] = field(default_factory=list)
    """Cases that want a parent which has yet to start. The others go on meanwhile."""


class Schedule:
    def __init__(
        self,
        evidence: Mapping[str, Evidence],
        rules: Rules,
        lanes: Mapping[str, int],
        memory_bytes: int,
        patience: float,
        rng: random.Random,
        method: Method,
        parents: Parents,
    ) -> None:
        """`patience` scales the number of replicates after which an open case is left open."""
        self._rules, self._patience, self._rng = rules, patience, rng
        self._method = method
        self._memory_bytes = self._free_bytes = memory_bytes
        self._alpha = alpha_per_case(rules, (case.case for case in evidence.values()))
        self._biases: Biases = {}
        self._entries = {case_id: Entry.of(case) for case_id, case in evidence.items()}
        for entry in self._entries.values() if method.watches else ():
            asked = filter(rules.asks_for, rules.metrics_of(entry.evidence.case))
            entry.probes_are_due = any(not metric.from_turns for metric in asked)
        self._open: set[str] = set()
        self._on_lanes: set[str] = set()
        self._since_review = 0
        self._left_at_review_s: float | None = None
        self._devices = {
            device: _Device(count, Rotation(parents)) for device, count in lanes.items()
        }
        self._review()

    @property
    def open_cases(self) -> int:
        """For the progress bar, which would stand still while timed cases await a first probe."""
        return sum(not self._entries[case_id].awaits_first_probe for case_id in self._open)

    @property
    def finished(self) -> bool:
        return not self._open and self._idle

    @property
    def _idle(self) -> bool:
        return all(device.rotation.idle for device in self._devices.values())

    def seconds_left(self) -> float:
        """A guess at how long every open case will take to settle, or to be given up."""
        return max(
            time_left.seconds_left(
                [e for e in self._entries.values() if e.evidence.case.device == name],
                self._open,
                device.rotation,
                device.lanes,
            )
            for name, device in self._devices.items()
        )

    def take(self, device_name: str, seconds_left: float) -> Batch | None:
        """The next batch for a lane, or None if there is nothing that it can do now."""
        device = self._devices[device_name]
        self._review_as_the_end_nears(seconds_left)
        lead = self._lead(device, seconds_left)
        if lead is None:
            return None
        if _wants_another(lead, device):
            device.rotation.advance()
        parent, starts = device.rotation.take(lead.parent_uses)
        entries = [lead] if lead.needs_own_workers else self._fill(device, lead, parent)
        self._on_lanes.update(entry.evidence.case.id for entry in entries)
        memory = max(self._memory_needed(entry) for entry in entries)
        self._free_bytes -= memory
        allowance = max(BATCH_S, seconds_left * device.lanes / len(self._open))
        jobs = [self._job(entry, allowance) for entry in self._rng.sample(entries, len(entries))]
        return Batch(device_name, parent, jobs, memory, starts, lead.short_of_memory)

    def parent_to_start(self, device_name: str, idle: bool) -> int | None:
        """A parent that cases wait for; or, for an `idle` lane, one that they may want soon."""
        device = self._devices[device_name]
        still_open = (self._entries[case_id].evidence for case_id in self._open)
        stragglers = (
            evidence.case.device == device_name and len(evidence.replicates) > 2 * PARENTS
            for evidence in still_open
        )
        likely = idle and not device.queue and any(stragglers)
        is_due = device.waiting and (idle or device.rotation.has_earned_another)
        return device.rotation.offer(idle) if is_due or likely else None

    def parent_started(self, device_name: str, parent: int) -> None:
        device = self._devices[device_name]
        device.rotation.started(parent)
        while device.waiting:
            self._enqueue(device.waiting.pop())

    def gain_lane(self, device_name: str) -> None:
        self._devices.setdefault(device_name, _Device(0, Rotation(Parents()))).lanes += 1

    def lose_lane(self, device_name: str) -> bool:
        """Whether the rest can go on."""
        device = self._devices[device_name]
        if device.lanes > 1:
            device.lanes -= 1
            return True
        return False

    def forked(self, batch: Batch, seconds: float) -> None:
        self._devices[batch.device].rotation.forked(batch.parent, batch.starts_parent, seconds)

    def record(self, record: Record) -> None:
        entry = self._entries[record.case_id]
        entry.evidence.add(record)
        if isinstance(record, Replicate):
            entry.spent_s += record.cost_s
            entry.cost_s = quick_visit_s(entry.evidence)
        elif isinstance(record, Probe):
            entry.spent_s += record.cost_s
        if isinstance(record, Replicate | Probe):
            self._devices[entry.evidence.case.device].rotation.worked_s += record.cost_s
        self._since_review += 1
        if not self._is_open(entry):
            self._open.discard(record.case_id)

    def put_off(self, case_id: str, cost_s: float) -> None:
        entry = self._entries[case_id]
        entry.put_off, entry.cost_s = True, cost_s

    def release(self, batch: Batch) -> list[int]:
        """Take back a batch, visited or not. Returns the parents that are no longer needed."""
        device = self._devices[batch.device]
        self._free_bytes += batch.memory_bytes
        job = batch.jobs[0]
        if (process := job.probing.process if job.probing else job.stretch) and not process.fresh:
            device.rotation.started(batch.parent)
        retired = device.rotation.release(batch.parent)
        for job in batch.jobs:
            self._on_lanes.discard(job.case.id)
            if job.case.id in self._open:
                self._enqueue(self._entries[job.case.id])
        if self.finished or (self._idle and self._since_review > len(self._entries)):
            self._review()
        return retired

    def _review(self) -> None:
        """Estimate the parents' luck again, and reopen what no longer holds under it."""
        if self._since_review or not self._biases:
            self._biases = observed_biases(entry.evidence for entry in self._entries.values())
        self._since_review = 0
        for case_id, entry in self._entries.items():
            if case_id not in self._open and entry.cost_s < math.inf and self._is_open(entry):
                self._open.add(case_id)
                if case_id not in self._on_lanes:  # Those are queued when their batch is released.
                    self._enqueue(entry)

    def _review_as_the_end_nears(self, seconds_left: float) -> None:
        """Each time that the time left has halved.

        The report judges by the last estimate, and what that reopens must have had its chance.
        """
        if self._left_at_review_s is None:
            self._left_at_review_s = seconds_left
        elif seconds_left < self._left_at_review_s / 2:
            self._left_at_review_s = seconds_left
            self._review()

    def _is_open(self, entry: Entry) -> bool:
        """Also notes what kind of visit it is to get."""
        evidence = entry.evidence
        entry.stretch = entry.probing = entry.outlook = None
        if evidence.failure or evidence.skip or evidence.case.device not in self._devices:
            return False
        if self._method.contest and evidence.wrong:
            return False
        is_timed = evidence.case.timed and self._method.only_metric in (None, TIME)
        return (is_timed and self._time_is_open(entry)) or self._metrics_are_open(entry)

    def _metrics_are_open(self, entry: Entry) -> bool:
        evidence, method = entry.evidence, self._method
        metrics = open_metrics(evidence, self._rules, self._alpha, method, self._patience)
        if probing := next_probe(evidence, metrics, method):
            entry.probing, entry.wants_parent = probing, False
            entry.cost_s = probe_cost_s(evidence, probing)
        # Without a probe they are read from the turns, which end even if a reading always fails.
        most_turns = method.replicates or MOST_REPLICATES * PATIENCE_FOR_SLOWDOWNS
        return bool(probing) or (bool(metrics) and len(evidence.replicates) < most_turns)

    def _time_is_open(self, entry: Entry) -> bool:
        evidence = entry.evidence
        if not evidence.replicates:
            return True
        is_capped = len(evidence.replicates) >= (self._method.replicates or math.inf)
        wants_look = needs_another_look(evidence.case, evidence.outputs) and not is_capped
        judgement = evidence.judge(self._rules, self._alpha, self._biases)
        wants_quick = not is_capped and self._wants_quick(entry, judgement)
        threshold, method = self._rules.threshold_of(evidence.case), self._method
        if not wants_look and (not wants_quick or len(evidence.replicates) >= QUICK_BEFORE_PLAIN):
            entry.stretch = next_stretch(evidence, judgement, method, self._patience, threshold)
        if entry.stretch:
            entry.wants_parent = False
            entry.cost_s = stretch_cost_s(evidence, entry.stretch.seconds)
        elif not (wants_quick or wants_look):
            return False
        quick_wanted = len(evidence.replicates)
        if wants_quick:
            most = method.replicates or self._most_quick(judgement.quick, threshold)
            quick_wanted = replicates_wanted(
                judgement.quick.estimates["wall"], threshold, self._alpha, most
            )
        entry.outlook = outlook(evidence, judgement, quick_wanted, method, threshold)
        return True

    def _wants_quick(self, entry: Entry, judgement: Judgement) -> bool:
        evidence, quick = entry.evidence, judgement.quick
        threshold = self._rules.threshold_of(evidence.case)
        entry.device_settled = quick.decisions.get("device") == "unchanged"
        unsettled = [c for c, decision in quick.decisions.items() if decision == "inconclusive"]
        if judgement.check.standing == "plain" and judgement.decision != "inconclusive":
            return False
        entry.wants_parent = not self._cheaper_to_fork(entry) and any(
            needs_fresh_parent(quick.estimates[clock], threshold, self._alpha)
            for clock in unsettled
        )
        if not self._method.replicates:
            estimates = (quick.estimates[clock] for clock in unsettled)
            entry.wants_parent |= any(may_be_parents_luck(each, threshold) for each in estimates)
        limit = self._most_quick(quick, threshold)
        return quick.decision == "inconclusive" and len(evidence.replicates) < limit

    def _most_quick(self, quick: Judgement, threshold: float) -> int:
        unsettled = [quick.estimates[c] for c, d in quick.decisions.items() if d == "inconclusive"]
        worth_more = any(
            looks_slower(estimate, threshold) or estimate.interval[1] < -math.log1p(threshold)
            for estimate in unsettled
        )
        patience = max(self._patience, PATIENCE_FOR_SLOWDOWNS if worth_more else 1)
        return round(most_replicates(threshold) * patience)

    def _cheaper_to_fork(self, entry: Entry) -> bool:
        """For a few stragglers, forks that may settle them beat an interpreter that would."""
        evidence, rotation = entry.evidence, self._devices[entry.evidence.case.device].rotation
        return bool(self._method.replicates) or (
            len(self._open) <= FEW_OPEN
            and not rotation.next_is_started
            and rotation.start_s > DEAR_START_IN_REPLICATES * (entry.cost_s + rotation.fork_s)
            and len(evidence.replicates) < FORKS_BEFORE_DEAR_START * len(evidence.quick.parent_uses)
        )

    def _enqueue(self, entry: Entry) -> None:
        device = self._devices[entry.evidence.case.device]
        heapq.heappush(device.queue, (entry.priority, self._rng.random(), entry.evidence.case.id))
        device.queued_s += entry.cost_s

    def _pop(self, device: _Device) -> Entry:
        entry = self._entries[heapq.heappop(device.queue)[2]]
        device.queued_s -= entry.cost_s
        return entry

    def _lead(self, device: _Device, seconds_left: float) -> Entry | None:
        while device.queue:
            entry = self._entries[device.queue[0][2]]
            is_seen = entry.evidence.replicates or entry.evidence.metrics.probes
            if is_seen and entry.cost_s > seconds_left:
                self._open.discard(self._pop(device).evidence.case.id)
                entry.cost_s = math.inf
            elif _wants_another(entry, device) and not device.rotation.next_is_started:
                device.waiting.append(self._pop(device))
            else:
                # Waiting for memory, not skipping ahead: a large case must get its turn.
                return self._pop(device) if self._memory_needed(entry) <= self._free_bytes else None
        return None

    def _memory_needed(self, entry: Entry) -> int:
        if entry.short_of_memory and entry.evidence.case.device == "cpu":
            return self._memory_bytes
        return min(entry.memory_bytes, self._memory_bytes)

    def _fill(self, device: _Device, lead: Entry, parent: int) -> list[Entry]:
        """More cases for the same workers, so that forking them costs little in comparison."""
        length = max(BATCH_S, BATCH_PER_FORK * device.rotation.fork_s)
        share = (device.queued_s + lead.cost_s) / device.lanes
        entries, cost = [lead], lead.cost_s
        passed_over: list[Entry] = []
        while device.queue and cost < min(length, share) and len(passed_over) < LOOK_AHEAD:
            if device.queue[0][0] > lead.priority + length:
                break
            entry = self._pop(device)
            uses = entry.evidence.quick.parent_uses
            least = min(uses[number] for number in device.rotation.parents)
            fits = uses[parent] == least and not (entry.wants_parent and least)
            if self._method.isolate:
                fits = fits and _kind(entry) == _kind(lead)
            fits = fits and not entry.needs_own_workers
            if fits and self._memory_needed(entry) <= self._free_bytes:
                entries.append(entry)
                cost += entry.cost_s
            else:
                passed_over.append(entry)
        for entry in passed_over:
            self._enqueue(entry)
        return entries

    def _job(self, entry: Entry, allowance_s: float) -> Job:
        allowance_s = max(allowance_s, 2 * entry.cost_s)
        if entry.evidence.replicates or entry.put_off or len(self._open) == 1:
            allowance_s = math.inf
        return entry.job(self._rules, self._method, allowance_s)


def _kind(entry: Entry) -> object:
    """What `isolate` keeps apart."""
    return entry.evidence.case.workload, entry.evidence.case.variants


def _wants_another(entry: Entry, device: _Device) -> bool:
    return entry.wants_parent and device.rotation.all_used(entry.evidence.quick.parent_uses)


def most_replicates(threshold: float) -> int:
    fineness = max(1.0, USUAL_THRESHOLD / threshold)
    patience = min(MOST_PATIENCE_FOR_FINE_THRESHOLDS, fineness)
    return round(MOST_REPLICATES * patience)

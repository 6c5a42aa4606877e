"""A case as the schedule keeps it: what it has cost, and what its next visit needs."""

from collections import Counter
from dataclasses import dataclass

from abtest.engine.constants import (
    FORESEEN_FROM_REPLICATES,
    HEAD_START,
    HEAD_START_IF_UNSEEN,
    LEAD_IF_EXPECTED_S,
    WEIGHED_REPLICATES,
    WORKING_COPIES,
)
from abtest.engine.evidence import Evidence
from abtest.engine.forecast import visit_seconds
from abtest.engine.job import Job, Method, Probing
from abtest.engine.outlook import Outlook
from abtest.engine.outputs.looks import next_look
from abtest.engine.probe_plan import next_watch
from abtest.engine.slicing import first_calls_are_warm
from abtest.model.records import REF, Stretch
from abtest.model.results import Rules
from abtest.stats.constants import REPLICATES_FOR_UNCHANGED


@dataclass
class Entry:
    evidence: Evidence
    cost_s: float
    """The expected cost of its next visit."""
    guess_s: float
    """The cost of a visit, as it was guessed before any."""
    spent_s: float = 0.0
    put_off: bool = False
    wants_parent: bool = False
    device_settled: bool = False
    stretch: Stretch | None = None
    """Set if its next visit is a plain one."""
    probing: Probing | None = None
    """Set if its next visit is a probe."""
    probes_are_due: bool = False
    """A metric was asked for, so probes will follow its time."""
    outlook: Outlook | None = None
    """Set while its time is open, once that has been judged."""

    @classmethod
    def of(cls, evidence: Evidence) -> "Entry":
        costs = [replicate.cost_s for replicate in evidence.replicates]
        guess_s = visit_seconds(evidence.case)
        return cls(evidence, costs[-1] if costs else guess_s, guess_s, sum(costs))

    @property
    def priority(self) -> float:
        """The lowest goes first."""
        visits = len(self.evidence.replicates)
        head_start = HEAD_START if visits < REPLICATES_FOR_UNCHANGED else 1.0
        if not (visits or self.put_off):
            head_start = HEAD_START_IF_UNSEEN
        left_s = self.cost_s
        if self.outlook:
            head_start = max(head_start, self.outlook.head_start)
            if self.is_foreseen:
                left_s = max(left_s, self.outlook.queued_s)
        lead_s = LEAD_IF_EXPECTED_S if self.evidence.goes_first else 0.0
        return (self.spent_s + left_s) / head_start - lead_s

    @property
    def is_foreseen(self) -> bool:
        """Whether its replicates so far tell how many more it will need."""
        return len(self.evidence.replicates) >= FORESEEN_FROM_REPLICATES

    @property
    def awaits_first_probe(self) -> bool:
        """Its time is settled, and one probe usually settles its metrics."""
        is_first = self.evidence.replicates and not self.evidence.metrics.probes
        return bool(self.probing and is_first and not self.probes_are_due)

    @property
    def needs_own_workers(self) -> bool:
        """For a plain replicate or a probe; or it failed, and an earlier case may be to blame."""
        return bool(self.stretch or self.probing or self.evidence.failures)

    @property
    def parent_uses(self) -> Counter[int]:
        """By the kind of visit that is next."""
        if self.probing:
            names, probes = {m.name for m in self.probing.metrics}, self.evidence.metrics.probes
            alike = (p for p in probes if not p.fresh and names & p.sides[REF].keys())
            return Counter(() if self.probing.process.fresh else (p.parent for p in alike))
        if not self.stretch:
            return self.evidence.quick.parent_uses
        return Counter(
            () if self.stretch.fresh else (r.parent for r in self.evidence.plain.counted)
        )

    @property
    def short_of_memory(self) -> bool:
        return any(failure.has_fault("memory") for failure in self.evidence.failures)

    @property
    def memory_bytes(self) -> int:
        case, replicates = self.evidence.case, self.evidence.replicates
        if replicates:
            return sum(timing.peak_bytes for timing in replicates[-1].sides.values())
        if case.device != "cpu":
            return 0
        # Outputs can be as wide as int64 indices, whatever the input's dtype.
        numel = sum(tensor.numel for tensor in case.tensors.values())
        return 2 * (case.input_bytes + WORKING_COPIES * 8 * numel)

    def job(self, rules: Rules, method: Method, allowance_s: float) -> Job:
        """Its next visit."""
        evidence = self.evidence
        is_blind = evidence.quick.device_is_blind or evidence.case.whole_process
        threshold = rules.threshold_of(evidence.case)
        is_warm = evidence.is_sliced and first_calls_are_warm(evidence.replicates, threshold)
        return Job(
            case=evidence.case,
            method=method.for_case(evidence.case),
            call_s=dict(evidence.quick.call_s),
            calls_seen=evidence.quick.calls,
            min_calls=rules.min_calls,
            totals=evidence.quick.stalls,
            noisy=evidence.quick.noisy,
            process_luck=evidence.quick.process_luck,
            skip_warm_up=method.warmup is None and evidence.first_call_is_typical,
            sliced=evidence.is_sliced,
            first_call_is_warm=is_warm,
            device_clock=not (self.device_settled or is_blind),
            check_outputs=next_look(evidence.case, evidence.outputs),
            stretch=self.stretch,
            probing=self.probing,
            watch=next_watch(evidence, rules, method),
            weigh_call=method.memory and len(evidence.replicates) < WEIGHED_REPLICATES,
            allowance_s=allowance_s,
        )

"""After the cases are measured: find the findings, shrink an example of each, and profile it."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from abtest.bench.interface import Bench
from abtest.bench.measure import measure
from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.measurement import Budget
from abtest.findings.leads import (
    Lead,
    changed_metrics,
    find_leads,
    grouped,
    leads_worst_first,
    shrunk,
)
from abtest.model.case import Case
from abtest.model.findings import Finding
from abtest.model.metrics import TIME
from abtest.model.results import CaseResult, Rules
from abtest.report.reproducer import reproducer
from abtest.store.run_folder import RunFolder
from abtest.system.listener import Listener
from abtest.workloads.space import Space

_SHARE_FOR_RULES, _SHARE_FOR_SHRINKING = 0.75, 0.9
_SHARE_FOR_ONE_PROBE = 0.34
# A probe takes many times as long as a quick replicate, and is steadier.
_REPLICATES_A_PROBE = 2
_ALWAYS_PROFILED, _FURTHER_PROFILES_S = 5, 2.0


class Prober:
    """Measures one metric of fresh cases until `deadline`. Their samples are not stored."""

    def __init__(self, bench: Bench, rules: Rules, deadline: float, metric: str = TIME) -> None:
        self._bench, self.deadline, self.metric = bench, deadline, metric
        self._rules = rules if metric == TIME else replace(rules, metric=(metric,))
        self.broken: dict[str, Case] = {}
        """Cases that failed on the new side only."""

    def __call__(self, cases: Sequence[Case], replicates: int) -> list[CaseResult]:
        if not cases or (left_s := self.deadline - time.monotonic()) <= 0:
            return []
        evidence = gather((replace(case, check=None) for case in cases), ())
        # One slow case must not use up the time of all that follow.
        budget = Budget(min(left_s, max(5.0, _SHARE_FOR_ONE_PROBE * left_s)), chosen=True)
        measure(self._bench, list(evidence.values()), self._rules, budget, self._method(replicates))
        results = [result.by(self.metric) for result in assess(evidence, self._rules).cases]
        as_given = {case.id: case for case in cases}
        self.broken |= {
            r.case.id: as_given[r.case.id] for r in results if r.failed_sides == ("new",)
        }
        return [replace(r, case=as_given[r.case.id]) for r in results if r.reading]

    def _method(self, replicates: int) -> Method:
        if self.metric == TIME:
            return Method(replicates=replicates, search=True)
        probes = math.ceil(replicates / _REPLICATES_A_PROBE)
        return Method(replicates=probes, search=True, only_metric=self.metric)


def explain(
    bench: Bench,
    results: Sequence[CaseResult],
    spaces: Sequence[Space] | None,
    rules: Rules,
    seconds: float,
    folder: RunFolder,
    listener: Listener,
) -> list[Finding]:
    listener.status("Looking for what the changed cases have in common")
    began = time.monotonic()
    leads = list(_leads(bench, results, spaces, rules, began + _SHARE_FOR_RULES * seconds))
    shrunk_by = began + _SHARE_FOR_SHRINKING * seconds
    findings = [
        shrunk(lead, Prober(bench, rules, shrunk_by, lead.finding.metric))
        for lead in leads_worst_first(leads)
    ]
    soon = time.monotonic() + _FURTHER_PROFILES_S
    with bench.profiler() as gains_of:
        profiled = [pair for pair in enumerate(findings) if _has_a_profile(pair[1])]
        for place, (number, finding) in enumerate(profiled):
            listener.status("Profiling an example of each finding")
            deadline = began + seconds if place < _ALWAYS_PROFILED else min(soon, began + seconds)
            if time.monotonic() + 8 * max(finding.example_s) < deadline:
                gains = gains_of(finding.example, finding.example_s)
                findings[number] = replace(finding, profile=gains)
    for number, finding in enumerate(findings):
        label = re.sub(r"\W+", "_", finding.example.workload, flags=re.ASCII).strip("_")[-40:]
        script = reproducer(finding, bench.descriptions, bench.setup.sides.paths)
        name = folder.write_reproducer(f"repro{number + 1}_{label}", script)
        findings[number] = replace(finding, reproducer=name)
    return findings


def _leads(
    bench: Bench,
    results: Sequence[CaseResult],
    spaces: Sequence[Space] | None,
    rules: Rules,
    deadline: float,
) -> Iterator[Lead]:
    """Each metric leaves an equal share of the time to each that regressed and is yet to come."""
    regressed = {name for result in results for name in result.regressed_in}
    # Time is first because it is the cheapest to follow, and so passes the most on.
    metrics = [TIME, *sorted(changed_metrics(results), key=lambda name: name not in regressed)]
    for metric in metrics:
        regressed.discard(metric)
        now = time.monotonic()
        probe = Prober(bench, rules, now + (deadline - now) / (1 + len(regressed)), metric)
        yield from find_leads(grouped(results, spaces, metric), rules, probe)


def _has_a_profile(finding: Finding) -> bool:
    """It shows where a steady call spends its time, or which modules an import does."""
    return finding.metric == TIME

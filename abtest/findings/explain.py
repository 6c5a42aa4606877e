"""After the cases are measured: find the findings, shrink an example of each, and profile it."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from abtest.bench.interface import Bench
from abtest.bench.measure import measure
from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.measure import Budget
from abtest.findings.leads import find_leads, grouped, shrunk
from abtest.model.case import Case
from abtest.model.findings import Finding
from abtest.model.results import CaseResult, Rules
from abtest.report.reproducer import reproducer
from abtest.store.run_folder import RunFolder
from abtest.system.listener import Listener
from abtest.workloads.space import Space

_SHARE_FOR_RULES, _SHARE_FOR_SHRINKING = 0.75, 0.9
_SHARE_FOR_ONE_PROBE = 0.34
_ALWAYS_PROFILED, _FURTHER_PROFILES_S = 5, 2.0


class Prober:
    """Measures fresh cases until `deadline`. Their samples are not stored."""

    def __init__(self, bench: Bench, rules: Rules, deadline: float) -> None:
        self._bench, self._rules, self.deadline = bench, rules, deadline
        self.broken: dict[str, Case] = {}
        """Cases that failed on the new side only."""

    def __call__(self, cases: Sequence[Case], replicates: int) -> list[CaseResult]:
        if not cases or (left_s := self.deadline - time.monotonic()) <= 0:
            return []
        evidence = gather((replace(case, check=None) for case in cases), ())
        # One slow case must not use up the time of all that follow.
        budget = Budget(min(left_s, max(5.0, _SHARE_FOR_ONE_PROBE * left_s)), chosen=True)
        purpose = Method(replicates=replicates, search=True)
        measure(self._bench, list(evidence.values()), self._rules, budget, purpose)
        results = assess(evidence, self._rules).cases
        as_given = {case.id: case for case in cases}
        self.broken |= {
            r.case.id: as_given[r.case.id] for r in results if r.failed_sides == ("new",)
        }
        return [replace(r, case=as_given[r.case.id]) for r in results if r.reading]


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
    probe = Prober(bench, rules, began + _SHARE_FOR_RULES * seconds)
    leads = find_leads(grouped(results, spaces), rules, probe)
    probe.deadline = began + _SHARE_FOR_SHRINKING * seconds
    findings = [shrunk(lead, rules, probe) for lead in leads]
    soon = time.monotonic() + _FURTHER_PROFILES_S
    with bench.profiler() as gains_of:
        for number, finding in enumerate(findings):
            listener.status("Profiling an example of each finding")
            deadline = began + seconds if number < _ALWAYS_PROFILED else min(soon, began + seconds)
            if time.monotonic() + 8 * max(finding.example_s) < deadline:
                gains = gains_of(finding.example, finding.example_s)
                findings[number] = replace(finding, profile=gains)
    for number, finding in enumerate(findings):
        label = re.sub(r"\W+", "_", finding.example.workload, flags=re.ASCII).strip("_")[-40:]
        script = reproducer(finding, bench.descriptions, bench.setup.sides.paths)
        name = folder.write_reproducer(f"repro{number + 1}_{label}", script)
        findings[number] = replace(finding, reproducer=name)
    return findings

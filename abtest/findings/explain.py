"""After the cases are measured: find the findings, shrink an example of each, and profile it."""

import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from abtest.bench.interface import Bench
from abtest.bench.measure import measure
from abtest.engine.assess import assess
from abtest.engine.constants import LARGE_CHANGE
from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.measurement import Budget
from abtest.findings.blame import blame, with_touched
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
from abtest.model.profiles import Profile
from abtest.model.ranking import most_telling_first
from abtest.model.results import CaseResult, Rules
from abtest.report.reproducer import reproducer
from abtest.store.run_folder import RunFolder
from abtest.workloads.space import Space

_SHARE_FOR_RULES, _SHARE_FOR_SHRINKING = 0.75, 0.9
_SHARE_FOR_ONE_PROBE = 0.34
# A probe takes many times as long as a quick replicate, and is steadier.
_REPLICATES_A_PROBE = 2
_ALWAYS_PROFILED = 5
# Examples are sampled for this long, or for this share of the time that the cases took.
_SAMPLING_S, _SHARE_FOR_SAMPLING = 5.0, 0.05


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


class Allowance(NamedTuple):
    seconds: float
    measured_s: float
    """What the cases themselves took."""


def explain(
    bench: Bench,
    results: Sequence[CaseResult],
    spaces: Sequence[Space] | None,
    rules: Rules,
    allowance: Allowance,
    folder: RunFolder,
    touched: Callable[[], Collection[str]],
) -> list[Finding]:
    """`touched` gives the native functions that the diff between the sides changes."""
    bench.listener.status("Looking for what the changed cases have in common")
    began, seconds = time.monotonic(), allowance.seconds
    leads = list(_leads(bench, results, spaces, rules, began + _SHARE_FOR_RULES * seconds))
    shrunk_by = began + _SHARE_FOR_SHRINKING * seconds
    findings = [
        shrunk(lead, Prober(bench, rules, shrunk_by, lead.finding.metric))
        for lead in leads_worst_first(leads)
    ]
    about_time = most_telling_first([f for f in findings if f.metric == TIME], results)
    left = allowance._replace(seconds=began + seconds - time.monotonic())
    profiles = _profiles(bench, about_time, results, left, touched)
    folder.write_profiles(list(profiles.values()))
    findings = [
        finding.with_profile(profiles[finding.example.id])
        if finding.metric == TIME and finding.example.id in profiles
        else finding
        for finding in findings
    ]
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


def sampling_seconds(measured_s: float) -> float:
    return max(_SAMPLING_S, _SHARE_FOR_SAMPLING * measured_s)


def _profiles(
    bench: Bench,
    findings: Sequence[Finding],
    results: Sequence[CaseResult],
    allowance: Allowance,
    touched: Callable[[], Collection[str]],
) -> dict[str, Profile]:
    """By case. Sampling takes seconds, so only the first few examples get that."""
    began, profiles = time.monotonic(), dict[str, Profile]()
    sampling_s = sampling_seconds(allowance.measured_s)
    # The kernels say why, and the host's stacks would only show it waiting for them.
    in_kernels = {result.case.id for result in results if result.cause == "kernel"}
    last_sampled_s = 0.0
    with bench.profiler() as profile_of:
        for finding in findings:
            case, spent_s = finding.example, time.monotonic() - began
            if spent_s > sampling_s and len(profiles) >= _ALWAYS_PROFILED:
                break
            if case.id in profiles or spent_s + 8 * max(finding.example_s) > allowance.seconds:
                continue
            bench.listener.status("Profiling an example of each finding")
            is_wanted = finding.kind != "shift" and case.id not in in_kernels
            # A large change is worth overrunning for, and a small one seldom has a clear culprit.
            is_large = max(finding.example_s) > math.exp(LARGE_CHANGE) * min(finding.example_s)
            has_time = spent_s + (0 if is_large else last_sampled_s) < sampling_s
            profile = profile_of(case, finding.example_s, is_wanted and has_time)
            if profile.sampled:
                last_sampled_s = time.monotonic() - began - spent_s
            profiles[case.id] = _with_blame(profile, touched)
    return profiles


def _with_blame(profile: Profile, touched: Callable[[], Collection[str]]) -> Profile:
    if not (sampled := profile.sampled):
        return profile
    if any(frame.native and frame.touched is None for frame in sampled.frames):
        sampled = with_touched(sampled, touched())
    return replace(profile, sampled=sampled, blame=blame(sampled) or profile.blame)

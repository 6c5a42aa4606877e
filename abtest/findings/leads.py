"""From hundreds of cases to a few statements."""

import functools
import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from abtest.findings import trends
from abtest.findings.amounts import in_its_unit
from abtest.findings.conditions import find_rule
from abtest.findings.groups import (
    CAREFUL,
    FASTER,
    SLOWER,
    Group,
    Probe,
    changed_among,
    estimate_of,
    is_changed,
    ref_s,
    shows,
    values_of,
)
from abtest.findings.rules import Rule
from abtest.findings.shrink import shrink
from abtest.model.case import Case
from abtest.model.findings import ALL_CASES, Finding, Shrunk, Spread, worst_first
from abtest.model.metrics import TIME
from abtest.model.results import CaseResult, Change, Rules
from abtest.stats.estimate import Estimate
from abtest.stats.stopping import is_change
from abtest.workloads.space import Space

_FRESH_FOR_TRENDS = 10
_WORTH_CONFIRMING, _AGREES_AFRESH = 0.02, 0.05


@dataclass(frozen=True)
class Lead:
    """A finding, and what is needed to shrink its example."""

    finding: Finding
    quickest: CaseResult
    """Where the search for a simpler example begins."""
    group: Group
    covers_all_cases: bool
    """Its finding names no condition, count or exception."""
    rule: Rule | None = None


def changed_metrics(results: Sequence[CaseResult]) -> list[str]:
    """But for time."""
    readings = (item for result in results for item in result.metrics.items())
    changed = (name for name, reading in readings if is_change(reading.verdict))
    return list(dict.fromkeys(changed))


def completed(known: Sequence[Finding], results: Sequence[CaseResult]) -> list[Finding]:
    """With a plain count for each workload whose change no finding speaks of."""
    metrics = [TIME, *changed_metrics(results)]
    by_id = {result.case.id: result for result in results}
    findings = [_with_spread(f, by_id) for f in known if f.kind != "cases" and f.metric in metrics]
    counts = {_subject(finding): finding for finding in known if finding.kind == "cases"}
    spoken_of = {_subject(finding) for finding in findings if finding.kind == "rule"}
    overheads = [finding for finding in findings if finding.kind == "overhead"]
    explained = {case_id for finding in overheads for case_id in finding.case_ids}
    groups = [group for metric in metrics for group in grouped(results, None, metric)]
    for group, sign in itertools.product(groups, (SLOWER, FASTER)):
        if group.metric == TIME and explained:
            group = group.apart_from(lambda result: result.case.id in explained)
        if not group.changed(sign):
            continue
        finding = _count(group, sign).finding
        if (subject := _subject(finding)) in spoken_of:
            continue
        if earlier := counts.get(subject):
            # The counts may have grown since its example was shrunk and profiled.
            finding = replace(
                finding.with_example(earlier.example, earlier.example_values),
                reproducer=earlier.reproducer,
                profile=earlier.profile,
                shrunk=earlier.shrunk,
            )
        findings.append(finding)
    return worst_first(_up_to_date(finding, by_id) for finding in findings)


def _with_spread(finding: Finding, by_id: Mapping[str, CaseResult]) -> Finding:
    """For one that was stored without."""
    if finding.spread or finding.metric != TIME:
        return finding
    own = [by_id[case_id] for case_id in finding.case_ids if case_id in by_id]
    changed = changed_among(own, SLOWER if finding.is_regression else FASTER)
    return replace(finding, spread=_spread(changed)) if changed else finding


def _up_to_date(finding: Finding, by_id: Mapping[str, CaseResult]) -> Finding:
    """With the times that its example's row has, which later samples may have moved."""
    example = by_id.get(finding.example.id)
    if not (example and finding.metric == TIME and example.reading):
        return finding
    return finding.with_example(example.case, values_of(example))


def _spread(results: Sequence[CaseResult]) -> Spread:
    return Spread.of([math.expm1(estimate_of(result).value) for result in results])


def _subject(finding: Finding) -> tuple[object, ...]:
    place = finding.workload, finding.mode, finding.device, finding.threads
    return *place, finding.metric, finding.is_regression


def leads_worst_first(leads: Sequence[Lead]) -> list[Lead]:
    by_finding = {id(lead.finding): lead for lead in leads}
    return [by_finding[id(finding)] for finding in worst_first(lead.finding for lead in leads)]


def grouped(
    results: Iterable[CaseResult], spaces: Sequence[Space] | None, metric: str = TIME
) -> list[Group]:
    """Without `spaces`, nothing is known of the cases that were not run."""
    results_by_key: dict[tuple[str, str, str, int], list[CaseResult]] = {}
    for result in results:
        case = result.case
        key = (case.workload, case.mode, case.device, case.threads)
        results_by_key.setdefault(key, []).append(result)
    space_by_key = {
        (space.workload.name, space.mode, space.device, space.threads): space
        for space in spaces or ()
    }
    groups = []
    for key, members in results_by_key.items():
        if read := [result for result in members if result.by(metric).reading]:
            space = space_by_key.get(key)
            all_listed = spaces is not None and (not space or space.ends_within(len(members)))
            all_reached = not any(r.unreached or r.by(metric).unreached for r in members)
            whole = all_listed and all_reached
            groups.append(Group(read, None if all_listed else space, whole, metric))
    return groups


def find_leads(groups: Sequence[Group], rules: Rules, probe: Probe) -> list[Lead]:
    """Of one metric. Regressions first, and the largest of them first, in case time runs out."""
    leads = [*_changes(groups, SLOWER, probe), *_changes(groups, FASTER, probe)]
    for group in filter(_may_show_a_trend, groups):
        is_covered = any(
            lead.covers_all_cases and group.first_case.id in lead.finding.case_ids for lead in leads
        )
        if is_covered or len(group.run_results) < trends.FEWEST_CASES:
            continue
        if shift := _shift(group, rules.alpha / len(groups), probe):
            leads.append(shift)
    return leads_worst_first(leads)


def _may_show_a_trend(group: Group) -> bool:
    """A trend rests on the unchanged cases too, whose metrics have only had a watch."""
    return group.metric == TIME


def _changes(groups: Sequence[Group], sign: int, probe: Probe) -> Iterator[Lead]:
    """An overhead that a device's workloads share, and then a lead for each that is left."""
    left = []
    for device in dict.fromkeys(group.first_case.device for group in groups):
        on_device = [group for group in groups if group.first_case.device == device]
        if len(on_device) > 1 and (shared := _overhead(on_device, sign, probe)):
            yield shared
            on_device = [_beyond(shared, group) for group in on_device]
        left += [group for group in on_device if group.changed(sign)]
    for group in sorted(left, key=lambda group: -abs(_pooled(group.changed(sign)).value)):
        if own := _overhead([group], sign, probe):
            yield own
            group = _beyond(own, group)
        if group.changed(sign):
            yield _rule(group, sign, probe) or _count(group, sign)


def _beyond(overhead: Lead, group: Group) -> Group:
    assert overhead.finding.added_s is not None
    return group.apart_from(functools.partial(trends.fits, overhead.finding.added_s))


def shrunk(lead: Lead, probe: Probe) -> Finding:
    def allowed(case: Case) -> bool:
        return not lead.rule or lead.rule.holds(lead.group.features(case))

    if not is_changed(lead.quickest):
        return lead.finding
    simplest = shrink(lead.quickest, lead.group, allowed, probe)
    if simplest is lead.quickest:
        return lead.finding
    return replace(lead.finding, shrunk=Shrunk(simplest.case, values_of(simplest)))


def _ids(results: Iterable[CaseResult]) -> list[str]:
    return [result.case.id for result in results]


def _pooled(results: Sequence[CaseResult]) -> Estimate:
    return trends.pooled([estimate_of(result) for result in results])


def _worst(group: Group, among: Sequence[CaseResult], change: Estimate) -> CaseResult:
    """A confirmed case if there is one, and then one of the run's own."""
    own = set(_ids(group.run_results))

    def rank(result: CaseResult) -> tuple[bool, bool, float]:
        return is_changed(result), result.case.id in own, estimate_of(result).value / change.value

    return max(among, key=rank)


def _quickest(group: Group, among: Sequence[CaseResult], change: Estimate) -> CaseResult:
    """The quickest case that shows the change at least half as well as most."""

    def share_shown(result: CaseResult) -> float:
        return estimate_of(result).value / change.value

    decided = changed_among(among, SLOWER if change.value > 0 else FASTER) or among
    usual = statistics.median(map(share_shown, decided))
    clear = (result for result in decided if share_shown(result) >= min(usual, usual / 2))
    return min(clear, key=group.call_s)


def _lead(
    kind: str,
    group: Group,
    among: Sequence[CaseResult],
    change: Estimate,
    where: str | None,
    **facts: Any,
) -> Lead:
    """`where` is None for all cases. `facts` are further fields of the finding."""
    example, case, size = _worst(group, among, change), group.first_case, Change.of(change)
    finding = Finding(
        kind=kind,
        workload=case.workload,
        device=case.device,
        mode=case.mode,
        threads=case.threads,
        where=ALL_CASES if where is None else where,
        delta=size.delta,
        ci=size.ci,
        example=example.case,
        example_s=values_of(example),
        metric=group.metric,
        spread=_spread(among) if group.metric == TIME else None,
        **facts,
    )
    if group.metric != TIME:
        finding = in_its_unit(finding, among, example)
    return Lead(finding, _quickest(group, among, change), group, covers_all_cases=where is None)


def _count(group: Group, sign: int) -> Lead:
    changed, total = group.changed(sign), len(group.run_results)
    return _lead(
        "cases",
        group,
        changed,
        _pooled(changed),
        where=f"{len(changed)} of {total} cases",
        case_ids=_ids(changed),
        inside=total,
        changed=len(changed),
    )


def _rule(group: Group, sign: int, probe: Probe) -> Lead | None:
    if not (confirmed := find_rule(group, sign, probe)):
        return None
    rule = confirmed.rule

    def holds(result: CaseResult) -> bool:
        return rule.holds(group.features(result.case))

    inside = [result for result in group.results if holds(result)]
    outside = [result for result in group.results if not holds(result)]
    changed = [result for result in inside if shows(result, sign)]
    lead = _lead(
        "rule",
        group,
        changed,
        _pooled(changed),
        where=None if rule.always else str(rule),
        case_ids=_ids(filter(holds, group.run_results)),
        inside=len(inside),
        changed=len(changed),
        outside=len(outside),
        outside_changed=sum(1 for result in outside if shows(result, sign)),
        outside_unchanged=sum(1 for result in outside if result.verdict == "unchanged"),
        confirmed_on=confirmed.trials,
    )
    return replace(lead, rule=rule)


def _fresh(groups: Sequence[Group], probe: Probe) -> list[CaseResult] | None:
    """New cases to try a trend on. None if there should be some, and there was no time."""
    if all(group.whole for group in groups):
        return []
    open_ended = [group for group in groups if group.space][:_FRESH_FOR_TRENDS]
    fresh = []
    for group in open_ended:
        cases = group.unused()[: _FRESH_FOR_TRENDS // len(open_ended)]
        fresh += group.measure(cases, CAREFUL, probe)
    return fresh if len(fresh) >= trends.FEWEST_CASES else None


def _overhead(groups: Sequence[Group], sign: int, probe: Probe) -> Lead | None:
    """A fixed cost on every call: of one workload, or shared by several."""
    is_shared = len(groups) > 1
    results = [result for group in groups for result in group.run_results]
    affected = [group for group in groups if group.changed(sign)]
    if len(affected) < (2 if is_shared else 1) or not _may_show_a_trend(groups[0]):
        return None
    fresh: list[CaseResult] | None = []
    if not (cost := trends.launch_cost(results, sign)):  # The device clock bears that one out.
        if not (cost := trends.fixed_cost(results, sign)):
            return None
        fresh = _fresh(groups, probe)
    if fresh is None or not trends.explains(cost.value, fresh):
        return None
    fitting = [result for result in results if trends.fits(cost.value, result)]
    changed, ids = changed_among(fitting, sign), set(_ids(fitting))
    own = {group: [r for r in group.changed(sign) if r.case.id in ids] for group in affected}
    affected = [group for group in affected if own[group]]
    quickest = min(affected, key=lambda group: min(map(ref_s, own[group])))
    lead = _lead(
        "overhead",
        quickest,
        own[quickest],
        _pooled(changed),
        where=None,
        case_ids=_ids(fitting),
        inside=len(results),
        changed=len(changed),
        confirmed_on=len(fresh),
        added_s=cost.value,
        added_ci=cost.interval,
    )
    if is_shared:
        return replace(lead, finding=replace(lead.finding, workload="*", mode="fwd", threads=1))
    return lead


def _shift(group: Group, alpha: float, probe: Probe) -> Lead | None:
    """A change that is too small for any case's verdict, but that most of them lean to."""
    from_run = [result for result in group.run_results if not is_changed(result)]
    if not (first := trends.common_shift(from_run, _WORTH_CONFIRMING)):
        return None
    if (fresh := _fresh([group], probe)) is None:
        return None
    from_fresh = [result for result in fresh if not is_changed(result)]
    if fresh:
        again = trends.common_shift(from_fresh, _AGREES_AFRESH)
        if not again or again.value * first.value <= 0:
            return None
    results = [*from_run, *from_fresh]
    if not (shift := trends.common_shift(results, alpha)):
        return None
    return _lead(
        "shift",
        group,
        results,
        shift,
        where="the other cases" if len(from_run) < len(group.run_results) else None,
        case_ids=_ids(from_run),
        inside=len(results),
        changed=sum(1 for result in results if estimate_of(result).value * shift.value > 0),
        confirmed_on=len(fresh),
    )

"""From hundreds of cases to a few statements."""

import itertools
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from abtest.findings import trends
from abtest.findings.conditions import Confirmed, find_rule
from abtest.findings.groups import (
    CAREFUL,
    FASTER,
    SLOWER,
    VERDICT_OF,
    Group,
    Probe,
    estimate_of,
    ref_s,
    shows,
)
from abtest.findings.rules import Rule
from abtest.findings.shrink import shrink
from abtest.model.case import Case
from abtest.model.findings import Finding
from abtest.model.results import CaseResult, Change, Rules
from abtest.stats.estimate import Estimate, overall
from abtest.workloads.space import Space

ALL_CASES = "all cases"
_FRESH_FOR_TRENDS = 10
_WORTH_CONFIRMING, _AGREES_AFRESH = 0.02, 0.05


@dataclass(frozen=True)
class Lead:
    """A finding, and what is needed to shrink its example."""

    finding: Finding
    example: CaseResult
    group: Group
    rule: Rule | None = None


def completed(
    known: Sequence[Finding], results: Sequence[CaseResult], rules: Rules
) -> list[Finding]:
    """With a plain count for each workload whose change no finding speaks of."""
    findings = [finding for finding in known if finding.kind != "cases"]
    plain = {_subject(finding): finding for finding in known if finding.kind == "cases"}
    spoken_of = {_subject(finding) for finding in findings if finding.kind == "rule"}
    explained = {
        id for finding in findings if finding.kind == "overhead" for id in finding.case_ids
    }
    for group, sign in itertools.product(grouped(results, None), (SLOWER, FASTER)):
        if not _changed(group.own, sign):
            continue
        finding = _change(group, sign, rules, lambda cases, replicates: []).finding
        subject = _subject(finding)
        if subject not in spoken_of and not explained.issuperset(finding.case_ids):
            # The counts may have grown since its example was shrunk and profiled.
            earlier = vars(plain.get(subject, finding))
            kept = {key: earlier[key] for key in ("example", "example_s", "reproducer", "profile")}
            findings.append(replace(finding, **kept))
    return sorted(findings, key=_worst_first)


def _subject(finding: Finding) -> tuple[object, ...]:
    return finding.workload, finding.mode, finding.device, finding.threads, finding.delta > 0


def _worst_first(finding: Finding) -> tuple[bool, float]:
    return finding.delta < 0, -abs(finding.delta)


def grouped(results: Iterable[CaseResult], spaces: Sequence[Space] | None) -> list[Group]:
    """Without `spaces`, nothing is known of the cases that were not run."""
    own: dict[tuple[str, str, str, int], list[CaseResult]] = {}
    for result in results:
        case = result.case
        own.setdefault((case.workload, case.mode, case.device, case.threads), []).append(result)
    by_key = {(s.workload.name, s.mode, s.device, s.threads): s for s in spaces or ()}
    groups = []
    for key, members in own.items():
        if timed := [result for result in members if result.reading]:
            space = by_key.get(key)
            listed = spaces is not None and (not space or space.ends_within(len(members)))
            reached = not any(result.unreached for result in members)
            groups.append(Group(timed, None if listed else space, listed and reached))
    return groups


def find_leads(groups: Sequence[Group], rules: Rules, probe: Probe) -> list[Lead]:
    """Slowdowns first, and the largest of them first, in case time runs out."""
    leads: list[Lead] = []
    for sign in (SLOWER, FASTER):
        left = []
        for device in dict.fromkeys(group.own[0].case.device for group in groups):
            own = [group for group in groups if group.own[0].case.device == device]
            shared = len(own) > 1 and _overhead(own, sign, probe)
            leads += [shared] if shared else []
            explained = set(shared.finding.case_ids if shared else ())
            left += [
                g for g in own if any(r.case.id not in explained for r in _changed(g.own, sign))
            ]
        for group in sorted(left, key=lambda g: -abs(_pooled(_changed(g.own, sign)).value)):
            leads.append(_overhead([group], sign, probe) or _change(group, sign, rules, probe))
    for group in groups:
        whole = any(
            lead.finding.where == ALL_CASES and group.own[0].case.id in lead.finding.case_ids
            for lead in leads
        )
        if not whole and len(group.own) >= trends.FEWEST_CASES:
            leads += _shift(group, rules, rules.alpha / len(groups), probe)
    return sorted(leads, key=lambda lead: _worst_first(lead.finding))


def shrunk(lead: Lead, rules: Rules, probe: Probe) -> Finding:
    def allowed(case: Case) -> bool:
        return not lead.rule or lead.rule.holds(lead.group.features(case))

    example = lead.example
    if example.verdict in VERDICT_OF.values():
        example = shrink(example, lead.group, allowed, rules, probe)
    return replace(lead.finding, **_about_example(example))


def _changed(results: Sequence[CaseResult], sign: int) -> list[CaseResult]:
    return [result for result in results if result.verdict == VERDICT_OF[sign]]


def _pooled(results: Sequence[CaseResult]) -> Estimate:
    estimates = [estimate_of(result) for result in results]
    return trends.with_scatter(overall(estimates), estimates)


def _about_example(result: CaseResult) -> dict[str, Any]:
    assert result.reading
    return {"example": result.case, "example_s": (result.reading.ref_s, result.reading.new_s)}


def _lead(
    kind: str, group: Group, among: Sequence[CaseResult], change: Estimate, **facts: Any
) -> Lead:
    """Its example is the quickest case that shows the change at least half as well as most."""
    decided = _changed(among, SLOWER if change.value > 0 else FASTER) or among
    usual = statistics.median(estimate_of(result).value / change.value for result in decided)
    clear = (r for r in decided if estimate_of(r).value / change.value >= min(usual, usual / 2))
    example, case, about = min(clear, key=ref_s), group.own[0].case, Change.of(change)
    place = {"workload": case.workload, "device": case.device, "mode": case.mode}
    fields = {**place, "threads": case.threads, "where": ALL_CASES, **_about_example(example)}
    finding = Finding(kind=kind, delta=about.delta, ci=about.ci, **(fields | facts))
    return Lead(finding, example, group)


def _change(group: Group, sign: int, rules: Rules, probe: Probe) -> Lead:
    confirmed: Confirmed | None = find_rule(group, sign, rules, probe)
    if not confirmed:
        changed = _changed(group.own, sign)
        counts = {"changed": len(changed), "inside": len(group.own)}
        ids = [result.case.id for result in changed]
        where = f"{len(changed)} of {len(group.own)} cases"
        return _lead("cases", group, changed, _pooled(changed), where=where, case_ids=ids, **counts)
    rule = confirmed.rule
    inside = [r for r in group.results if rule.holds(group.features(r.case))]
    outside = [r for r in group.results if not rule.holds(group.features(r.case))]
    changed = [result for result in inside if shows(result, sign, rules)]
    own = {result.case.id for result in group.own}
    lead = _lead(
        "rule",
        group,
        changed,
        _pooled(changed),
        where=ALL_CASES if rule.always else str(rule),
        case_ids=[result.case.id for result in inside if result.case.id in own],
        inside=len(inside),
        changed=len(changed),
        outside=len(outside),
        outside_changed=sum(bool(shows(result, sign, rules)) for result in outside),
        outside_unchanged=sum(result.verdict == "unchanged" for result in outside),
        confirmed_on=confirmed.trials,
    )
    return replace(lead, rule=rule)


def _fresh(groups: Sequence[Group], probe: Probe) -> list[CaseResult] | None:
    """New cases to try a trend on. None if there should be some, and there was no time."""
    if all(group.whole for group in groups):
        return []
    open_ended = [group for group in groups if group.space][:_FRESH_FOR_TRENDS]
    fresh = [
        result
        for group in open_ended
        for result in group.measure(
            group.unused()[: _FRESH_FOR_TRENDS // len(open_ended)], CAREFUL, probe
        )
    ]
    return fresh if len(fresh) >= trends.FEWEST_CASES else None


def _overhead(groups: Sequence[Group], sign: int, probe: Probe) -> Lead | None:
    own = [result for group in groups for result in group.own]
    affected = [group for group in groups if _changed(group.own, sign)]
    if len(affected) < min(2, len(groups)) or not (cost := trends.fixed_cost(own, sign)):
        return None
    if (fresh := _fresh(groups, probe)) is None or not trends.explains(cost.value, fresh):
        return None
    changed = _changed(own, sign)
    if not groups[1:] and not all(trends.fits(cost.value, result) for result in changed):
        return None  # Something else is going on too, and a rule may find it.
    group = min(affected, key=lambda group: min(map(ref_s, _changed(group.own, sign))))
    return _lead(
        "overhead",
        group,
        _changed(group.own, sign),
        _pooled(changed),
        **({"workload": "*", "mode": "fwd", "threads": 1} if groups[1:] else {}),
        case_ids=[result.case.id for result in own if trends.fits(cost.value, result)],
        inside=len(own),
        changed=len(changed),
        confirmed_on=len(fresh),
        added_s=cost.value,
        added_ci=cost.interval,
    )


def _shift(group: Group, rules: Rules, alpha: float, probe: Probe) -> Iterator[Lead]:
    def quiet(results: Sequence[CaseResult]) -> list[CaseResult]:
        return [result for result in results if result.verdict not in VERDICT_OF.values()]

    own = quiet(group.own)
    if not (first := trends.common_shift(own, _WORTH_CONFIRMING)):
        return
    if (fresh := _fresh([group], probe)) is None:
        return
    again = trends.common_shift(quiet(fresh), _AGREES_AFRESH) if fresh else first
    results = [*own, *quiet(fresh)]
    if again and again.value * first.value > 0 and (shift := trends.common_shift(results, alpha)):
        rest = "the other cases" if len(own) < len(group.own) else ALL_CASES
        yield _lead(
            "shift",
            group,
            results,
            shift,
            where=rest,
            case_ids=[result.case.id for result in own],
            inside=len(results),
            changed=sum(estimate_of(result).value * shift.value > 0 for result in results),
            confirmed_on=len(fresh),
        )

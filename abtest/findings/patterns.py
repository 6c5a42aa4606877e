"""What the changed cases of several workloads share: a parameter, class, file or hot function."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from abtest.findings.groups import FASTER, SLOWER, VERDICT_OF, changed_among, estimate_of
from abtest.model.case import Case
from abtest.model.findings import ALL_CASES, Finding, Pattern, Spread
from abtest.model.results import CaseResult
from abtest.stats.estimate import Estimate

_FEWEST_WORKLOADS, _FEWEST_CHANGED = 2, 3
_FEWEST_WORKLOADS_FOR_ALL, _MOSTLY = 3, 0.8
_FEWEST_PAIRED = 4
_ALPHA = 0.05
_MOST_VALUES = 200
_MOST_TRAITS, _MOST_PATTERNS_A_TRAIT = 2, 3
_HOT_FROM_SHARE = 0.5

By = Literal["parameter", "class", "file", "function", "all"]


class _Trait(NamedTuple):
    by: By
    name: str = ""
    """A parameter's."""


class _Split(NamedTuple):
    """The cases that have one value of a trait, and those that they are held against."""

    trait: _Trait
    value: str
    inside: Sequence[CaseResult]
    outside: Sequence[CaseResult]


def patterns(results: Sequence[CaseResult], findings: Sequence[Finding]) -> list[Pattern]:
    """Of time, regressions first. A fixed cost and a model's total speak for their own cases."""
    explained = {i for finding in findings if finding.kind == "overhead" for i in finding.case_ids}
    left = [r for r in results if r.reading and r.case.id not in explained and not r.case.model]
    if not any(_is_widespread(changed_among(left, sign)) for sign in (SLOWER, FASTER)):
        return list(_by_function(left, findings))
    found = [*_of_all(left), *_by_function(left, findings)]
    for _ in range(_MOST_TRAITS):
        covered = {case_id for pattern in found for case_id in pattern.case_ids}
        if not (more := _by_best_trait(left, covered)):
            break
        found += more
    return sorted(found, key=lambda pattern: not pattern.is_regression)


def _is_widespread(changed: Sequence[CaseResult]) -> bool:
    workloads = {result.case.workload for result in changed}
    return len(changed) >= _FEWEST_CHANGED and len(workloads) >= _FEWEST_WORKLOADS


def _pattern(by: By, where: str, cases: Sequence[CaseResult], sign: int) -> Pattern:
    changed = changed_among(cases, sign)
    return Pattern(
        by=by,
        where=where,
        is_regression=sign == SLOWER,
        cases=len(cases),
        mean=math.expm1(_mean(cases)),
        case_ids=[result.case.id for result in changed],
        spread=Spread.of([math.expm1(estimate_of(result).value) for result in changed]),
        opposite=len(changed_among(cases, -sign)),
    )


def _mean(cases: Sequence[CaseResult]) -> float:
    return statistics.fmean(estimate_of(result).value for result in cases)


def _of_all(results: Sequence[CaseResult]) -> Iterator[Pattern]:
    for sign in (SLOWER, FASTER):
        changed = changed_among(results, sign)
        workloads = {result.case.workload for result in changed}
        if len(workloads) >= _FEWEST_WORKLOADS_FOR_ALL and len(changed) >= _MOSTLY * len(results):
            yield _pattern("all", ALL_CASES, results, sign)


def _by_function(results: Sequence[CaseResult], findings: Sequence[Finding]) -> Iterator[Pattern]:
    """Only a finding's example is profiled, and it stands for the finding's other cases."""
    sharing: dict[tuple[str, bool], list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.blame and finding.blame[0].share >= _HOT_FROM_SHARE:
            sharing[finding.blame[0].function, finding.is_regression].append(finding)
    for (function, is_regression), alike in sharing.items():
        ids = {case_id for finding in alike for case_id in finding.case_ids}
        sign = SLOWER if is_regression else FASTER
        changed = changed_among([result for result in results if result.case.id in ids], sign)
        if len({result.case.workload for result in changed}) >= _FEWEST_WORKLOADS:
            yield _pattern("function", function, changed, sign)


def _by_best_trait(results: Sequence[CaseResult], covered: set[str]) -> list[Pattern]:
    """Among the traits that speak mostly of changes which are not `covered` yet."""

    def is_news(changed: Sequence[CaseResult]) -> bool:
        fresh = [result for result in changed if result.case.id not in covered]
        return _is_widespread(fresh) and len(fresh) >= _MOSTLY * len(changed)

    splits = [
        (split, sign)
        for split in _splits(results)
        for sign in (SLOWER, FASTER)
        if is_news(changed_among(split.inside, sign))
    ]
    chances = [_chance(split, sign) for split, sign in splits]
    telling = [
        (chance, split)
        for chance, (split, sign) in zip(chances, splits, strict=True)
        if chance < _ALPHA / len(splits) or _is_exact(split, sign)
    ]
    if not telling:
        return []
    best = min(telling, key=lambda pair: pair[0])[1].trait
    # The trait's other values complete the picture, where more of their cases went their way.
    stated = [
        (chance, split, sign)
        for chance, (split, sign) in zip(chances, splits, strict=True)
        if split.trait == best and chance < 0.5 and sign * _mean(split.inside) > 0
    ]
    stated.sort(key=lambda entry: entry[0])
    return [
        _pattern(
            best.by,
            f"{best.name} = {split.value}" if best.name else split.value,
            split.inside,
            sign,
        )
        for _, split, sign in stated[:_MOST_PATTERNS_A_TRAIT]
    ]


def _is_exact(split: _Split, sign: int) -> bool:
    """A small suite cannot beat chance, but a trait with no exception still describes it."""
    all_inside = all(result.verdict == VERDICT_OF[sign] for result in split.inside)
    return all_inside and not changed_among(split.outside, sign)


def _chance(split: _Split, sign: int) -> float:
    """That it would stand out so by luck. Two tests are tried, so each gets half."""
    return 2 * min(_chance_of_counts(split, sign), _chance_of_sizes(split, sign))


def _chance_of_sizes(split: _Split, sign: int) -> float:
    """Workload by workload, where each has cases on both sides of it (Student's paired test)."""
    inside, outside = _by_workload(split.inside), _by_workload(split.outside)
    gaps = [sign * (_mean(inside[name]) - _mean(outside[name])) for name in inside.keys() & outside]
    if len(gaps) < _FEWEST_PAIRED or (gap := statistics.fmean(gaps)) <= 0:
        return 1.0
    variance = max(statistics.variance(gaps), 1e-12) / len(gaps)
    return Estimate(gap, variance, 0.0, len(gaps) - 1, len(gaps)).p_value / 2


def _by_workload(results: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.case.workload].append(result)
    return groups


def _chance_of_counts(split: _Split, sign: int) -> float:
    """That so many of the changed cases would fall inside it by luck (Fisher's exact test)."""
    inside, outside = len(split.inside), len(split.outside)
    seen = len(changed_among(split.inside, sign))
    changed = seen + len(changed_among(split.outside, sign))
    logs = (
        _log_choices(inside, count) + _log_choices(outside, changed - count)
        for count in range(seen, min(inside, changed) + 1)
    )
    in_all = _log_choices(inside + outside, changed)
    return sum(math.exp(log - in_all) for log in logs)


def _log_choices(among: int, count: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(count + 1) - math.lgamma(among - count + 1)


def _splits(results: Sequence[CaseResult]) -> Iterator[_Split]:
    by_trait: dict[_Trait, dict[str, list[CaseResult]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for trait, value in _traits(result.case):
            by_trait[trait][str(value)].append(result)
    for trait, by_value in by_trait.items():
        for value, inside in by_value.items() if len(by_value) <= _MOST_VALUES else ():
            ids = {result.case.id for result in inside}
            outside = [result for result in results if result.case.id not in ids]
            if trait.by == "parameter":  # Or it would only stand for the workloads that have it.
                workloads = {result.case.workload for result in inside}
                outside = [result for result in outside if result.case.workload in workloads]
            if outside:
                yield _Split(trait, value, inside, outside)


def _traits(case: Case) -> Iterator[tuple[_Trait, Any]]:
    for name, value in case.params.items():
        if not isinstance(value, list | dict):
            yield _Trait("parameter", name), value
    if not case.host:
        return
    # pytest's `file.py::Class::test`, or asv's `module.Class.time_it`.
    separator = "::" if "::" in case.workload else "."
    *scopes, _ = case.workload.split(separator)
    if scopes and re.match("_?[A-Z]", scopes[-1]) and len(scopes) > 1:
        yield _Trait("class"), separator.join(scopes)
        scopes.pop()
    if scopes:
        yield _Trait("file"), separator.join(scopes)

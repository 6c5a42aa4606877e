"""Find a short rule that tells the changed cases from the rest.

A few dozen cases are too few for a greedy tree to find a conjunction, and few enough to try
nearly all short ones. A set of cases is an integer, with a bit for each.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from abtest.findings.features import Feature

Features = Mapping[Feature, Any]

_MOST_CONDITIONS, _MOST_CLAUSES = 3, 3
# Costs are in misjudged cases.
_CONDITION_COST = 0.7
_RELATION_COSTS = {"!=": 0.02, "in": 0.2}
_CLAUSE_COST = 0.8
_BEAM = 40
_RIVALS, _RIVALS_WITHIN = 60, 1.2
_FEW_VALUES = 12


@dataclass(frozen=True)
class Condition:
    feature: Feature
    relation: str
    value: Any

    @property
    def is_cut(self) -> bool:
        """Whether it divides a range of numbers in two."""
        return self.relation in (">", "<=")

    def holds(self, features: Features) -> bool:
        actual = features.get(self.feature)
        if actual is None and self.feature not in features:
            return False
        if self.relation == ">":
            return _is_number(actual) and actual > self.value
        if self.relation == "<=":
            return _is_number(actual) and actual <= self.value
        if self.relation == "in":
            return actual in self.value
        if self.relation == "=":
            return bool(actual == self.value)
        return bool(actual != self.value)

    @property
    def cost(self) -> float:
        return _CONDITION_COST + self.feature.oddness + _RELATION_COSTS.get(self.relation, 0)

    def __str__(self) -> str:
        name = self.feature.name
        if self.feature.oddness and isinstance(self.value, bool):
            return name.format("" if self.value else "not ")
        if self.relation == "in":
            return f"{name} is {' or '.join(map(str, self.value))}"
        return f"{name} {self.relation} {self.value}"


Clause = tuple[Condition, ...]


@dataclass(frozen=True)
class Rule:
    """Any of its clauses; a clause is all of its conditions."""

    clauses: tuple[Clause, ...]

    def holds(self, features: Features) -> bool:
        return any(
            all(condition.holds(features) for condition in clause) for clause in self.clauses
        )

    @property
    def always(self) -> bool:
        return () in self.clauses

    def __str__(self) -> str:
        ordered = (
            sorted(clause, key=lambda condition: (condition.is_cut, condition.feature.oddness))
            for clause in self.clauses
        )
        return ", or ".join(" and ".join(map(str, clause)) for clause in ordered)


def learn(cases: Sequence[Features], changed: Sequence[bool]) -> list[Rule]:
    """The best rule, and then rivals that fit nearly as well. Some case must have changed."""
    everything = (1 << len(cases)) - 1
    wanted = sum(1 << number for number, label in enumerate(changed) if label)
    masks: dict[Condition, int] = {
        condition: sum(1 << n for n, case in enumerate(cases) if condition.holds(case))
        for condition in _conditions(cases, changed)
    }
    chosen: list[list[Clause]] = []
    left = everything
    while wanted & left and len(chosen) < _MOST_CLAUSES:
        ranked = _ranked_clauses(masks, wanted & left, left)
        winner = ranked[0]
        if chosen and winner.cost + _CLAUSE_COST >= (wanted & left).bit_count():
            break
        most_cost = winner.cost + _RIVALS_WITHIN
        chosen.append([entry.clause for entry in ranked[:_RIVALS] if entry.cost <= most_cost])
        left &= ~winner.cases
    best = [clauses[0] for clauses in chosen]
    rivals = (
        Rule((*best[:place], rival, *best[place + 1 :]))
        for place, clauses in enumerate(chosen)
        for rival in clauses[1:]
    )
    return [Rule(tuple(best)), *rivals]


class _Ranked(NamedTuple):
    cost: float
    """Of its conditions, and of the cases that it misjudges."""
    clause: Clause
    cases: int


class _Partial(NamedTuple):
    promise: float
    """The lower, the more it is worth adding to."""
    cost: float
    """Of its conditions alone."""
    used: int
    """A bit for each of its conditions, so that their order does not matter."""
    clause: Clause
    cases: int


def _ranked_clauses(masks: Mapping[Condition, int], wanted: int, among: int) -> list[_Ranked]:
    """Clauses that pick the `wanted` cases from `among`, the cheapest first."""
    options = [
        (condition, condition.cost, cases, 1 << number)
        for number, (condition, cases) in enumerate(masks.items())
        if cases & wanted
    ]
    unwanted, wanted_count = among & ~wanted, wanted.bit_count()
    found = [_Ranked(unwanted.bit_count(), (), among)]
    bound = found[0].cost + _RIVALS_WITHIN
    beam = [_Partial(0.0, 0.0, 0, (), among)]
    for _ in range(_MOST_CONDITIONS):
        longer: dict[int, _Partial] = {}
        for _, cost, used, clause, cases in beam:
            wrongly_in = cases & unwanted
            if not wrongly_in:
                continue
            for condition, condition_cost, condition_cases, bit in options:
                narrowed = cases & condition_cases
                missed = wanted_count - (narrowed & wanted).bit_count()
                # A further condition can shut more cases out, but never bring a changed one back.
                least = cost + condition_cost + missed
                if least > bound or missed == wanted_count:
                    continue
                still_in, now_used = wrongly_in & condition_cases, used | bit
                if still_in == wrongly_in or now_used in longer:
                    continue
                total, extended = least + still_in.bit_count(), (*clause, condition)
                longer[now_used] = _Partial(
                    total + 3 * missed, cost + condition_cost, now_used, extended, narrowed
                )
                if total <= bound:
                    found.append(_Ranked(total, extended, narrowed))
                    bound = min(bound, total + _RIVALS_WITHIN)
        beam = heapq.nsmallest(_BEAM, longer.values())
    return sorted(found, key=lambda entry: entry.cost)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _conditions(cases: Sequence[Features], changed: Sequence[bool]) -> Iterator[Condition]:
    for feature in dict.fromkeys(feature for case in cases for feature in case):
        labels: dict[Any, set[bool]] = {}
        for case, label in zip(cases, changed, strict=True):
            if feature in case:
                labels.setdefault(case[feature], set()).add(label)
        numeric = all(map(_is_number, labels))
        values = sorted(labels, key=None if numeric else str)
        if numeric and len(values) > 2:
            for low, high in itertools.pairwise(values):
                if labels[low] | labels[high] == {True, False}:
                    cut = _round_between(low, high)
                    yield from (Condition(feature, relation, cut) for relation in (">", "<="))
        if 1 < len(values) <= (_FEW_VALUES if numeric else 10 * _FEW_VALUES):
            yield from (Condition(feature, "=", value) for value in values)
        if 2 < len(values) <= _FEW_VALUES:
            yield from (Condition(feature, "!=", value) for value in values)
        if 3 < len(values) <= _FEW_VALUES and not numeric:
            yield from (Condition(feature, "in", two) for two in itertools.combinations(values, 2))


def _round_between(low: float, high: float) -> float:
    """The roundest number from `low` up to, but not at, `high`."""
    middle = math.sqrt(low * high) if low > 0 else (low + high) / 2
    whole = isinstance(low, int) and isinstance(high, int)
    candidates = [2 ** round(math.log2(middle))] if whole and middle >= 1 else []
    candidates += [float(f"{middle:.{digits}g}") for digits in range(1, 16)]
    cut = next((candidate for candidate in candidates if low <= candidate < high), low)
    return math.floor(cut) if whole else cut

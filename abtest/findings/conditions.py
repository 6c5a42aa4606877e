"""Under which conditions a workload changed: learn a rule, sharpen it, then try it on new cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abtest.findings.groups import CAREFUL, ROUGH, Group, Probe, shows
from abtest.findings.rules import Condition, Rule, learn
from abtest.model.case import Case
from abtest.model.results import CaseResult

_ROUNDS = 7
_DISPUTED, _AT_RANDOM = 6, 3
_SETTLED_BELOW = 0.015  # The share of cases on which a typical rival disagrees.
_TRIALS_A_SIDE, _FEWEST_TRIALS = 6, 3
_ATTEMPTS = 3
_RIGHT_IN_TRIALS, _RIGHT_OVERALL = 0.8, 0.75
_CANDIDATES = 400
_MOST_EXAMPLES_A_LABEL = 300


class _Example(NamedTuple):
    case: Case
    changed: bool


@dataclass(frozen=True)
class Confirmed:
    rule: Rule
    trials: int
    """Fresh cases that it was tried on. None are needed where every case was measured."""


def find_rule(group: Group, sign: int, probe: Probe) -> Confirmed | None:
    finder = _Finder(group, sign, probe)
    if group.whole:
        return finder.describe()
    return finder.search() if group.space else None


class _Finder:
    def __init__(self, group: Group, sign: int, probe: Probe) -> None:
        self._group, self._sign, self._probe = group, sign, probe
        self._followed: set[str] = set()

    def describe(self) -> Confirmed | None:
        """With nothing left to try it on, only a rule that has no exception is worth stating."""
        rule = self._learn()[0]
        examples = self._examples(self._group.run_results)
        exact = all(self._holds(rule, case) == changed for case, changed in examples)
        changed_cases = [case for case, changed in examples if changed]
        conditions = sum(map(len, rule.clauses))
        return Confirmed(rule, 0) if exact and conditions <= len(changed_cases) else None

    def search(self) -> Confirmed | None:
        rounds = _ROUNDS
        for attempt in range(1, _ATTEMPTS + 1):
            while rounds and self._sharpen():
                rounds -= 1
            rule, unused = self._learn()[0], self._group.unused()
            if not unused:
                return self.describe() if self._group.fresh else None
            inside = [case for case in unused if self._holds(rule, case)]
            outside = [case for case in unused if not self._holds(rule, case)]
            chosen = [*inside[:_TRIALS_A_SIDE], *outside[:_TRIALS_A_SIDE]]
            if not (trials := self._group.measure(chosen, CAREFUL, self._probe)):
                return None
            is_right = self._passes(rule, trials, len(inside), len(outside)) and self._fits(rule)
            may_lack_a_clause = bool(self._strays(rule, trials))
            if is_right and (attempt == _ATTEMPTS or not may_lack_a_clause):
                return Confirmed(rule, len(trials))
            rounds = max(rounds, 1)
        return None

    def _sharpen(self) -> bool:
        """Measure the cases that the rival rules disagree on most. False if that is no use."""
        best, *rivals = self._learn()
        unused = self._group.unused()
        candidates = unused[:_CANDIDATES]
        doubt = {case.id: self._doubt(best, rivals, case) for case in candidates}
        edge = self._at_the_edge(best, candidates)
        alike = self._like_a_stray(best, candidates)
        sure = not alike and sum(doubt.values()) < _SETTLED_BELOW * len(candidates)
        if not candidates or (sure and len(edge) < 2 * _SETTLED_BELOW * len(candidates)):
            return False
        disputed = sorted(candidates, key=lambda case: abs(doubt[case.id] - 0.5))[:_DISPUTED]
        chosen = {
            case.id: case
            for case in (*(alike or disputed), *edge[:_AT_RANDOM], *unused[-_AT_RANDOM:])
        }
        return bool(self._group.measure(list(chosen.values()), ROUGH, self._probe))

    def _doubt(self, best: Rule, rivals: Sequence[Rule], case: Case) -> float:
        """The share of the rivals that judge it otherwise."""
        verdict = self._holds(best, case)
        return sum(self._holds(rival, case) != verdict for rival in rivals) / max(1, len(rivals))

    def _strays(self, rule: Rule, results: Sequence[CaseResult]) -> list[Case]:
        """The changed cases that it leaves out."""
        examples = self._examples(results)
        return [case for case, changed in examples if changed and not self._holds(rule, case)]

    def _like_a_stray(self, rule: Rule, candidates: Sequence[Case]) -> list[Case]:
        """One changed case outside the rule is too few for a clause. Its like may be more."""
        results, features = self._group.results, self._group.features
        strays = [case for case in self._strays(rule, results) if case.id not in self._followed]
        if not strays:
            return []
        self._followed.add(strays[0].id)
        of_stray = features(strays[0])
        unchanged = [features(case) for case, changed in self._examples(results) if not changed]
        # What it shares with few unchanged cases is most likely what changed it.
        rarity = {
            feature: 1 / (1 + sum(other.get(feature) == value for other in unchanged))
            for feature, value in of_stray.items()
        }

        def likeness(case: Case) -> float:
            other = features(case)
            shared = (feature for feature, value in of_stray.items() if other.get(feature) == value)
            return sum(rarity[feature] ** 2 for feature in shared)

        outside = (case for case in candidates if not self._holds(rule, case))
        return sorted(outside, key=likeness, reverse=True)[:_DISPUTED]

    def _at_the_edge(self, rule: Rule, candidates: Sequence[Case]) -> list[Case]:
        """Cases in the gap between the examples on either side of one of its numbers."""
        found = []
        for clause in rule.clauses:
            for cut in clause:
                if cut.is_cut:
                    rest = Rule((tuple(other for other in clause if other is not cut),))
                    found += self._in_the_gap(cut, rest, candidates)
        return self._group.rng.sample(found, len(found))

    def _in_the_gap(self, cut: Condition, rest: Rule, candidates: Sequence[Case]) -> list[Case]:
        """Among the cases that meet the `rest` of its clause."""
        features = self._group.features

        def is_relevant(case: Case) -> bool:
            return rest.holds(features(case)) and cut.feature in features(case)

        measured = (case for case, _ in self._examples(self._group.results))
        seen = [features(case)[cut.feature] for case in filter(is_relevant, measured)]
        low = max((value for value in seen if value <= cut.value), default=cut.value)
        high = min((value for value in seen if value > cut.value), default=cut.value)
        relevant = filter(is_relevant, candidates)
        return [case for case in relevant if low < features(case)[cut.feature] < high]

    def _passes(
        self, rule: Rule, trials: Sequence[CaseResult], unused_inside: int, unused_outside: int
    ) -> bool:
        """Whether it foretold enough of the trials, both inside it and outside."""
        examples = self._examples(trials)
        right_inside = [changed for case, changed in examples if self._holds(rule, case)]
        right_outside = [not changed for case, changed in examples if not self._holds(rule, case)]
        return (
            bool(right_inside)
            and _is_right_enough(right_inside, unused_inside)
            and _is_right_enough(right_outside, unused_outside)
        )

    def _fits(self, rule: Rule) -> bool:
        """A rule can be right on most cases and still miss most of the changed ones."""
        examples = self._examples(self._group.results)
        covered = [self._holds(rule, case) for case, changed in examples if changed]
        return covered.count(True) >= _RIGHT_OVERALL * len(covered)

    def _holds(self, rule: Rule, case: Case) -> bool:
        return rule.holds(self._group.features(case))

    def _examples(self, results: Sequence[CaseResult]) -> list[_Example]:
        labelled = ((result.case, shows(result, self._sign)) for result in results)
        return [_Example(case, changed) for case, changed in labelled if changed is not None]

    def _learn(self) -> list[Rule]:
        examples = self._examples(self._group.results)
        changed = [example for example in examples if example.changed]
        unchanged = [example for example in examples if not example.changed]
        kept = [*changed[-_MOST_EXAMPLES_A_LABEL:], *unchanged[-_MOST_EXAMPLES_A_LABEL:]]
        features = [self._group.features(example.case) for example in kept]
        return learn(features, [example.changed for example in kept])


def _is_right_enough(foretold: Sequence[bool], available: int) -> bool:
    """`foretold` has an entry for each trial. `available` cases could have been tried."""
    if len(foretold) < min(_FEWEST_TRIALS, available):
        return False
    return foretold.count(True) >= _RIGHT_IN_TRIALS * len(foretold)

"""Under which conditions a workload changed: learn a rule, sharpen it, then try it on new cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from abtest.findings.groups import CAREFUL, ROUGH, Group, Probe, shows
from abtest.findings.rules import Rule, learn
from abtest.model.case import Case
from abtest.model.results import CaseResult, Rules

_ROUNDS = 7
_DISPUTED, _AT_RANDOM = 6, 3
_SETTLED_BELOW = 0.015  # The share of cases on which a typical rival disagrees.
_TRIALS_A_SIDE, _FEWEST_TRIALS = 6, 3
_ATTEMPTS = 3
_RIGHT_IN_TRIALS, _RIGHT_OVERALL = 0.8, 0.75
_CANDIDATES, _MOST_EXAMPLES = 400, 600


@dataclass(frozen=True)
class Confirmed:
    rule: Rule
    trials: int
    """Fresh cases that it was tried on. None are needed where every case was measured."""


def find_rule(group: Group, sign: int, rules: Rules, probe: Probe) -> Confirmed | None:
    finder = _Finder(group, sign, rules, probe)
    return finder.describe() if group.whole else finder.search() if group.space else None


class _Finder:
    def __init__(self, group: Group, sign: int, rules: Rules, probe: Probe) -> None:
        self._group, self._sign, self._rules, self._probe = group, sign, rules, probe
        self._followed: set[str] = set()

    def describe(self) -> Confirmed | None:
        """With nothing left to try it on, only a rule that has no exception is worth stating."""
        rule, examples = self._learn()[0], self._labelled(self._group.own)
        exact = all(self._holds(rule, case) == label for case, label in examples)
        changed, words = sum(label for _, label in examples), sum(map(len, rule.clauses))
        return Confirmed(rule, 0) if exact and words <= changed else None

    def search(self) -> Confirmed | None:
        rounds = _ROUNDS
        for attempts_left in reversed(range(_ATTEMPTS)):
            while rounds and self._sharpen():
                rounds -= 1
            rule, unused = self._learn()[0], self._group.unused()
            if not unused:
                return self.describe() if self._group.fresh else None
            sides = [[c for c in unused if self._holds(rule, c) == inside] for inside in (1, 0)]
            chosen = [case for side in sides for case in side[:_TRIALS_A_SIDE]]
            if not (trials := self._group.measure(chosen, CAREFUL, self._probe)):
                return None
            new_stray = any(
                label and not self._holds(rule, c) for c, label in self._labelled(trials)
            )
            if (
                self._passes(rule, trials, sides)
                and self._fits(rule)
                and not (new_stray and attempts_left)
            ):
                return Confirmed(rule, len(trials))
            rounds = max(rounds, 1)
        return None

    def _sharpen(self) -> bool:
        """Measure the cases that the rival rules disagree on most. False if that is no use."""
        best, *rivals = self._learn()
        unused = self._group.unused()
        candidates = unused[:_CANDIDATES]
        doubt = {
            case.id: sum(self._holds(rival, case) != verdict for rival in rivals)
            / max(1, len(rivals))
            for case in candidates
            for verdict in [self._holds(best, case)]
        }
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

    def _like_a_stray(self, rule: Rule, candidates: Sequence[Case]) -> list[Case]:
        """One changed case outside the rule is too few for a clause. Its like may be more."""
        examples = self._labelled(self._group.results)
        strays = (case for case, label in examples if label and not self._holds(rule, case))
        if not (stray := next((case for case in strays if case.id not in self._followed), None)):
            return []
        self._followed.add(stray.id)
        own, quiet = self._group.features(stray), [c for c, label in examples if not label]
        # What it shares with few unchanged cases is most likely what changed it.
        rarity = {
            feature: 1 / (1 + sum(self._group.features(c).get(feature) == value for c in quiet))
            for feature, value in own.items()
        }

        def likeness(case: Case) -> float:
            other = self._group.features(case)
            return sum(rarity[f] ** 2 for f, value in own.items() if other.get(f) == value)

        outside = (case for case in candidates if not self._holds(rule, case))
        return sorted(outside, key=likeness, reverse=True)[:_DISPUTED]

    def _at_the_edge(self, rule: Rule, candidates: Sequence[Case]) -> list[Case]:
        """Cases in the gap between the examples on either side of one of its numbers."""
        features, found = self._group.features, []
        examples = [features(case) for case, _ in self._labelled(self._group.results)]
        for clause in rule.clauses:
            for cut in (each for each in clause if each.relation in (">", "<=")):
                rest = Rule((tuple(each for each in clause if each is not cut),))
                seen = [e[cut.feature] for e in examples if rest.holds(e) and cut.feature in e]
                low = max((value for value in seen if value <= cut.value), default=cut.value)
                high = min((value for value in seen if value > cut.value), default=cut.value)
                found += [
                    case
                    for case in candidates
                    if rest.holds(own := features(case)) and low < own.get(cut.feature, low) < high
                ]
        return self._group.rng.sample(found, len(found))

    def _passes(
        self, rule: Rule, trials: Sequence[CaseResult], sides: Sequence[Sequence[Case]]
    ) -> bool:
        examples = self._labelled(trials)
        for inside, available in zip((True, False), sides, strict=True):
            labels = [label for case, label in examples if self._holds(rule, case) == inside]
            if len(labels) < min(_FEWEST_TRIALS, len(available)) or (inside and not labels):
                return False
            if labels.count(inside) < _RIGHT_IN_TRIALS * len(labels):
                return False
        return True

    def _fits(self, rule: Rule) -> bool:
        """A rule can be right on most cases and still miss most of the changed ones."""
        examples = self._labelled(self._group.results)
        covered = [self._holds(rule, case) for case, label in examples if label]
        return sum(covered) >= _RIGHT_OVERALL * len(covered)

    def _holds(self, rule: Rule, case: Case) -> bool:
        return rule.holds(self._group.features(case))

    def _labelled(self, results: Sequence[CaseResult]) -> list[tuple[Case, bool]]:
        labels = ((r.case, shows(r, self._sign, self._rules)) for r in results)
        return [(case, label) for case, label in labels if label is not None]

    def _learn(self) -> list[Rule]:
        examples = self._labelled(self._group.results)
        kept = [
            example
            for label in (True, False)
            for example in [e for e in examples if e[1] == label][-_MOST_EXAMPLES // 2 :]
        ]
        return learn([self._group.features(case) for case, _ in kept], [label for _, label in kept])

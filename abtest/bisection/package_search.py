"""Find the upgrades that make a case worse, alone or together.

Each comparison is of ref against a mix: ref with some of the upgrades. See docs/bisect.md.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from abtest.bisection.following import Results, regressed, worth_following
from abtest.bisection.search import Unusable, from_the_middle
from abtest.environments.upgrades import Upgrade

_MOST_TOGETHER, _MOST_CULPRITS = 3, 4

Names = frozenset[str]
CompareMix = Callable[[Names, Sequence[str], bool], Results]
"""From upgrades, case ids, and whether it is to confirm a culprit. May raise Unusable."""


class Blame(NamedTuple):
    parts: Sequence[Names]
    """It takes all of them. A part of several packages could not be split."""
    cases: Results
    is_confirmed: bool
    to_undo: Names
    """What goes back with the first part, since it needs that."""
    is_undone: bool | None
    """Whether those cases are as good as ref without these and the earlier culprits, if known."""


class PackageSearch:
    def __init__(self, upgrades: Mapping[str, Upgrade], compare: CompareMix, metric: str) -> None:
        self._upgrades, self._compare, self._metric = upgrades, compare, metric

    def search(self, ends: Results) -> Iterator[Blame]:
        """`ends` compares ref with new."""
        left, worse = frozenset(self._upgrades), ends
        for _ in range(_MOST_CULPRITS):
            if not (left and worse):
                return
            ids = [result.case.id for result in worse]
            parts, shown = self._least_that_is_worse(left, ids)
            to_undo = parts[0] | {name for name in left if self._upgrades[name].needs & parts[0]}
            left -= to_undo
            try:
                still = self._worse(left, ids) if left else []
            except Unusable:
                still = None
            confirmed = regressed(shown, self._metric)
            cases = confirmed or shown or worse
            is_undone = None if still is None else not _ids(still) & _ids(cases)
            yield Blame(parts, cases, bool(confirmed), to_undo, is_undone)
            worse = (still or []) if confirmed else []

    def _worse(self, mix: Names, ids: Sequence[str], confirming: bool = False) -> Results:
        return worth_following(self._compare(mix, ids, confirming), self._metric)

    def _least_that_is_worse(self, among: Names, ids: Sequence[str]) -> tuple[list[Names], Results]:
        """Each round finds one upgrade that is needed, and ends if those so far are enough."""
        steps, parts = self._in_order(among), list[Names]()
        given: Names = frozenset()
        while True:
            first, last = self._first_worse(steps, given, ids)
            parts.append(part := frozenset().union(*steps[first:last]))
            given |= self._with_needs(part)
            steps = [step for step in steps[:first] if not step <= given]
            try:
                shown = self._worse(given, ids, confirming=True)
            except Unusable:  # It needs more than it declares.
                return parts, self._worse_if_usable(given.union(*steps), ids)
            if shown or not steps or len(parts) == _MOST_TOGETHER:
                return parts, shown

    def _worse_if_usable(self, mix: Names, ids: Sequence[str]) -> Results:
        try:
            return self._worse(mix, ids, confirming=True)
        except Unusable:
            return []

    def _first_worse(
        self, steps: Sequence[Names], given: Names, ids: Sequence[str]
    ) -> tuple[int, int]:
        """With `given`, the first so many steps are good, and the first so many are worse."""
        good, bad = 0, len(steps)
        unusable = set()
        while counts := [
            good + place
            for place in from_the_middle(bad - good + 1)
            if good + place not in unusable
        ]:
            try:
                is_worse = self._worse(given.union(*steps[: counts[0]]), ids)
            except Unusable:
                unusable.add(counts[0])
                continue
            good, bad = (good, counts[0]) if is_worse else (counts[0], bad)
        return good, bad

    def _with_needs(self, names: Names) -> Names:
        return names.union(*(self._upgrades[name].needs for name in names))

    def _in_order(self, among: Names) -> list[Names]:
        """Such that each beginning of the list meets every declared requirement.

        Otherwise a package goes before those that it imports: a new one mostly runs on the old
        versions that it declares, where an old one cannot know of a later break.
        """
        steps: list[Names] = []
        done: Names = frozenset()
        for name in sorted(among, key=lambda name: (self._upgrades[name].dependents, name)):
            wanted = (
                self._with_needs(frozenset([each])) for each in self._with_needs(frozenset([name]))
            )
            for with_needs in sorted(wanted, key=lambda names: (len(names), sorted(names))):
                if step := with_needs - done:
                    steps.append(step)
                    done |= step
        return steps


def _ids(results: Results) -> set[str]:
    return {result.case.id for result in results}

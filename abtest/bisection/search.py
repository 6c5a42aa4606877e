"""Find every step in a line of versions at which time, or another metric, got worse."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from abtest.bisection.following import looking_worse, regressed, suspects
from abtest.bisection.results import Culprit
from abtest.model.results import CaseResult


class Unusable(Exception):
    """The newer version cannot be built, or cannot run the cases."""


class Comparer(Protocol):
    def __call__(
        self, old: str, new: str, case_ids: Sequence[str], confirming: bool = False
    ) -> Sequence[CaseResult]:
        """One paired comparison, with as many samples as it is worth. May raise Unusable."""


class Bisection:
    def __init__(self, compare: Comparer, metric: str, skipped: dict[str, str]) -> None:
        """Adds each version that it passes over to `skipped`, with the reason."""
        self._compare, self._metric, self.skipped = compare, metric, skipped

    def search(self, line: Sequence[str], ends: Sequence[CaseResult]) -> Iterator[Culprit]:
        """`ends` compares the first version with the last. Both halves are always measured."""
        metric = self._metric
        if not (open_cases := suspects(ends, metric)):
            return
        ids = [result.case.id for result in open_cases]
        for place in from_the_middle(len(line)):
            if line[place] in self.skipped:
                continue
            try:
                before = self._compare(line[0], line[place], ids)
                after = self._compare(line[place], line[-1], ids)
            except Unusable as why:
                self.skipped[line[place]] = str(why)
                continue
            steps = [*self.search(line[: place + 1], before), *self.search(line[place:], after)]
            yield from steps
            explained = {result.case.id for step in steps for result in step.cases}
            left = [result for result in open_cases if result.case.id not in explained]
            if crept := regressed(left, metric):
                yield Culprit("gradual", line[0], line[1:], crept, metric)
            if may_have_crept := looking_worse(left, metric):
                yield Culprit("unclear", line[0], line[1:], may_have_crept, metric)
            return
        # Afresh, since the comparison that led here was picked for looking worse.
        try:
            confirmed = self._compare(line[0], line[-1], ids, confirming=True)
        except Unusable:
            yield Culprit("unclear", line[0], line[1:], open_cases, metric)
            return
        if worse := regressed(confirmed, metric):
            yield Culprit("culprit", line[0], line[1:], worse, metric)
        elif unclear := suspects(confirmed, metric):
            yield Culprit("unclear", line[0], line[1:], unclear, metric)


def from_the_middle(length: int) -> list[int]:
    """The inner places of a line. Broken commits come in runs, so the steps outwards double."""
    middle = (length - 1) // 2

    def order(place: int) -> tuple[bool, int]:
        distance = abs(place - middle)
        is_between_doublings = distance.bit_count() > 1
        return is_between_doublings, distance

    return sorted(range(1, length - 1), key=order)

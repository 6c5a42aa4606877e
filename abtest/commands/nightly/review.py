"""A night's decisions for time and for each other metric, which has a `Watch` of its own."""

from collections.abc import Sequence

from abtest.commands.nightly.decisions import Comparer, Watch
from abtest.commands.nightly.state import State, Version
from abtest.model.case import Case
from abtest.model.metrics import TIME
from abtest.model.results import CaseResult, Rules


def review_night(
    state: State,
    tonight: Version,
    machine: str,
    rules: Rules,
    compare: Comparer,
    step: Sequence[CaseResult],
    drift: Sequence[CaseResult],
) -> list[Watch]:
    """Time goes first, since its watch also keeps track of the cases that fail."""
    names = [TIME, *(m.name for result in (*step, *drift) for m in rules.metrics_of(result.case))]
    names += [regression.metric for regression in state.with_status("open")]
    names += [suspect.metric for suspect in state.suspects]
    compare = _sharing_first_looks(compare)
    watches = [Watch(state, tonight, machine, name, compare) for name in dict.fromkeys(names)]
    for watch in watches:
        watch.review(step, drift)
    return watches


def _sharing_first_looks(compare: Comparer) -> Comparer:
    """One comparison of everything serves every watch."""
    looks: dict[tuple[object, ...], Sequence[CaseResult]] = {}

    def shared(
        old: Version, new: Version, cases: Sequence[Case], metric: str | None
    ) -> Sequence[CaseResult]:
        if metric:
            return compare(old, new, cases, metric)
        if (key := (old, new, *(case.id for case in cases))) not in looks:
            looks[key] = compare(old, new, cases, None)
        return looks[key]

    return shared

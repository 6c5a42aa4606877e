"""What the comparison of the two ends gives a bisection to follow."""

from collections.abc import Sequence

from abtest.bisection.following import Results, has_run, looking_worse, suspects, worth_following
from abtest.model.metrics import ALL, TIME
from abtest.model.results import CaseResult, Result, Rules

_FOLLOWED_A_WORKLOAD, _FOLLOWED = 3, 16


def metrics_in(results: Results) -> list[str]:
    """Time first."""
    return [TIME, *dict.fromkeys(name for result in results for name in result.metrics)]


def _searched(run: Result, only: str | None) -> list[str]:
    """A whole process gives its time and its metrics at once, though just one was wanted."""
    return [only] if only else metrics_in(run.cases)


def leads(ends: Result, rules: Rules, only: str | None = None) -> dict[str, list[CaseResult]]:
    """The cases to follow, for each metric that has any."""
    found = {}
    for metric in _searched(ends, only):
        changed = worth_following(ends.counted, metric) or _in_doubt(ends, metric, rules)
        if changed:
            found[metric] = spread_of(changed)
    return found


def open_leads(run: Result, only: str | None) -> list[CaseResult]:
    """Those that more samples might settle."""
    return [
        result
        for metric in _searched(run, only)
        for result in _in_doubt(run, metric, run.rules)
        if result.by(metric).verdict == "inconclusive"
    ]


def _in_doubt(ends: Result, metric: str, rules: Rules) -> list[CaseResult]:
    """Mere doubt is worth a search only where the exit code rests on it."""
    having = [result for result in ends.counted if metric == TIME or metric in result.metrics]
    return (suspects if rules.fails_on(metric) else looking_worse)(having, metric)


def spread_of(changed: Sequence[CaseResult]) -> list[CaseResult]:
    """From each workload's worst case to its least bad: they may have different culprits."""
    by_workload: dict[str, list[CaseResult]] = {}
    for result in changed:
        by_workload.setdefault(result.case.workload, []).append(result)
    picks = [(cases[0], cases[-1], cases[len(cases) // 2]) for cases in by_workload.values()]
    in_turn = (three[turn] for turn in range(_FOLLOWED_A_WORKLOAD) for three in picks)
    distinct = {result.case.id: result for result in in_turn}
    return list(distinct.values())[: max(_FOLLOWED, len(picks))]


def unread_metrics(ends: Result, rules: Rules) -> dict[str, str]:
    """Those that some case could not give, with the reason."""
    known = {ALL, *metrics_in(ends.cases)}
    unread = {
        name: "no case has it" for name in (*rules.metric, *rules.fail_on) if name not in known
    }
    for result in ends.counted:
        for name, reading in result.metrics.items():
            if reading.ref is None:
                unread.setdefault(name, f"{result.case.workload}: {reading.reason}")
    return unread


def is_complete(ends: Result, rules: Rules) -> bool:
    """Whether all that the exit code rests on was measured, and is followed if it looks worse."""
    if not all(has_run(result) or result.verdict == "skipped" for result in ends.cases):
        return False
    if any(map(rules.fails_on, unread_metrics(ends, rules))):
        return False
    return all(
        result in followed
        for metric, followed in leads(ends, rules).items()
        if rules.fails_on(metric)
        for result in looking_worse(ends.counted, metric)
    )

"""The user's rules for a run: its threshold, what it allows, and which metrics count."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from abtest.model.case import Case
from abtest.model.metrics import ALL, BUILT_IN, INSTRUCTIONS, TIME, WATCHED, Metric


@dataclass(frozen=True)
class Rules:
    """What turns measurements into verdicts, and verdicts into an exit code."""

    threshold: float = 5.0
    alpha: float = 0.01
    allow: Sequence[str] = ()
    strict: bool = False
    min_calls: int | None = None
    metric: Sequence[str] = ()
    """The metrics to measure until they are settled, whether or not they look changed."""
    fail_on: Sequence[str] = (TIME,)

    def threshold_of(self, case: Case) -> float:
        """As a fraction."""
        return (case.threshold or self.threshold) / 100

    def allows(self, case: Case) -> bool:
        return any(fnmatchcase(case.workload, pattern) for pattern in self.allow)

    def fails_on(self, name: str) -> bool:
        return name in self.fail_on or ALL in self.fail_on

    def asks_for(self, metric: Metric) -> bool:
        """The others are only watched, and looked into if they stand out."""
        if metric.name in self.metric or (metric.code and not metric.from_turns):
            return True
        is_watched = metric.from_turns or any(metric.name == m.name for m in WATCHED)
        return metric.name in self.fail_on and not is_watched

    def metrics_of(self, case: Case) -> list[Metric]:
        """Those that are watched or measured in it."""
        metrics = {m.name: m for m in BUILT_IN if case.timed and not case.whole_process}
        metrics |= {metric.name: metric for metric in case.metrics}
        if case.device != "cpu" or case.whole_process:  # Valgrind would see none of its work.
            metrics = {
                name: m for name, m in metrics.items() if m.code or name != INSTRUCTIONS.name
            }
        watched = {metric.name for metric in WATCHED}
        return [m for m in metrics.values() if m.name in watched or m.code or self.asks_for(m)]


RULE_OPTIONS = tuple(Rules.__dataclass_fields__)

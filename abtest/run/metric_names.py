"""Check the names that `--metric` and `--fail-on` are given."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from abtest.errors import AbtestError, suggestion
from abtest.model.case import Case
from abtest.model.metrics import ALL, BUILT_IN, TIME
from abtest.model.results import Rules
from abtest.store.run_folder import RunFolder
from abtest.workloads.workload import Workload


def check_metric_names(
    rules: Rules, declaring: Iterable[Case | Workload], earlier: Path | None = None
) -> None:
    """A mistyped `--fail-on` would let every regression pass. An `earlier` run's are valid."""
    known = {TIME, *(metric.name for metric in BUILT_IN)}
    known |= {metric.name for each in declaring for metric in each.metrics}
    if earlier:
        stored = RunFolder(earlier).manifest().options
        known |= {*stored.get("metric", ()), *stored.get("fail_on", ())} - {ALL}
    for flag, names, valid in (
        ("--metric", rules.metric, known),
        ("--fail-on", rules.fail_on, {*known, ALL}),
    ):
        for name in names:
            if name not in valid:
                raise AbtestError(
                    f"{flag}: no case has a metric {name!r}.{suggestion(name, valid)}"
                )


def unmeasured_metrics(rules: Rules, cases: Sequence[Case]) -> Iterator[str]:
    """A warning for each that is named, and that none of these cases has."""
    measured = {TIME, ALL, *(metric.name for case in cases for metric in rules.metrics_of(case))}
    for name in dict.fromkeys([*rules.metric, *rules.fail_on]):
        if name not in measured:
            yield f"{name} is not measured: none of these cases has it."

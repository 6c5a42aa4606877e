"""Open a stored run, or compare two pickles."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abtest.engine.unpaired import assess_unpaired
from abtest.errors import AbtestError
from abtest.model.records import SIDES
from abtest.model.results import Result, Rules
from abtest.options.flags import Given
from abtest.options.groups import VerdictOptions
from abtest.run.conclude import only_matching, stored_result
from abtest.run.metric_names import check_metric_names
from abtest.run.plan import rules_of
from abtest.store.pickle_reader import read_pickles
from abtest.system.privacy import shown_labels

_CHANGEABLE = (*VerdictOptions.flags(), "columns", "label")


def read_result(paths: Sequence[Path], given: Given, keyword: str | None = None) -> Result:
    """One run folder, judged by its own rules unless `given` has others; or two pickles."""
    rules = rules_of(VerdictOptions.of(given))
    if len(paths) == 2 and not any(path.is_dir() for path in paths):
        check_metric_names(rules, ())
        return only_matching(_from_pickles(paths, rules, given.get("label", {})), keyword)
    if len(paths) != 1 or paths[0].is_file():
        raise AbtestError("Give one run folder, or two pickles: the ref's, then the new one's.")
    changes = {name: given[name] for name in _CHANGEABLE if name in given}
    result = stored_result(paths[0], changes, keyword)
    check_metric_names(rules, (each.case for each in result.cases), paths[0])
    return result


def _from_pickles(paths: Sequence[Path], rules: Rules, labels: Mapping[str, str]) -> Result:
    recorded = read_pickles(*paths)
    result, cases = assess_unpaired(recorded, rules), []
    for case, (_, sides) in zip(result.cases, recorded, strict=True):
        samples = {side: list(map(statistics.median, times)) for side, times in sides.items()}
        clocks = {clock: replace(seen, samples=samples) for clock, seen in case.clocks.items()}
        cases.append(replace(case, clocks=clocks))
    return replace(
        result,
        cases=cases,
        environments={side: {"name": str(path)} for side, path in zip(SIDES, paths, strict=True)},
        labels=shown_labels(labels),
    )

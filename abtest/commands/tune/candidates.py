"""The times that a tuning keeps of its candidates, such that any two can be compared."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from abtest.commands.tune.results import Tuning
from abtest.commands.tune.search import FINALISTS, Stage
from abtest.stats.estimate import Estimate

Entry = Mapping[str, Any]


def entry(options: Mapping[str, Any], stages: Mapping[Stage, Estimate], tuning: Tuning) -> Entry:
    """From paired ratios, so that the machine's drift does not reorder the candidates.

    The confirmation is left out of `seconds`. Only one candidate has it, and it is measured in
    another way, with plain loops.
    """
    default_s = tuning.default_s or 0
    alike = [estimate for stage, estimate in stages.items() if stage != "confirm"]
    log_ratio = statistics.fmean([e.value for e in alike], [e.error**-2 for e in alike])
    return {
        "options": options,
        "seconds": default_s * (1.0 if options == tuning.defaults else math.exp(log_ratio)),
        "stages": {stage: default_s * math.exp(e.value) for stage, e in stages.items()},
    }


def fastest_first(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda each: each["seconds"])


def migrated(tuning: Tuning) -> Tuning:
    """Cache formats 1 and 2 kept each candidate's latest time, with the finalists first.

    The first of those had its confirmation's time. It had beaten the next in the final, so it is
    taken to be as fast as that at least. `stages` keeps every time as it was stored.
    """
    if all("stages" in each for each in tuning.candidates):
        return tuning
    entries = []
    for place, each in enumerate(tuning.candidates):
        stage, seconds = "search", each["seconds"]
        was_searched = place < tuning.trials - len(tuning.losses)
        if was_searched and place < FINALISTS and each["options"] != tuning.defaults:
            stage = "confirm" if not place and tuning.verdict else "final"
        if stage == "confirm":
            rivals = [r for r in tuning.candidates[1:2] if r["options"] != tuning.defaults]
            seconds = min([seconds, *(rival["seconds"] for rival in rivals)])
        entries.append({**each, "seconds": seconds, "stages": {stage: each["seconds"]}})
    return replace(tuning, candidates=fastest_first(entries))

"""What is wrong with one case, as far as one metric goes. Failures and outputs go with time."""

import math

from abtest.bisection.following import has_run
from abtest.commands.nightly.state import Regression, Trouble
from abtest.model.metrics import TIME
from abtest.model.results import CaseResult

_FAULTS: dict[Trouble, str] = {
    "fails": "failed on the new side only",
    "outputs": "gave different outputs",
}


def worsening(metric: str) -> Trouble:
    return "slower" if metric == TIME else "worse"


def troubles_of(result: CaseResult, metric: str) -> list[Trouble]:
    """Each is a regression of its own, so that accepting one does not accept another."""
    faults = result.faults
    troubles = [trouble for trouble, fault in _FAULTS.items() if metric == TIME and faults[fault]]
    if metric in result.regressed_in and not result.allowed:
        troubles.append(worsening(metric))
    return troubles


def signs_of(result: CaseResult, metric: str) -> set[Trouble]:
    """What it is worth measuring again for."""
    judged = result.by(metric)
    if judged.allowed or judged.verdict == "skipped":
        return set()
    signs = set(troubles_of(result, metric))
    if judged.looks_slower:
        signs.add(worsening(metric))
    if metric == TIME and result.outputs_in_doubt:
        signs.add("outputs")
    return signs


def has_recovered(regression: Regression, result: CaseResult, has_right_outputs: bool) -> bool:
    """A change must have halved too, or one near the threshold would come and go."""
    if regression.trouble == "fails":
        return has_run(result)
    judged = result.by(regression.metric)
    if not judged.reading:
        return False
    if regression.trouble == "outputs":
        return has_right_outputs or not (result.outputs == "differ" or result.outputs_in_doubt)
    change, threshold = judged.reading.change, judged.threshold
    half = regression.deltas.get(result.case.id, math.inf) / 2
    return change.delta < min(threshold, half) and change.ci[1] < max(threshold, half)

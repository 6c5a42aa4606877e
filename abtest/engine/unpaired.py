"""Compare times that were recorded separately, so that nothing cancels the machine's drift."""

import math
from collections.abc import Mapping, Sequence

from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.model.results import CaseResult, Change, Reading, Result, Rules
from abtest.report.wording import UNPAIRED_WARNING, worded
from abtest.stats.estimate import Estimate, overall, unpaired_estimate
from abtest.stats.ratios import mean, trimmed_ratio
from abtest.stats.stopping import decide_once

Recorded = tuple[Case, Mapping[str, Sequence[Sequence[float]]]]
"""A case and, for each side that has it, each replicate's seconds a call."""


def assess_unpaired(recorded: Sequence[Recorded], rules: Rules) -> Result:
    results = []
    estimates: dict[str, list[Estimate]] = {}
    for case, sides in recorded:
        if len(sides) == 1:
            reason = worded("recorded_on_one_side", side=next(iter(sides)))
            results.append(
                CaseResult(case, "inconclusive", reason=reason, allowed=rules.allows(case))
            )
            continue
        logs = {
            side: [trimmed_ratio([1.0] * len(times), times) for times in replicates]
            for side, replicates in sides.items()
        }
        estimate = unpaired_estimate(logs[REF], logs[NEW])
        estimates.setdefault(case.device, []).append(estimate)
        verdict = decide_once(estimate, rules.threshold_of(case), rules.alpha / len(recorded))
        ref_s, new_s = (math.exp(mean([log.value for log in logs[side]])) for side in (REF, NEW))
        results.append(
            CaseResult(
                case,
                verdict,
                clocks={"wall": Reading(verdict, Change.of(estimate), ref_s, new_s, estimate)},
                replicates=estimate.replicates,
                reason=worded("too_few_recordings") if verdict == "inconclusive" else None,
                allowed=rules.allows(case),
                caveats=(worded("unpaired"),),
                threshold=rules.threshold_of(case),
            )
        )
    geomeans = {device: Change.of(overall(estimates[device])) for device in estimates}
    return Result(results, rules, geomeans, warnings=[UNPAIRED_WARNING], paired=False)

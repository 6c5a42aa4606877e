"""`--forecast`: begin a run, and stop once its first visits tell how long the whole would take."""

import time
from dataclasses import dataclass

from abtest.bench.measure import measure
from abtest.bench.places import bench_for
from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.measurement import Budget
from abtest.findings.explain import sampling_seconds
from abtest.report import formats
from abtest.run.plan import RunPlan
from abtest.run.starting import start
from abtest.stats.stopping import is_change
from abtest.system.listener import Listener, Progress, Step

# Most cases of a usual suite have had a few replicates by then, which show whether they changed.
TRIAL_S = 15.0


@dataclass
class _SeenEnough(Exception):
    progress: Progress


class _Trial(Step):
    wanted_budget_s: float | None = None
    """The latest that was named."""

    def progress(self, progress: Progress) -> None:
        super().progress(progress)
        self.wanted_budget_s = progress.wanted_budget_s or self.wanted_budget_s
        if progress.elapsed_s >= TRIAL_S and progress.replicates:
            raise _SeenEnough(progress)


def forecast(plan: RunPlan, listener: Listener) -> None:
    """Nothing is stored, and no verdict is given."""
    began, control = time.monotonic(), plan.options.control
    trial, left_s, wanted_budget_s = _Trial(listener, "Trying the cases"), 0.0, None
    with bench_for(plan.setup, trial) as bench:
        plan = start(bench, plan)
        evidence = gather(plan.cases, ())
        # The whole run's budget, since it decides which cases get plain loops.
        budget = Budget.of(control.budget, len(evidence), plan.default_budget_s)
        try:
            measure(bench, list(evidence.values()), plan.rules, budget)
        except _SeenEnough as seen:
            left_s, wanted_budget_s = seen.progress.left_s, seen.progress.wanted_budget_s
    tried_s = time.monotonic() - began
    seconds, results = tried_s + left_s, assess(evidence, plan.rules).cases
    cases = formats.counted(len(results), "case")
    # A short budget ends the trial itself.
    if not left_s and any(result.verdict == "inconclusive" for result in results):
        wanted_budget_s = trial.wanted_budget_s
    if wanted_budget_s:
        listener.say(
            f"time: about {formats.span(seconds)} for {cases}, when the budget would end with "
            f"some open; about --budget {formats.budget(wanted_budget_s)} would suffice"
        )
    else:
        if control.findings and any(is_change(result.verdict) for result in results):
            seconds += sampling_seconds(seconds)
        whole, tried = formats.span(seconds), formats.span(tried_s)
        listener.say(f"time: about {whole} for {cases}, after a trial of {tried}")
    if failed := sum(bool(result.failed_sides) for result in results):
        listener.say(f"{failed} of them failed, and a run without --forecast says why.")

"""`hunt`: search each workload for its worst slowdown, then measure the winners as a run."""

import math
import time
from dataclasses import replace

from abtest.engine.measure import Budget
from abtest.errors import AbtestError
from abtest.listener import Listener
from abtest.options import Options
from abtest.report import exports, formats
from abtest.results import Hunted, Result
from abtest.runner.bench import Bench
from abtest.runner.conclude import rules_of, stored_result
from abtest.runner.explain import Prober
from abtest.runner.job import new_job
from abtest.runner.run import run_started, started
from abtest.search import hunt as search
from abtest.search.genetic import Evolution
from abtest.workloads.sampling import Genome
from abtest.workloads.space import Space

_SHARE_FOR_SEARCH = 0.75
_BROKEN_KEPT = 3


def evolution_of(options: Options) -> Evolution:
    if options.elites >= options.pop_size:
        raise AbtestError(f"--elites must be below --pop-size, which is {options.pop_size}.")
    return Evolution(**{name: getattr(options, name) for name in Evolution.__dataclass_fields__})


def hunt(options: Options, listener: Listener) -> Result | None:
    """None after a dry run."""
    exports.check_targets(options)
    settings = evolution_of(options)
    if (job := new_job(options, listener, draws=True)) is None:
        return None
    if not any(space.workload.params for space in job.spaces or ()):
        raise AbtestError("There is no space to hunt in: that takes a workload with parameters.")
    began, options = time.monotonic(), job.options
    trials = len(job.spaces or ()) * settings.pop_size * settings.generations
    budget = Budget.of(options.budget, trials)
    with Bench(job, listener) as bench:
        job = started(bench)
        spaces = [s for s in job.spaces or () if s.device == "cpu" or job.hardware.gpus]
        probe, catches = Prober(bench, rules_of(options), 0), []
        end = time.monotonic() + _SHARE_FOR_SEARCH * budget.seconds
        for number, space in enumerate(spaces):
            now = time.monotonic()
            probe.deadline = now + (end - now) / (len(spaces) - number)

            def tell(catch: search.Catch, name: str = space.workload.name) -> None:
                worst = formats.percent(math.expm1(catch.best_by_generation[-1]))
                generation = f"generation {len(catch.best_by_generation)} of {settings.generations}"
                listener.status(f"Hunting in {name}\n{generation}, worst so far about {worst}")

            listener.status(f"Hunting in {space.workload.name}")
            catch = search.hunt(space, settings, probe, _earlier_best(space, options), tell)
            # With no winner, the run below says why its cases cannot be measured.
            catches.append((catch.winner or space.cases()[0], catch))
        # The search has picked for these interpreters' luck too.
        bench.change_parents()
        left_s = max(budget.seconds - (time.monotonic() - began), 0.1 * budget.seconds)
        cases = [*(case for case, _ in catches), *list(probe.broken.values())[:_BROKEN_KEPT]]
        sides = replace(job.sides, options=replace(options, budget=options.budget and left_s))
        bench.job = replace(job, sides=sides, cases=cases, spaces=None)
        hunted = [
            Hunted(case.id, catch.searched, [math.expm1(v) for v in catch.best_by_generation])
            for case, catch in catches
        ]
        return run_started(bench, began, listener, hunted)


def _earlier_best(space: Space, options: Options) -> list[Genome]:
    """Up to half of the first generation: the slowest cases of the run that `--from` names."""
    if not options.from_:
        return []
    results = stored_result([options.from_], Options()).cases
    deltas = {result.case.id: result.reading.change.delta for result in results if result.reading}
    drawn = [(deltas[c.id], genome) for c, genome in space.drawn(len(results)) if c.id in deltas]
    return [genome for delta, genome in sorted(drawn, reverse=True) if delta > 0][
        : max(1, options.pop_size // 2)
    ]

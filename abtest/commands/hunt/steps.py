"""`hunt`: search each workload for its worst slowdown, then measure the winners as a run."""

import math
import time
from dataclasses import replace

from abtest.bench.places import bench_for
from abtest.commands.hunt import search
from abtest.engine.measure import Budget
from abtest.errors import AbtestError
from abtest.findings.explain import Prober
from abtest.model.ranking import slowest_first
from abtest.model.results import Hunted, Result
from abtest.options import Options
from abtest.report import exports, formats
from abtest.run.comparison import lockdown, run_started, started
from abtest.run.conclude import rules_of, stored_result
from abtest.run.plan import new_job
from abtest.store.run_folder import RunFolder
from abtest.system.listener import Listener
from abtest.workloads.genetic import Evolution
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
    earlier = stored_result([options.from_], Options()) if options.from_ else None
    trials = len(job.spaces or ()) * settings.pop_size * settings.generations
    budget = Budget.of(options.budget, trials)
    with bench_for(job, listener) as bench, lockdown(job := started(bench)) as unlocked:
        # `-k`, or a side without CUDA, may have left a space with no cases.
        usable = {case.id for case in job.cases}
        spaces = [s for s in job.spaces or () if any(case.id in usable for case in s.cases())]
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
            first = _earlier_best(space, earlier, options) if earlier else []
            if earlier and not first:
                listener.say(f"{options.from_} has no slower {space.workload.name} to start from.")
            catch = search.hunt(space, settings, probe, first, tell)
            # With no winner, the run below says why its cases cannot be measured.
            catches.append(
                (catch.winner or next(c for c in space.cases() if c.id in usable), catch)
            )
        # The search has picked for these interpreters' luck too.
        bench.change_parents()
        left_s = max(budget.seconds - (time.monotonic() - began), 0.1 * budget.seconds)
        cases = [*(case for case, _ in catches), *list(probe.broken.values())[:_BROKEN_KEPT]]
        sides = replace(job.sides, options=replace(options, budget=options.budget and left_s))
        bench.job = replace(job, sides=sides, cases=cases, spaces=None)
        hunted = [
            Hunted(
                case.id,
                catch.searched,
                list(map(math.expm1, catch.best_by_generation)),
                catch.genome,
            )
            for case, catch in catches
        ]
        return run_started(bench, unlocked, began, listener, hunted)


def _earlier_best(space: Space, earlier: Result, options: Options) -> list[Genome]:
    """Up to half of the first generation: the slowest cases of an earlier run or hunt."""
    assert options.from_
    seed = RunFolder(options.from_).manifest().options["seed"]
    drawn = replace(space, draw=replace(space.draw, seed=seed)).drawn(len(earlier.cases))
    genomes = [*(g for _, g in drawn), *(tuple(map(tuple, each.genome)) for each in earlier.hunted)]
    own = (genome for genome in genomes if len(genome) == len(space.workload.params))
    by_id = {case.id: genome for genome in own if (case := space.case_of(genome))}
    slower = (r for r in slowest_first(earlier.cases) if r.reading and r.reading.change.delta > 0)
    return [by_id[r.case.id] for r in slower if r.case.id in by_id][: max(1, options.pop_size // 2)]

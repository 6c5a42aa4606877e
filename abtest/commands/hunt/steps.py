"""`hunt`: search each workload for its worst slowdown, then measure the winners as a run."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

from abtest.bench.places import bench_for
from abtest.commands.hunt import search
from abtest.engine.measure import Budget
from abtest.errors import AbtestError
from abtest.findings.explain import Prober
from abtest.model.case import Case
from abtest.model.ranking import slowest_first
from abtest.model.results import Hunted, Result
from abtest.options.groups import EvolutionOptions
from abtest.options.run import RunOptions
from abtest.report import formats
from abtest.run.comparison import run_started
from abtest.run.conclude import stored_result
from abtest.run.evolution import evolution_of
from abtest.run.plan import RunPlan
from abtest.run.planning import plan_run
from abtest.run.starting import lockdown, start
from abtest.store.run_folder import RunFolder
from abtest.system.listener import Listener
from abtest.workloads.genetic import Evolution
from abtest.workloads.sampling import Genome
from abtest.workloads.space import Space

_SHARE_FOR_SEARCH, _LEAST_SHARE_LEFT = 0.75, 0.1
_BROKEN_KEPT = 3


def hunt(options: RunOptions, breeding: EvolutionOptions, listener: Listener) -> Result | None:
    """None after a dry run."""
    evolution = evolution_of(breeding)
    if (plan := plan_run(options, listener, draws=True)) is None:
        return None
    if not any(space.workload.params for space in plan.spaces or ()):
        raise AbtestError("There is no space to hunt in: that takes a workload with parameters.")
    began, control = time.monotonic(), plan.options.control
    earlier = stored_result(control.from_) if control.from_ else None
    trials = len(plan.spaces or ()) * evolution.pop_size * evolution.generations
    budget_s = Budget.of(control.budget, trials).seconds
    with bench_for(plan.setup, listener) as bench:
        plan = start(bench, plan)
        with lockdown(plan) as unlocked:
            probe = Prober(bench, plan.rules, 0)
            search_s = _SHARE_FOR_SEARCH * budget_s
            catches = list(_catches(plan, evolution, earlier, probe, search_s, listener))
            # The search has picked for these interpreters' luck too.
            bench.change_parents()
            broken = list(probe.broken.values())[:_BROKEN_KEPT]
            plan = replace(plan, cases=[*(case for case, _ in catches), *broken], spaces=None)
            if control.budget:
                left_s = max(budget_s - (time.monotonic() - began), _LEAST_SHARE_LEFT * budget_s)
                plan = replace(plan, options=plan.options.changed(budget=left_s))
            hunted = [_hunted(case, catch) for case, catch in catches]
            return run_started(bench, plan, unlocked, began, hunted)


def _catches(
    plan: RunPlan,
    evolution: Evolution,
    earlier: Result | None,
    probe: Prober,
    seconds: float,
    listener: Listener,
) -> Iterator[tuple[Case, search.Catch]]:
    """Each space's winner, and how it was found."""
    # `-k`, or a side without CUDA, may have left a space with no cases.
    usable = {case.id for case in plan.cases}
    spaces = [s for s in plan.spaces or () if any(case.id in usable for case in s.cases())]
    end = time.monotonic() + seconds
    for number, space in enumerate(spaces):
        now, name = time.monotonic(), space.workload.name
        probe.deadline = now + (end - now) / (len(spaces) - number)

        def tell(catch: search.Catch, name: str = name) -> None:
            worst = formats.percent(math.expm1(catch.best_by_generation[-1]))
            generation = f"generation {len(catch.best_by_generation)} of {evolution.generations}"
            listener.status(f"Hunting in {name}\n{generation}, worst so far about {worst}")

        listener.status(f"Hunting in {name}")
        # Up to half of the first generation.
        first = _slowest_of(earlier, space)[: max(1, evolution.pop_size // 2)] if earlier else []
        if earlier and not first:
            listener.say(f"{earlier.folder} has no slower {name} to start from.")
        catch = search.hunt(space, evolution, probe, first, tell)
        # With no winner, the run that follows says why the space's cases cannot be measured.
        yield catch.winner or next(case for case in space.cases() if case.id in usable), catch


def _hunted(case: Case, catch: search.Catch) -> Hunted:
    deltas = [math.expm1(log_ratio) for log_ratio in catch.best_by_generation]
    return Hunted(case.id, catch.searched, deltas, catch.genome)


def _slowest_of(earlier: Result, space: Space) -> list[Genome]:
    """The slower cases of an earlier run or hunt, the slowest first."""
    assert earlier.folder
    seed = RunFolder(earlier.folder).manifest().options["seed"]
    drawn = replace(space, draw=replace(space.draw, seed=seed)).drawn(len(earlier.cases))
    genomes = [genome for _, genome in drawn]
    genomes += [tuple(map(tuple, catch.genome)) for catch in earlier.hunted]
    fitting = (genome for genome in genomes if len(genome) == len(space.workload.params))
    by_id = {case.id: genome for genome in fitting if (case := space.case_of(genome))}
    slower = (r for r in slowest_first(earlier.cases) if r.reading and r.reading.change.delta > 0)
    return [by_id[result.case.id] for result in slower if result.case.id in by_id]

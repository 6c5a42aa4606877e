"""`hunt`: search each workload for its worst regression, then measure the winners as a run."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from abtest.bench.places import bench_for
from abtest.commands.hunt import search
from abtest.engine.measurement import Budget
from abtest.errors import AbtestError
from abtest.findings.explain import Prober
from abtest.model.case import Case
from abtest.model.metrics import ALL, TIME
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
# Its winners are both timed and probed, which is about twice the work.
_SHARE_FOR_METRIC_SEARCH = 0.5
_BROKEN_KEPT = 3


class _Search(NamedTuple):
    space: Space
    metric: str
    unit: str
    first_case: Case

    @property
    def title(self) -> str:
        return self.space.workload.name + ("" if self.metric == TIME else f" for {self.metric}")


def hunt(options: RunOptions, breeding: EvolutionOptions, listener: Listener) -> Result | None:
    """None after a dry run."""
    evolution = evolution_of(breeding)
    if (plan := plan_run(options, listener, draws=True)) is None:
        return None
    if not any(space.workload.params for space in plan.spaces or ()):
        raise AbtestError("There is no space to hunt in: that takes a workload with parameters.")
    began, control = time.monotonic(), plan.options.control
    earlier = stored_result(control.from_) if control.from_ else None
    metrics = metrics_hunted(options, plan, earlier.hunted if earlier else ())
    # A watch could miss what the search has found, so the winners' are measured until settled.
    asked = dict.fromkeys([*plan.rules.metric, *(name for name in metrics if name != TIME)])
    plan = replace(plan, options=plan.options.changed(metric=tuple(asked)))
    trials = len(metrics) * len(plan.spaces or ()) * evolution.pop_size * evolution.generations
    budget_s = Budget.of(control.budget, trials).seconds
    with bench_for(plan.setup, listener) as bench:
        plan = start(bench, plan)
        searches = _searches(plan, metrics)
        with lockdown(plan) as unlocked:
            probes = {metric: Prober(bench, plan.rules, 0, metric) for metric in metrics}
            share = _SHARE_FOR_SEARCH if metrics == [TIME] else _SHARE_FOR_METRIC_SEARCH
            search_s = share * budget_s
            catches = list(_catches(searches, evolution, earlier, probes, search_s, listener))
            # The search has picked for these interpreters' luck too.
            bench.change_parents()
            broken = [case for probe in probes.values() for case in probe.broken.values()]
            cases = [*(case for case, _ in catches), *broken[:_BROKEN_KEPT]]
            plan = replace(plan, cases=list({c.id: c for c in cases}.values()), spaces=None)
            if control.budget:
                left_s = max(budget_s - (time.monotonic() - began), _LEAST_SHARE_LEFT * budget_s)
                plan = replace(plan, options=plan.options.changed(budget=left_s))
            return run_started(bench, plan, unlocked, began, [hunted for _, hunted in catches])


def metrics_hunted(options: RunOptions, plan: RunPlan, before: Sequence[Hunted]) -> list[str]:
    """Those of `--metric`, or else of `--fail-on`. With neither, an earlier hunt's go on.

    An earlier run's `--metric` only asked for more to be measured, so it does not count.
    """
    names = options.verdicts.metric or plan.rules.fail_on
    if before and not options.given & {"metric", "fail_on"}:
        names = [hunted.metric for hunted in before]
    if ALL in names:
        at_hand = (metric.name for case in plan.cases for metric in plan.rules.metrics_of(case))
        names = [TIME, *at_hand]
    return list(dict.fromkeys(names))


def _searches(plan: RunPlan, metrics: Sequence[str]) -> list[_Search]:
    """One for each metric, in each space that has it."""
    # `-k`, or a side without CUDA, may have left a space with no cases.
    usable, searches = {case.id for case in plan.cases}, []
    for space in plan.spaces or ():
        if case := next((case for case in space.cases() if case.id in usable), None):
            units = {TIME: "s"} | {m.name: m.unit for m in plan.rules.metrics_of(case)}
            searches += [_Search(space, m, units[m], case) for m in metrics if m in units]
    for metric in metrics:
        if all(each.metric != metric for each in searches):
            raise AbtestError(f"There is no space to hunt in: no workload has {metric}.")
    return searches


def _catches(
    searches: Sequence[_Search],
    evolution: Evolution,
    earlier: Result | None,
    probes: Mapping[str, Prober],
    seconds: float,
    listener: Listener,
) -> Iterator[tuple[Case, Hunted]]:
    """Each search's winner, and how it was found."""
    end = time.monotonic() + seconds
    for number, each in enumerate(searches):
        now, probe = time.monotonic(), probes[each.metric]
        probe.deadline = now + (end - now) / (len(searches) - number)

        def tell(catch: search.Catch, each: _Search = each) -> None:
            generation = f"generation {len(catch.best_by_generation)} of {evolution.generations}"
            worst = f"worst so far about {_worst_so_far(catch, each)}"
            listener.status(f"Hunting in {each.title}\n{generation}, {worst}")

        listener.status(f"Hunting in {each.title}")
        # Up to half of the first generation.
        first = _worst_of(earlier, each)[: max(1, evolution.pop_size // 2)] if earlier else []
        if earlier and not first:
            worse = "slower" if each.metric == TIME else f"worse {each.metric} of"
            listener.say(
                f"{earlier.folder} has no {worse} {each.space.workload.name} to start from."
            )
        catch = search.hunt(each.space, evolution, probe, first, tell, each.metric)
        # With no winner, the run that follows says why the space's cases cannot be measured.
        case = catch.winner or each.first_case
        deltas = [math.expm1(log_ratio) for log_ratio in catch.best_by_generation]
        yield (
            case,
            Hunted(case.id, catch.searched, deltas, catch.genome, each.metric, catch.best_values),
        )


def _worst_so_far(catch: search.Catch, searched: _Search) -> str:
    if searched.metric == TIME:
        return formats.percent(math.expm1(catch.best_by_generation[-1]))
    return " → ".join(formats.quantity(value, searched.unit) for value in catch.best_values)


def _worst_of(earlier: Result, searched: _Search) -> list[Genome]:
    """The cases that got worse in an earlier run or hunt, the worst first."""
    assert earlier.folder
    space, results = searched.space, [result.by(searched.metric) for result in earlier.cases]
    seed = RunFolder(earlier.folder).manifest().options["seed"]
    drawn = replace(space, draw=replace(space.draw, seed=seed)).drawn(len(earlier.cases))
    genomes = [genome for _, genome in drawn]
    genomes += [tuple(map(tuple, catch.genome)) for catch in earlier.hunted]
    fitting = (genome for genome in genomes if len(genome) == len(space.workload.params))
    by_id = {case.id: genome for genome in fitting if (case := space.case_of(genome))}
    worse = (r for r in slowest_first(results) if r.reading and r.reading.change.delta > 0)
    return [by_id[result.case.id] for result in worse if result.case.id in by_id]

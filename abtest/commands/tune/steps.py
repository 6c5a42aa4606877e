"""`tune`: search each shape's options on the lanes, and keep what was found."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from abtest.bench.local import LocalBench
from abtest.commands.tune import search
from abtest.commands.tune.candidates import entry, fastest_first, migrated
from abtest.commands.tune.options import THRESHOLD, TuneOptions
from abtest.commands.tune.precompile import precompile
from abtest.commands.tune.report import generation_lines, title
from abtest.commands.tune.results import Tuned, Tuning
from abtest.commands.tune.search import Search, Stage, Trial, key_of
from abtest.commands.tune.tunables import Candidate, Tunable, check_starts, check_tunable, tunable
from abtest.engine.evidence import Evidence
from abtest.errors import AbtestError
from abtest.model.reasons import NO_REASON, Reason, has_code
from abtest.model.records import NEW, REF
from abtest.model.results import Rules
from abtest.options.groups import EvolutionOptions
from abtest.options.run import RunOptions
from abtest.report.wording import Voice, fault_reason, retold, worded
from abtest.run.contest import Entrant, compete, hardware_of, judged
from abtest.run.evolution import evolution_of
from abtest.run.plan import RunPlan
from abtest.run.planning import plan_run
from abtest.run.starting import start
from abtest.store.cache import Cache
from abtest.system.files import digest
from abtest.system.listener import Listener
from abtest.workloads.genetic import Evolution
from abtest.workloads.selection import select
from abtest.workloads.workload import top_level_imports

# A GPU's own clock is steady enough for one replicate to rank by, and each costs a CUDA context.
_REPLICATES = {"cpu": {"search": 2, "final": 6}, "cuda": {"search": 1, "final": 4}}
_REPLICATES_TO_CONFIRM = 24
_UNSETTLED = worded("defaults_look_slower")
_AGAINST_DEFAULTS = Voice(on_ref="by default", on_new="here")
_SHARES = {"search": 0.7, "final": 0.85, "confirm": 1.0}


@dataclass(frozen=True)
class _Settings:
    options: TuneOptions
    evolution: Evolution
    rules: Rules
    seed: int


def tune(
    options: TuneOptions, breeding: EvolutionOptions, run_options: RunOptions, listener: Listener
) -> Tuned:
    evolution = evolution_of(breeding)
    cache = Cache(options.cache_file, "tunings", Tuning, migrated)
    cache.put(())  # Fail now if it cannot be written.
    plan, shapes, notes = _plan(options, run_options, listener)
    settings = _Settings(options, evolution, plan.rules, plan.options.workloads.seed)
    done: list[tuple[Tunable, Tuning]] = []
    unsettled: list[str] = []
    end, interrupted = time.monotonic() + (run_options.control.budget or math.inf), False
    with LocalBench(plan.setup, Listener()) as bench:
        plan = start(bench, plan)
        usable = {case.id for case in plan.cases}
        shapes = [shape for shape in shapes if shape.case.id in usable]
        try:
            for number, shape in enumerate(shapes):
                share = (end - time.monotonic()) / (len(shapes) - number)
                tuner = _Tuner(bench, shape, settings, share, listener)
                tuning = tuner.run(cache.entries(), _winners(done, shape))
                done.append((shape, tuning))
                if tuner.is_unsettled:
                    unsettled.append(f"{title(tuning)}: {_UNSETTLED}.")
                _keep(cache, shape, tuning, notes)
            for number, (shape, tuning) in enumerate(done):
                tuner = _Tuner(bench, shape, settings, end - time.monotonic(), listener)
                tuning = tuner.with_also(tuning, _winners(done, shape))
                done[number] = shape, tuning
                _keep(cache, shape, tuning, notes)
        except KeyboardInterrupt:
            interrupted = True
    tunings, shortfalls = [tuning for _, tuning in done], [*plan.hardware.shortfalls, *unsettled]
    return Tuned(tunings, shortfalls, [*dict.fromkeys(notes), *bench.warnings], interrupted)


def _keep(cache: Cache[Tuning], shape: Tunable, tuning: Tuning, notes: list[str]) -> None:
    if not tuning.problem:
        earlier = next((kept for kept in cache.entries() if kept.key == tuning.key), None)
        if earlier and shape.still_offers(earlier.best) and tuning.falls_short_of(earlier):
            notes.append(f"{title(tuning)}: the cache keeps a faster candidate, not tried here.")
        else:
            cache.put([tuning])


def _plan(
    options: TuneOptions, given: RunOptions, listener: Listener
) -> tuple[RunPlan, list[Tunable], list[str]]:
    """With each shape to tune, and notes on what is left out."""
    if not (given.sides.ref and given.workloads.sources):
        raise AbtestError("Say what to tune, and where: --suite FILE --ref ENV.")
    check_tunable(select(given.workloads).all_workloads)
    threshold = given.verdicts.threshold if "threshold" in given.given else THRESHOLD
    plan = plan_run(given.changed(test_variance=True, plant=(), threshold=threshold), listener)
    assert plan
    cores = int(min(len(plan.hardware.cores), plan.hardware.quota))
    chosen = {case.id for case in plan.cases}
    shapes = [
        tunable(space.workload, case, cores)
        for space in plan.spaces or ()
        for case in space.cases()
        if space.workload.options and case.id in chosen
    ]
    if not shapes:
        raise AbtestError("There is nothing to tune: give a workload an `options` table.")
    check_starts(options.start, shapes)
    plain = {case.workload for case in plan.cases} - {shape.case.workload for shape in shapes}
    notes = [*plan.warnings, *(f"{name} is left out: it has no options." for name in sorted(plain))]
    if any(shape.lacks_cores for shape in shapes):
        notes.append(f"Counts of threads above {cores} are left out, for lack of cores.")
    return replace(plan, cases=[shape.case for shape in shapes]), shapes, notes


def _winners(done: Sequence[tuple[Tunable, Tuning]], like: Tunable) -> list[Candidate]:
    """Those of the same workload and pass, on other shapes."""
    kind = (like.case.workload, like.case.mode, like.case.device)
    return [
        tuning.best for _, tuning in done if (tuning.workload, tuning.mode, tuning.device) == kind
    ]


class _Tuner:
    def __init__(
        self,
        bench: LocalBench,
        shape: Tunable,
        settings: _Settings,
        seconds: float,
        listener: Listener,
    ) -> None:
        self._bench, self._shape, self._listener = bench, shape, listener
        self._settings, self._began, self._seconds = settings, time.monotonic(), seconds
        self._caveats: dict[Reason, None] = {}
        self._cut_short: set[Stage] = set()
        self.is_unsettled = False

    def run(self, cached: Sequence[Tuning], winners: Sequence[Candidate]) -> Tuning:
        blank, shape, settings = self._blank(), self._shape, self._settings
        options, evolution = settings.options, settings.evolution
        self._listener.status(f"Tuning {title(blank)}")
        (baseline,) = self._attempt([shape.defaults], "search")
        if baseline.loss:
            return replace(blank, problem=worded("defaults_lost", reason=baseline.loss[1]))
        if not baseline.reading:
            return replace(blank, problem=worded("defaults_not_timed"))
        starts = [given for given in options.start if given.keys() <= shape.defaults.keys()]
        first = [*starts, *_restored(blank, cached)[: options.restore_number], *winners[-3:]]

        def tell(generation: int, trials: Sequence[Trial]) -> None:
            done = f"{generation} of {evolution.generations} generations"
            self._listener.status(f"Tuning {title(blank)}\n{done}")
            for line in generation_lines(generation, trials) if options.log_generations else ():
                self._listener.say(line)

        found = search.tune(shape, evolution, settings.seed, first, self._attempt, tell)
        return self._concluded(replace(blank, default_s=baseline.reading.ref_s), found)

    def with_also(self, tuning: Tuning, winners: Sequence[Candidate]) -> Tuning:
        """Time the other shapes' winners too, so that `select` can weigh sharing them."""
        tried = {key_of(entry["options"]) for entry in (*tuning.candidates, *tuning.losses)}
        others = {key_of(best): best for best in winners if key_of(best) not in tried}.values()
        allowed = [best for best in others if self._shape.allows(best) and not tuning.problem]
        timed = [
            entry(trial.options, {"search": trial.reading.estimate}, tuning)
            for trial in self._attempt(allowed, "search")
            if trial.reading
        ]
        return replace(tuning, candidates=fastest_first([*tuning.candidates, *timed]))

    def _attempt(self, candidates: Sequence[Candidate], stage: Stage) -> list[Trial]:
        bench, device = self._bench, self._shape.case.device
        evidence = [Evidence(self._shape.case_of(candidate)) for candidate in candidates]
        deadline = self._began + _SHARES[stage] * self._seconds
        if stage == "search" and len(evidence) > 1 and time.monotonic() < deadline:
            precompile(bench, evidence)
        if stage == "confirm":
            bench.change_parents()  # The search has picked for these interpreters' luck too.
        if stage != "search":
            self._listener.status(f"Tuning {title(self._blank())}\nmeasuring the best again")
        replicates = _REPLICATES[device].get(stage, _REPLICATES_TO_CONFIRM)
        compete(
            bench, evidence, self._settings.rules, deadline, replicates, search=stage != "confirm"
        )
        if evidence and time.monotonic() >= deadline:
            self._cut_short.add(stage)
        pairs = zip(candidates, evidence, judged(evidence, self._settings.rules), strict=True)
        return [self._trial(*attempt) for attempt in pairs]

    def _trial(self, options: Candidate, evidence: Evidence, entrant: Entrant) -> Trial:
        result = entrant.result
        if entrant.wrong:
            return Trial(options, loss=("wrong", retold(entrant.wrong, _AGAINST_DEFAULTS)))
        if result.verdict in ("failed", "skipped"):
            faults = evidence.failures[-1].sides if evidence.failures else {}
            if fault := faults.get(NEW) or faults.get(REF):
                return Trial(options, loss=(fault.kind, fault_reason(fault)))
            return Trial(options, loss=("unsupported", result.reason or NO_REASON))
        if result.reading and result.outputs != "match":
            self._caveats[worded("outputs_unchecked", reason=result.outputs_detail)] = None
        # A kernel's options hardly bear on its launch, which can hide it from the wall clock.
        clock = "wall" if has_code(result.caveats, "synchronises") else "device"
        return Trial(options, result.clocks.get(clock) or result.clocks.get("wall"))

    def _blank(self) -> Tuning:
        shape, fingerprint = self._shape, self._bench.fingerprints[REF]
        case, hardware = shape.case, hardware_of(self._bench, shape.case)
        inputs = replace(case, params=shape.shape).id
        code = fingerprint.own_code(top_level_imports(case.setup))
        return Tuning(
            key=digest(inputs, code, fingerprint.identity, hardware),
            workload=case.workload,
            mode=case.mode,
            device=case.device,
            threads=case.threads,
            params={k: v for k, v in shape.shape.items() if k in shape.workload.params},
            environment=fingerprint.identity,
            environment_name=fingerprint.description["name"],
            hardware=hardware,
            measured_at=time.time(),
            defaults=shape.defaults,
            best=shape.defaults,
        )

    def _concluded(self, tuning: Tuning, found: Search) -> Tuning:
        reading = found.confirmation.reading if found.confirmation else None
        losses = (trial for trial in found.trials.values() if trial.loss)
        problem = self._unfinished(found)
        if reading:
            # On a GPU, the defaults alone may have been timed by the other clock.
            tuning = replace(tuning, default_s=reading.ref_s)
        threshold = self._settings.rules.threshold_of(self._shape.case)
        if not problem and found.defaults_look_slower(threshold):
            self.is_unsettled = True
            self._caveats[_UNSETTLED] = None
        if "search" in self._cut_short:
            self._caveats[worded("search_cut_short")] = None
        return replace(
            tuning,
            best=found.winner or tuning.defaults,
            delta=reading.change.delta if reading else None,
            ci=reading.change.ci if reading else (),
            verdict=reading.verdict if reading else None,
            candidates=fastest_first(
                entry(t.options, found.stages[key_of(t.options)], tuning) for t in found.ranked()
            ),
            trials=len(found.trials),
            losses=[
                {"options": t.options, "kind": t.loss[0], "reason": t.loss[1]}
                for t in losses
                if t.loss
            ],
            problem=problem,
            caveats=list(self._caveats),
        )

    def _unfinished(self, found: Search) -> Reason | None:
        """The defaults may stay only for having held their own."""
        reading = found.confirmation and found.confirmation.reading
        if not self._cut_short or (reading and reading.verdict != "inconclusive"):
            return None
        rivals = [t.reading for t in found.ranked() if t.options != self._shape.defaults]
        if not (rivals and rivals[0] and rivals[0].change.delta < 0):
            return worded("nothing_faster_yet")
        return worded("best_unconfirmed", delta=rivals[0].change.delta)


def _restored(wanted: Tuning, cached: Sequence[Tuning]) -> list[Candidate]:
    """From this very tuning if it is cached, else from the most alike."""
    kind = (wanted.workload, wanted.mode, wanted.device)
    alike = [kept for kept in cached if (kept.workload, kept.mode, kept.device) == kind]

    def likeness(kept: Tuning) -> tuple[bool, bool, bool, float]:
        same = (kept.key == wanted.key, kept.params == wanted.params)
        return *same, kept.hardware == wanted.hardware, kept.measured_at

    return max(alike, key=likeness).ranked() if alike else []

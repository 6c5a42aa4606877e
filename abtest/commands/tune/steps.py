"""`tune`: search each shape's options on the lanes, and keep what was found."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from abtest.bench.local import LocalBench
from abtest.commands.hunt.steps import evolution_of
from abtest.commands.tune import search
from abtest.commands.tune.precompile import precompile
from abtest.commands.tune.report import generation_lines, title
from abtest.commands.tune.results import Tuned, Tuning
from abtest.commands.tune.search import Search, Stage, Trial, key_of
from abtest.commands.tune.tunables import Candidate, Tunable, check_starts, tunable
from abtest.engine.evidence import Evidence
from abtest.engine.visit import SYNCHRONISES
from abtest.errors import AbtestError, suggestion
from abtest.lanes import cpus, gpus
from abtest.model.records import NEW, REF
from abtest.options import EXPORTS, TUNE_THRESHOLD, Options
from abtest.report import exports, formats
from abtest.run.comparison import started
from abtest.run.conclude import rules_of
from abtest.run.contest import Entrant, compete, hardware_of, judged
from abtest.run.earlier import names_workloads
from abtest.run.plan import RunPlan, new_job
from abtest.store.cache import Cache
from abtest.system.files import digest
from abtest.system.listener import Listener
from abtest.workloads.workload import top_level_imports

# A GPU's own clock is steady enough for one replicate to rank by, and each costs a CUDA context.
_REPLICATES = {"cpu": {"search": 2, "final": 6}, "cuda": {"search": 1, "final": 4}}
_REPLICATES_TO_CONFIRM = 24
_CUT_SHORT = "the budget ended the search early"
_UNSETTLED = "the defaults look slower than the best other candidate, and that was not settled"
_SHARES = {"search": 0.7, "final": 0.85, "confirm": 1.0}


def tune(given: Options, listener: Listener) -> Tuned:
    exports.check_targets(given)
    evolution_of(given)
    cache = Cache(given.cache_file, "tunings", Tuning)
    cache.put(())
    job, tunables, notes = _job(given, listener)
    done: list[tuple[Tunable, Tuning]] = []
    end, interrupted = time.monotonic() + (given.budget or math.inf), False
    with LocalBench(job, Listener()) as bench:
        usable = {case.id for case in started(bench).cases}
        tunables = [each for each in tunables if each.case.id in usable]
        try:
            for number, each in enumerate(tunables):
                share = (end - time.monotonic()) / (len(tunables) - number)
                tuner = _Tuner(bench, each, share, listener)
                done.append((each, tuning := tuner.run(cache.entries(), _winners(done, each))))
                _keep(cache, each, tuning, notes)
            for number, (each, tuning) in enumerate(done):
                tuner = _Tuner(bench, each, end - time.monotonic(), listener)
                done[number] = each, tuning = each, tuner.with_also(tuning, _winners(done, each))
                _keep(cache, each, tuning, notes)
        except KeyboardInterrupt:
            interrupted = True
    tunings, shortfalls = [tuning for _, tuning in done], list(bench.job.hardware.shortfalls)
    shortfalls += [
        f"{title(each)}: {_UNSETTLED}." for each in tunings if _UNSETTLED in each.caveats
    ]
    return Tuned(tunings, shortfalls, [*dict.fromkeys(notes), *bench.warnings], interrupted)


def _keep(cache: Cache[Tuning], shape: Tunable, tuning: Tuning, notes: list[str]) -> None:
    if not tuning.problem:
        earlier = next((each for each in cache.entries() if each.key == tuning.key), None)
        if earlier and shape.still_offers(earlier.best) and tuning.falls_short_of(earlier):
            notes.append(f"{title(tuning)}: the cache keeps a faster candidate, not tried here.")
        else:
            cache.put([tuning])


def _job(given: Options, listener: Listener) -> tuple[RunPlan, list[Tunable], list[str]]:
    if not (given.ref and names_workloads(given)):
        raise AbtestError("Say what to tune, and where: --suite FILE --ref ENV.")
    threshold = given.threshold if "threshold" in given.given else TUNE_THRESHOLD
    options = given.without(EXPORTS).changed(test_variance=True, plant=(), threshold=threshold)
    job = new_job(options, listener)
    assert job
    cores, chosen = int(min(len(job.hardware.cores), job.hardware.quota)), {c.id for c in job.cases}
    tunables = [
        tunable(space.workload, case, cores)
        for space in job.spaces or ()
        for case in space.cases()
        if space.workload.options and case.id in chosen
    ]
    if not tunables:
        raise AbtestError("There is nothing to tune: give a workload an `options` table.")
    check_starts(given.start, tunables)
    plain = {case.workload for case in job.cases} - {each.case.workload for each in tunables}
    notes = [*job.warnings, *(f"{name} is left out: it has no options." for name in sorted(plain))]
    if any(each.lacks_cores for each in tunables):
        notes.append(f"Counts of threads above {cores} are left out, for lack of cores.")
    return replace(job, cases=[each.case for each in tunables]), tunables, notes


def _winners(done: Sequence[tuple[Tunable, Tuning]], like: Tunable) -> list[Candidate]:
    """Those of the same workload and pass, on other shapes."""
    kind = (like.case.workload, like.case.mode, like.case.device)
    return [
        tuning.best for _, tuning in done if (tuning.workload, tuning.mode, tuning.device) == kind
    ]


class _Tuner:
    def __init__(
        self, bench: LocalBench, shape: Tunable, seconds: float, listener: Listener
    ) -> None:
        self._bench, self._shape, self._listener = bench, shape, listener
        self._options, self._began, self._seconds = bench.job.options, time.monotonic(), seconds
        self._caveats: dict[str, None] = {}
        self._cut_short: set[Stage] = set()

    def run(self, cached: Sequence[Tuning], winners: Sequence[Candidate]) -> Tuning:
        blank, shape, options = self._blank(), self._shape, self._options
        self._listener.status(f"Tuning {title(blank)}")
        (own,) = self._attempt([shape.defaults], "search")
        if not own.reading:
            why = own.loss[1] if own.loss else "the budget ended first"
            return replace(blank, problem=f"The defaults, against themselves: {why}")
        starts = [start for start in options.start if start.keys() <= shape.defaults.keys()]
        first = [*starts, *_restored(blank, cached)[: options.restore_number], *winners[-3:]]

        def tell(generation: int, trials: Sequence[Trial]) -> None:
            done = f"{generation} of {options.generations} generations"
            self._listener.status(f"Tuning {title(blank)}\n{done}")
            for line in generation_lines(generation, trials) if options.log_generations else ():
                self._listener.say(line)

        found = search.tune(shape, evolution_of(options), options.seed, first, self._attempt, tell)
        return self._concluded(replace(blank, default_s=own.reading.ref_s), found)

    def with_also(self, tuning: Tuning, winners: Sequence[Candidate]) -> Tuning:
        """Time the other shapes' winners too, so that `select` can weigh sharing them."""
        tried = {key_of(each["options"]) for each in (*tuning.candidates, *tuning.losses)}
        others = {key_of(each): each for each in winners if key_of(each) not in tried}.values()
        allowed = [each for each in others if self._shape.allows(each) and not tuning.problem]
        timed = [_entry(t, tuning) for t in self._attempt(allowed, "search") if t.reading]
        return replace(tuning, candidates=[*tuning.candidates, *timed])

    def _attempt(self, candidates: Sequence[Candidate], stage: Stage) -> list[Trial]:
        bench, device = self._bench, self._shape.case.device
        evidence = [Evidence(self._shape.case_of(each)) for each in candidates]
        deadline = self._began + _SHARES[stage] * self._seconds
        if stage == "search" and evidence[1:] and time.monotonic() < deadline:
            precompile(bench, evidence)
        if stage == "confirm":
            bench.change_parents()  # The search has picked for these interpreters' luck too.
        if stage != "search":
            self._listener.status(f"Tuning {title(self._blank())}\nmeasuring the best again")
        replicates = _REPLICATES[device].get(stage, _REPLICATES_TO_CONFIRM)
        compete(bench, evidence, deadline, replicates, search=stage != "confirm")
        if evidence and time.monotonic() >= deadline:
            self._cut_short.add(stage)
        pairs = zip(candidates, evidence, judged(bench, evidence), strict=True)
        return [self._trial(*each) for each in pairs]

    def _trial(self, options: Candidate, evidence: Evidence, entrant: Entrant) -> Trial:
        result = entrant.result
        if entrant.wrong:
            said = entrant.wrong.replace(" on ref", " by default").replace(" on new", " here")
            return Trial(options, loss=("wrong", said))
        if result.verdict in ("failed", "skipped"):
            faults = evidence.failures[-1].sides if evidence.failures else {}
            fault = faults.get(NEW) or faults.get(REF)
            return Trial(
                options,
                loss=(fault.kind, fault.reason) if fault else ("unsupported", result.reason or ""),
            )
        if result.reading and result.outputs != "match":
            self._caveats[f"outputs unchecked: {result.outputs_detail}"] = None
        # A kernel's options hardly bear on its launch, which can hide it from the wall clock.
        clock = "wall" if SYNCHRONISES in result.caveats else "device"
        return Trial(options, result.clocks.get(clock) or result.clocks.get("wall"))

    def _blank(self) -> Tuning:
        shape, fingerprint = self._shape, self._bench.fingerprints[REF]
        case, hardware = shape.case, hardware_of(self._bench.job, shape.case)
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
        threshold = rules_of(self._options).threshold_of(self._shape.case)
        if not problem and found.defaults_look_slower(threshold):
            self._caveats[_UNSETTLED] = None
        return replace(
            tuning,
            best=found.winner or tuning.defaults,
            delta=reading.change.delta if reading else None,
            ci=reading.change.ci if reading else (),
            verdict=reading.verdict if reading else None,
            candidates=[_entry(trial, tuning) for trial in found.ranked()],
            trials=len(found.trials),
            losses=[
                {"options": t.options, "kind": t.loss[0], "reason": t.loss[1]}
                for t in losses
                if t.loss
            ],
            problem=problem,
            caveats=[*self._caveats, *[_CUT_SHORT] * ("search" in self._cut_short)],
        )

    def _unfinished(self, found: Search) -> str | None:
        """The defaults may stay only for having held their own."""
        reading = found.confirmation and found.confirmation.reading
        if not self._cut_short or (reading and reading.verdict != "inconclusive"):
            return None
        rivals = [t.reading for t in found.ranked() if t.options != self._shape.defaults]
        if not (rivals and rivals[0] and rivals[0].change.delta < 0):
            return "The budget ended before a faster candidate was found."
        seen = formats.percent(rivals[0].change.delta)
        return f"The budget ended before the best, at about {seen}, was confirmed."


def _entry(trial: Trial, tuning: Tuning) -> dict[str, Any]:
    """From the paired ratio, so that the machine's drift does not reorder the candidates."""
    ratio = 1.0 if trial.options == tuning.defaults else math.exp(trial.log_ratio)
    return {"options": trial.options, "seconds": (tuning.default_s or 0) * ratio}


def _restored(wanted: Tuning, cached: Sequence[Tuning]) -> list[Candidate]:
    """From this very tuning if it is cached, else from the most alike."""
    kind = (wanted.workload, wanted.mode, wanted.device)
    own = [each for each in cached if (each.workload, each.mode, each.device) == kind]

    def likeness(each: Tuning) -> tuple[bool, bool, bool, float]:
        same = (each.key == wanted.key, each.params == wanted.params)
        return *same, each.hardware == wanted.hardware, each.measured_at

    return max(own, key=likeness).ranked() if own else []


def best_options(
    workload: str, params: Mapping[str, Any], k: int, options: Options, hardware: str | None
) -> list[dict[str, Any]]:
    cache = Cache(options.cache_file, "tunings", Tuning)
    entries = cache.entries()
    if not (own := [each for each in entries if each.workload == workload]):
        hint = suggestion(workload, {each.workload for each in entries})
        raise AbtestError(f"{cache.path} holds no tuning of {workload!r}.{hint}")
    if missing := own[-1].params.keys() ^ params.keys():
        raise AbtestError(
            f"{workload} has the parameters {', '.join(own[-1].params)}: see {min(missing)!r}."
        )
    here = (
        [hardware] if hardware else [cpus.own_cpu_name(), *(g.model for g in gpus.visible_gpus())]
    )
    fitting = [
        each
        for each in own
        if each.params == params
        and each.mode in (options.mode or ("fwd",))
        and each.device in (options.device or (each.device,))
        and each.threads in (options.threads or (each.threads,))
        and options.ref in (None, each.environment_name)
        and (each.hardware in here or hardware == "any")
    ]
    newest = max(fitting, key=lambda each: each.measured_at, default=None)
    return [dict(each) for each in newest.ranked()[:k]] if newest else []

"""`backends`: each model under each backend against eager, and then across two environments."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from abtest.bench.local import LocalBench
from abtest.commands.backends.cases import (
    against_eager,
    backends_for,
    is_skipped,
    registered,
    under,
)
from abtest.commands.backends.results import Speedup, Speedups, Status
from abtest.engine.evidence import Evidence
from abtest.errors import AbtestError, suggestion
from abtest.model.case import Case
from abtest.model.records import NEW, REF
from abtest.model.results import Result
from abtest.options import CASES_A_BACKEND, EXPORTS, MODEL_TIMEOUT_S, Options
from abtest.report import exports, formats
from abtest.run.comparison import run_job, started
from abtest.run.contest import Entrant, compete, hardware_of, judged, on_one_side
from abtest.run.earlier import names_workloads
from abtest.run.plan import RunPlan, new_job
from abtest.store.cache import Cache
from abtest.system.files import content_digest, digest
from abtest.system.listener import Listener
from abtest.workloads.workload import top_level_imports

_REPLICATES = 8  # Each compiles again, if from a warm cache.
_MODELS_AT_ONCE = 8  # What they gave is cached before the next begin.
_COMPARISON_S_A_CASE = 300.0


def backends(given: Options, listener: Listener) -> Speedups:
    exports.check_targets(given)
    cache = Cache(given.cache_file, "speedups", Speedup)
    if given.stats:
        # An edited model leaves its earlier results behind, higher up in the cache.
        latest = {(e.model, e.parameters, e.backend, e.setting): e for e in cache.entries()}
        kept = (e for e in latest.values() if _is_wanted(given, e.model) and _is_fresh(given, e))
        own = [
            replace(entry, cached=True) for entry in kept if not is_skipped(given, entry.backend)
        ]
        if not own:
            raise AbtestError(f"Nothing of the kind is cached in {cache.path}.")
        return Speedups(own, only_stats=True)
    cache.put(())
    return _Backends(_job(given, listener), cache, listener).run()


def _job(given: Options, listener: Listener) -> RunPlan:
    if not names_workloads(given):
        raise AbtestError("Say what to time: --model, --op, --suite or --stmt.")
    if not (given.ref or given.pr):
        raise AbtestError("Say where to time it: --ref ENV, and perhaps --new ENV.")
    options = given.without(EXPORTS).changed(
        test_variance=not (given.new or given.pr),
        plant=(),
        isolate=True,
        findings=False,
        cases=given.cases or (CASES_A_BACKEND if given.op or given.op_collection else None),
        timeout=given.timeout if "timeout" in given.given else MODEL_TIMEOUT_S,
        path=(*given.path, *registered(given)[1]),
    )
    job = new_job(options, listener)
    assert job
    if any(case.host for case in job.cases):
        raise AbtestError("asv suites and pytest tests call their own code, so take no backend.")
    if not (cases := [case for case in job.cases if _is_wanted(given, case.workload)]):
        hint = suggestion(given.name[0], {c.workload for c in job.cases}) if given.name else ""
        raise AbtestError(f"--name and --skip leave no model.{hint}")
    # Peak memory is a run's column, and would cost each backend more calls.
    sides = replace(job.sides, options=replace(job.options, columns=()))
    return replace(job, sides=sides, cases=cases)


def _is_wanted(options: Options, model: str) -> bool:
    named = not options.name or any(model == p or fnmatchcase(model, p) for p in options.name)
    return named and not is_skipped(options, model)


def _is_fresh(options: Options, entry: Speedup) -> bool:
    return options.max_age is None or time.time() - entry.measured_at <= 3600 * options.max_age


class _Backends:
    def __init__(self, job: RunPlan, cache: Cache[Speedup], listener: Listener) -> None:
        self._job, self._options, self._cache, self._listener = job, job.options, cache, listener
        self._own = registered(job.options)[0]
        self._sides = [REF] if job.options.test_variance else [REF, NEW]
        self._found: dict[str, dict[tuple[str, str], Speedup]] = {s: {} for s in self._sides}
        workloads = {space.workload.name: space.workload for space in job.spaces or ()}
        self._files = {name: [*map(content_digest, w.sources)] for name, w in workloads.items()}
        self._notes = list(job.warnings)
        self._end = time.monotonic() + (job.options.budget or math.inf)

    def run(self) -> Speedups:
        comparison, interrupted = None, False
        try:
            for side in self._sides:
                self._measure(side)
            comparison = self._compare() if NEW in self._sides else None
        except KeyboardInterrupt:
            interrupted = True
        results = [result for own in self._found.values() for result in own.values()]
        lacking = {r.backend: r.reason for r in results if r.status == "skipped"}
        timed = {result.backend for result in results if result.status != "skipped"}
        shortfalls = [
            f"{name} was asked for, and skipped: {why}."
            for name, why in lacking.items()
            if self._options.backend and name not in timed
        ]
        on_new = self._found.get(NEW, {})
        ran_on_ref = [result for pair, result in on_new.items() if self._is_timed(REF, pair)]
        broke = [result for result in ran_on_ref if result.status in ("wrong", "failed")]
        shortfalls += dict.fromkeys(
            f"{result.backend} ran {result.model} on ref, and is skipped on new: {result.reason}."
            for result in ran_on_ref
            if result.status == "skipped"
        )
        uncompared = NEW in self._sides and not (comparison or interrupted)
        shortfalls += too_little_timed(results, self._options.strict, uncompared)
        shortfalls = [*self._job.hardware.shortfalls, *shortfalls]
        return Speedups(results, shortfalls, self._notes, comparison, broke, False, interrupted)

    def _is_timed(self, side: str, pair: tuple[str, str]) -> bool:
        return pair in self._found[side] and self._found[side][pair].status == "timed"

    def _entries(self, models: Sequence[Case]) -> Iterator[tuple[Case, str]]:
        return ((m, backend) for m in models for backend in backends_for(self._options, m.device))

    def _measure(self, side: str) -> None:
        options, models, found = self._options, self._job.cases, self._found[side]
        cases = {(m.id, b): against_eager(m, b, self._own) for m, b in self._entries(models)}
        job = replace(on_one_side(self._job, side), cases=list(cases.values()))
        with LocalBench(job, self._listener) as bench:
            usable = {case.device for case in started(bench).cases}
            models = [model for model in models if model.device in usable]
            self._job = replace(self._job, cases=models, hardware=bench.job.hardware)
            blanks = {
                (m.id, b): self._blank(bench, m, b, cases[m.id, b])
                for m, b in self._entries(models)
            }
            reuses = options.only_new or options.max_age is not None
            cached = {e.key: e for e in self._cache.entries() if reuses and _is_fresh(options, e)}
            for pair, blank in blanks.items():
                if entry := cached.get(blank.key):
                    found[pair] = replace(
                        entry, cached=True, environment_name=blank.environment_name
                    )
            due = [m for m in models if any((m.id, b) not in found for _, b in self._entries([m]))]
            if left := len(due[options.limit :] if options.limit else ()):
                self._notes.append(f"--limit left {formats.counted(left, 'model')} for later.")
            due = due[: options.limit]
            share = (self._end - time.monotonic()) / (
                {REF: 3, NEW: 2}[side] if self._sides[1:] else 1
            )
            for start in range(0, len(due), _MODELS_AT_ONCE):
                some = due[start : start + _MODELS_AT_ONCE]
                pairs = [(m.id, b) for m, b in self._entries(some) if (m.id, b) not in found]
                deadline = time.monotonic() + share * len(some) / len(due)
                self._time(bench, {pair: cases[pair] for pair in pairs}, blanks, found, deadline)
            self._notes += bench.warnings
            self._found[side] = {pair: found[pair] for pair in blanks if pair in found}

    def _time(
        self,
        bench: LocalBench,
        cases: Mapping[tuple[str, str], Case],
        blanks: Mapping[tuple[str, str], Speedup],
        found: dict[tuple[str, str], Speedup],
        deadline: float,
    ) -> None:
        evidence = [Evidence(case) for case in cases.values()]
        try:
            compete(bench, evidence, deadline, _REPLICATES)
        finally:
            entrants = zip(cases, judged(bench, evidence), strict=True)
            fresh = {pair: _filled(blanks[pair], entrant) for pair, entrant in entrants}
            found |= fresh
            self._cache.put(result for result in fresh.values() if result.status != "unreached")

    def _blank(self, bench: LocalBench, model: Case, backend: str, case: Case) -> Speedup:
        fingerprint, hardware = bench.fingerprints[REF], hardware_of(bench.job, model)
        files = self._files.get(model.workload)
        # A file's content says which model it is, wherever it lies.
        what = [model.workload, model.device, model.threads, files] if files else model.id
        own = self._own.get(backend.rpartition("+")[2])
        code = fingerprint.own_code(top_level_imports(f"{case.setup}\n{case.source}"))
        how = [self._options.cache, case.check and vars(case.check)]
        return Speedup(
            key=digest(what, code, backend, own, how, fingerprint.identity, hardware),
            model=model.workload,
            parameters=formats.parameters(replace(model, threads=1)),
            backend=backend,
            device=model.device,
            threads=model.threads,
            environment=fingerprint.identity,
            environment_name=fingerprint.description["name"],
            hardware=hardware,
            measured_at=0.0,
            status="unreached",
        )

    def _compare(self) -> Result | None:
        cases = [
            under(model, backend, self._own)
            for model, backend in self._entries(self._job.cases)
            if all(self._is_timed(side, (model.id, backend)) for side in self._sides)
        ]
        if not cases:
            return None
        budget = min(max(1.0, self._end - time.monotonic()), _COMPARISON_S_A_CASE * len(cases))
        sides = replace(self._job.sides, options=replace(self._options, budget=budget))
        return run_job(replace(self._job, sides=sides, cases=cases, spaces=None), self._listener)


def too_little_timed(results: Sequence[Speedup], strict: bool, uncompared: bool) -> Iterator[str]:
    """Skipping a backend is no fault, but a pass must rest on something."""
    skipped = sum(result.status == "skipped" for result in results)
    if strict and 2 * skipped > len(results):
        yield f"{skipped} of {len(results)} were skipped, and --strict is given."
    if uncompared:
        yield "No backend was timed on both sides, so none was compared."


def _filled(blank: Speedup, entrant: Entrant) -> Speedup:
    result, reading = entrant.result, entrant.result.clocks.get("wall")
    blank = replace(blank, measured_at=time.time(), compile_s=entrant.compile_s)
    if entrant.wrong or not reading:
        status: Status = "failed" if result.verdict == "failed" else "unreached"
        status = "wrong" if entrant.wrong else "skipped" if entrant.missing else status
        reason = entrant.wrong or entrant.missing or result.reason or ""
        for old, new in _IN_A_BACKENDS_WORDS.items():
            reason = reason.replace(old, new)
        return replace(
            blank, status=status, reason=reason, outputs="differ" if entrant.wrong else "unchecked"
        )
    return replace(
        blank,
        status="timed",
        reason=result.outputs_detail,
        speedup=1 / (1 + reading.change.delta),
        ci=[1 / max(1e-9, 1 + end) for end in reversed(reading.change.ci)],
        eager_s=reading.ref_s,
        seconds=reading.new_s,
        outputs=result.outputs,
        caveats=result.caveats,
    )


_IN_A_BACKENDS_WORDS = {
    "new side: ": "",
    "ref side: ": "eager: ",
    "both sides: ": "eager too: ",
    " on ref and ": " in the reference and ",
    " on new": " here",
    " (in setup)": "",
}

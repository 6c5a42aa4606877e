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
    why_no_backend,
)
from abtest.commands.backends.options import CASES_FOR_EACH_OP, BackendOptions
from abtest.commands.backends.results import Speedup, Speedups, Status
from abtest.engine.evidence import Evidence
from abtest.errors import AbtestError, suggestion
from abtest.model.case import Case
from abtest.model.reasons import NO_REASON
from abtest.model.records import NEW, REF
from abtest.model.results import Result
from abtest.options.groups import MODEL_TIMEOUT_S
from abtest.options.run import RunOptions
from abtest.report import formats
from abtest.report.wording import Voice, retold
from abtest.run.comparison import run_planned
from abtest.run.contest import Entrant, compete, hardware_of, judged, on_one_side
from abtest.run.plan import RunPlan
from abtest.run.planning import plan_run
from abtest.run.starting import start
from abtest.store.cache import Cache
from abtest.system.files import content_digest, digest
from abtest.system.listener import Listener
from abtest.workloads.selection import select
from abtest.workloads.workload import top_level_imports

_REPLICATES = 8  # Each compiles again, if from a warm cache.
_MODELS_AT_ONCE = 8  # What they gave is cached before the next begin.
_COMPARISON_S_A_CASE = 300.0
_AGAINST_EAGER = Voice(
    on_ref="in the reference",
    on_new="here",
    ref_failed="eager: ",
    new_failed="",
    both_failed="eager too: ",
    unnamed_places=("setup",),
)
_FOR_WHAT_IS_MISSING = replace(_AGAINST_EAGER, unnamed_errors=("NotImplementedError",))


def backends(options: BackendOptions, run_options: RunOptions, listener: Listener) -> Speedups:
    cache = Cache(options.cache_file, "speedups", Speedup)
    if options.stats:
        return _all_that_is_cached(options, cache)
    cache.put(())  # Fail now if it cannot be written.
    return _Backends(options, _plan(options, run_options, listener), cache, listener).run()


def _all_that_is_cached(options: BackendOptions, cache: Cache[Speedup]) -> Speedups:
    # An edited model leaves its earlier results behind, higher up in the cache.
    latest = {(e.model, e.parameters, e.backend, e.setting): e for e in cache.entries()}
    kept = [
        replace(entry, cached=True)
        for entry in latest.values()
        if _is_wanted(options, entry.model) and _is_fresh(options, entry)
        if not is_skipped(options, entry.backend)
    ]
    if not kept:
        raise AbtestError(f"Nothing of the kind is cached in {cache.path}.")
    return Speedups(kept, only_stats=True)


def _plan(options: BackendOptions, given: RunOptions, listener: Listener) -> RunPlan:
    sides, wanted = given.sides, given.workloads
    if not wanted.sources:
        raise AbtestError("Say what to time: --model, --op, --suite or --stmt.")
    if not (sides.ref or sides.pr):
        raise AbtestError("Say where to time it: --ref ENV, and perhaps --new ENV.")
    for workload in select(wanted).all_workloads:
        if _is_wanted(options, workload.name) and (why := why_no_backend(workload)):
            raise AbtestError(f"The workload {workload.name!r} takes no backend: {why}.")
    for_backends = given.changed(
        test_variance=not (sides.new or sides.pr),
        plant=(),
        isolate=True,
        findings=False,
        cases=wanted.cases or (CASES_FOR_EACH_OP if wanted.op or wanted.op_collection else None),
        timeout=given.method.timeout if "timeout" in given.given else MODEL_TIMEOUT_S,
        path=(*sides.path, *registered(options)[1]),
    )
    plan = plan_run(for_backends, listener)
    assert plan
    if any(case.host for case in plan.cases):
        raise AbtestError("asv suites and pytest tests call their own code, so take no backend.")
    if not (cases := [case for case in plan.cases if _is_wanted(options, case.workload)]):
        hint = suggestion(options.name[0], {c.workload for c in plan.cases}) if options.name else ""
        raise AbtestError(f"--name and --skip leave no model.{hint}")
    # Peak memory is a run's column, and would cost each backend more calls.
    return replace(plan, options=plan.options.changed(columns=()), cases=cases)


def _is_wanted(options: BackendOptions, model: str) -> bool:
    named = not options.name or any(model == p or fnmatchcase(model, p) for p in options.name)
    return named and not is_skipped(options, model)


def _is_fresh(options: BackendOptions, entry: Speedup) -> bool:
    return options.max_age is None or time.time() - entry.measured_at <= 3600 * options.max_age


class _Backends:
    def __init__(
        self, options: BackendOptions, plan: RunPlan, cache: Cache[Speedup], listener: Listener
    ) -> None:
        self._plan, self._options, self._cache, self._listener = plan, options, cache, listener
        self._users_backends = registered(options)[0]
        self._sides = [REF] if plan.options.sides.test_variance else [REF, NEW]
        self._found: dict[str, dict[tuple[str, str], Speedup]] = {s: {} for s in self._sides}
        workloads = {space.workload.name: space.workload for space in plan.spaces or ()}
        self._files = {name: [*map(content_digest, w.sources)] for name, w in workloads.items()}
        self._notes = list(plan.warnings)
        self._end = time.monotonic() + (plan.options.control.budget or math.inf)

    def run(self) -> Speedups:
        comparison, interrupted = None, False
        try:
            for side in self._sides:
                self._measure(side)
            comparison = self._compare() if NEW in self._sides else None
        except KeyboardInterrupt:
            interrupted = True
        results = [result for on_side in self._found.values() for result in on_side.values()]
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
        shortfalls += too_little_timed(results, self._plan.rules.strict, uncompared)
        shortfalls = [*self._plan.hardware.shortfalls, *shortfalls]
        return Speedups(results, shortfalls, self._notes, comparison, broke, False, interrupted)

    def _is_timed(self, side: str, pair: tuple[str, str]) -> bool:
        return pair in self._found[side] and self._found[side][pair].status == "timed"

    def _entries(self, models: Sequence[Case]) -> Iterator[tuple[Case, str]]:
        return ((m, backend) for m in models for backend in backends_for(self._options, m.device))

    def _measure(self, side: str) -> None:
        options, models, found = self._options, self._plan.cases, self._found[side]
        cases = {
            (m.id, b): against_eager(m, b, self._users_backends) for m, b in self._entries(models)
        }
        plan = replace(on_one_side(self._plan, side), cases=list(cases.values()))
        with LocalBench(plan.setup, self._listener) as bench:
            plan = start(bench, plan)
            usable = {case.device for case in plan.cases}
            models = [model for model in models if model.device in usable]
            self._plan = replace(self._plan, cases=models, hardware=plan.hardware)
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
            # With two sides, what is left is shared with the comparison, and ref's with new too.
            parts_left = {REF: 3, NEW: 2}[side] if NEW in self._sides else 1
            share = (self._end - time.monotonic()) / parts_left
            for first in range(0, len(due), _MODELS_AT_ONCE):
                some = due[first : first + _MODELS_AT_ONCE]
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
            compete(bench, evidence, self._plan.rules, deadline, _REPLICATES)
        finally:
            entrants = zip(cases, judged(evidence, self._plan.rules), strict=True)
            fresh = {pair: _filled(blanks[pair], entrant) for pair, entrant in entrants}
            found |= fresh
            self._cache.put(result for result in fresh.values() if result.status != "unreached")

    def _blank(self, bench: LocalBench, model: Case, backend: str, case: Case) -> Speedup:
        fingerprint, hardware = bench.fingerprints[REF], hardware_of(bench, model)
        files = self._files.get(model.workload)
        # A file's content says which model it is, wherever it lies.
        what = [model.workload, model.device, model.threads, files] if files else model.id
        users_spec = self._users_backends.get(backend.rpartition("+")[2])
        code = fingerprint.own_code(top_level_imports(f"{case.setup}\n{case.source}"))
        how = [bench.setup.method.cache, case.check and vars(case.check)]
        return Speedup(
            key=digest(what, code, backend, users_spec, how, fingerprint.identity, hardware),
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
            under(model, backend, self._users_backends)
            for model, backend in self._entries(self._plan.cases)
            if all(self._is_timed(side, (model.id, backend)) for side in self._sides)
        ]
        if not cases:
            return None
        budget = min(max(1.0, self._end - time.monotonic()), _COMPARISON_S_A_CASE * len(cases))
        options = self._plan.options.changed(budget=budget)
        plan = replace(self._plan, options=options, cases=cases, spaces=None)
        return run_planned(plan, self._listener)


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
        if entrant.wrong:
            status = "wrong"
        elif entrant.missing:
            status = "skipped"
        voice = _FOR_WHAT_IS_MISSING if status == "skipped" else _AGAINST_EAGER
        reason = retold(entrant.wrong or entrant.missing or result.reason or NO_REASON, voice)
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

"""Backends' speed-ups as text."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from abtest.commands.backends.results import Speedup, Speedups
from abtest.report import formats
from abtest.report.columns import table
from abtest.report.sections import Line

_STYLES = {"wrong": "red", "failed": "red", "skipped": "dim", "unreached": "yellow"}


def _grouped(results: Sequence[Speedup], key: Callable[[Speedup], Hashable]) -> list[list[Speedup]]:
    groups: dict[Hashable, list[Speedup]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return list(groups.values())


def _models(results: Sequence[Speedup]) -> list[list[Speedup]]:
    return _grouped(results, lambda result: (result.model, result.parameters))


def speedup_lines(found: Speedups, quiet: bool) -> Iterator[Line]:
    yield from (Line(f"Incomplete: {each}", "bold yellow") for each in found.shortfalls)
    yield from (Line(note, "yellow") for note in dict.fromkeys(found.notes))
    for results in _grouped(found.results, lambda r: (r.environment_name, r.setting)):
        first, models = results[0], _models(results)
        threads = f", {formats.counted(first.threads, 'thread')}" * (first.device == "cpu")
        yield Line(f"{first.environment_name}, on {first.hardware}{threads}", "bold")
        for own in () if found.only_stats or (quiet and models[1:]) else models:
            yield from _model_lines(own)
        if found.only_stats or models[1:]:
            yield from _summary(results, models)
    for result in found.broke:
        yield Line(
            f"Right on ref only: {result.model} [{result.backend}] {result.parameters}", "red"
        )


def _model_lines(results: Sequence[Speedup]) -> Iterator[Line]:
    yield Line(f"{results[0].model} {results[0].parameters}", "bold cyan", 2)
    timed = sorted((r for r in results if r.speedup), key=lambda r: -(r.speedup or 0))
    # One time for eager, or the machine's drift would contradict the paired ratios.
    eager_s = statistics.median([result.eager_s or 0 for result in timed] or [0])
    rows = [
        (
            f"{result.speedup:.2f}×",
            "{:.2f}–{:.2f}".format(*result.ci),
            formats.seconds(eager_s / (result.speedup or 1)),
            formats.seconds(result.compile_s) if result.compile_s else "-",
            result.backend + " (cached)" * result.cached,
        )
        for result in timed
    ]
    yield from table(("speed-up", "95%", "a call", "compile", "backend"), rows, indent=4)
    notes: dict[str, list[str]] = {}
    for result in timed:
        unchecked = [f"outputs unchecked: {result.reason}"] * (result.outputs != "match")
        for note in (*unchecked, *result.caveats):
            notes.setdefault(note, []).append(result.backend)
    yield from (Line(f"{', '.join(names)}: {note}", "yellow", 4) for note, names in notes.items())
    for result in (each for each in results if not each.speedup):
        yield Line(
            f"{result.backend} ({result.status}): {result.reason}", _STYLES[result.status], 4
        )


def _summary(results: Sequence[Speedup], models: Sequence[Sequence[Speedup]]) -> Iterator[Line]:
    winners = (max(own, key=lambda result: result.speedup or 0) for own in models)
    wins = Counter(winner.backend for winner in winners if winner.speedup)
    rows = []
    for own in _grouped(results, lambda result: result.backend):
        speedups = [result.speedup for result in own if result.speedup]
        compiles = [result.compile_s for result in own if result.speedup and result.compile_s]
        counts = Counter(result.status for result in own)
        mean = statistics.geometric_mean(speedups) if speedups else -math.inf
        row = (
            f"{mean:.2f}×" if speedups else "-",
            formats.seconds(statistics.median(compiles)) if compiles else "-",
            str(wins[own[0].backend]),
            *(str(counts[status]) for status in ("timed", "wrong", "failed", "skipped")),
            own[0].backend,
        )
        rows.append((-mean, row))
    yield Line(f"Over {formats.counted(len(models), 'model')}", "bold cyan", 2)
    heads = ("mean", "compile", "fastest", "timed", "wrong", "failed", "skipped", "backend")
    yield from table(heads, [row for _, row in sorted(rows)], indent=4)
    yield Line("Each mean is geometric, over the models that the backend timed.", "dim", 4)
    if unchecked := sum(bool(r.speedup) and r.outputs != "match" for r in results):
        yield Line(f"Outputs are unchecked in {formats.counted(unchecked, 'result')}.", "yellow", 4)

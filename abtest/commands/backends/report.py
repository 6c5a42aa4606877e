"""Backends' speed-ups as text."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from abtest.commands.backends.results import Speedup, Speedups, Status
from abtest.report import formats
from abtest.report.columns import table
from abtest.report.sections import Line

_STYLES = {"wrong": "red", "failed": "red", "skipped": "dim", "unreached": "yellow"}
_COUNTED_STATUSES: tuple[Status, ...] = ("timed", "wrong", "failed", "skipped")


def _grouped(results: Sequence[Speedup], key: Callable[[Speedup], Hashable]) -> list[list[Speedup]]:
    groups: dict[Hashable, list[Speedup]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return list(groups.values())


def speedup_lines(found: Speedups, quiet: bool) -> Iterator[Line]:
    yield from (Line(f"Incomplete: {shortfall}", "bold yellow") for shortfall in found.shortfalls)
    yield from (Line(note, "yellow") for note in dict.fromkeys(found.notes))
    by_setting = _grouped(found.results, lambda result: (result.environment_name, result.setting))
    for results in by_setting:
        yield Line(_setting_title(results[0]), "bold")
        by_model = _grouped(results, lambda result: (result.model, result.parameters))
        has_summary = found.only_stats or len(by_model) > 1
        is_summary_enough = found.only_stats or (quiet and has_summary)
        if not is_summary_enough:
            for model_results in by_model:
                yield from _model_lines(model_results)
        if has_summary:
            yield from _summary(results, by_model)
    for result in found.broke:
        name = f"{result.model} [{result.backend}] {result.parameters}"
        yield Line(f"Right on ref only: {name}", "red")


def _setting_title(result: Speedup) -> str:
    title = f"{result.environment_name}, on {result.hardware}"
    if result.device == "cpu":
        return f"{title}, {formats.counted(result.threads, 'thread')}"
    return title


def _speedup(result: Speedup) -> float:
    """Zero for one that was not timed."""
    return result.speedup or 0


def _model_lines(results: Sequence[Speedup]) -> Iterator[Line]:
    yield Line(f"{results[0].model} {results[0].parameters}", "bold cyan", 2)
    timed = sorted((result for result in results if result.speedup), key=_speedup, reverse=True)
    # One time for eager, or the machine's drift would contradict the paired ratios.
    eager_s = statistics.median(result.eager_s or 0 for result in timed) if timed else 0
    rows = [
        (
            f"{result.speedup:.2f}×",
            "{:.2f}–{:.2f}".format(*result.ci),
            formats.seconds(eager_s / _speedup(result)),
            formats.seconds(result.compile_s) if result.compile_s else "-",
            f"{result.backend} (cached)" if result.cached else result.backend,
        )
        for result in timed
    ]
    yield from table(("speed-up", "95%", "a call", "compile", "backend"), rows, indent=4)
    yield from _caveat_lines(timed)
    for result in results:
        if not result.speedup:
            text = f"{result.backend} ({result.status}): {result.reason}"
            yield Line(text, _STYLES[result.status], 4)


def _caveat_lines(timed: Sequence[Speedup]) -> Iterator[Line]:
    """Each caveat once, with all the backends that have it."""
    backends_by_caveat: defaultdict[str, list[str]] = defaultdict(list)
    for result in timed:
        if result.outputs != "match":
            backends_by_caveat[f"outputs unchecked: {result.reason}"].append(result.backend)
        for caveat in result.caveats:
            backends_by_caveat[caveat].append(result.backend)
    for caveat, backends in backends_by_caveat.items():
        yield Line(f"{', '.join(backends)}: {caveat}", "yellow", 4)


def _summary(results: Sequence[Speedup], by_model: Sequence[Sequence[Speedup]]) -> Iterator[Line]:
    winners = (max(model_results, key=_speedup) for model_results in by_model)
    wins = Counter(winner.backend for winner in winners if winner.speedup)
    by_backend = _grouped(results, lambda result: result.backend)
    # The row breaks ties, so that the order of measuring does not show.
    ranked = sorted((-_mean_speedup(group), _backend_row(group, wins)) for group in by_backend)
    yield Line(f"Over {formats.counted(len(by_model), 'model')}", "bold cyan", 2)
    heads = ("mean", "compile", "fastest", *_COUNTED_STATUSES, "backend")
    yield from table(heads, [row for _, row in ranked], indent=4)
    yield Line("Each mean is geometric, over the models that the backend timed.", "dim", 4)
    unchecked = [result for result in results if result.speedup and result.outputs != "match"]
    if unchecked:
        count = formats.counted(len(unchecked), "result")
        yield Line(f"Outputs are unchecked in {count}.", "yellow", 4)


def _mean_speedup(results: Sequence[Speedup]) -> float:
    """Zero where none was timed."""
    speedups = [result.speedup for result in results if result.speedup]
    return statistics.geometric_mean(speedups) if speedups else 0


def _backend_row(results: Sequence[Speedup], wins: Counter[str]) -> tuple[str, ...]:
    backend, mean = results[0].backend, _mean_speedup(results)
    compiles = [result.compile_s for result in results if result.speedup and result.compile_s]
    counts = Counter(result.status for result in results)
    return (
        f"{mean:.2f}×" if mean else "-",
        formats.seconds(statistics.median(compiles)) if compiles else "-",
        str(wins[backend]),
        *(str(counts[status]) for status in _COUNTED_STATUSES),
        backend,
    )

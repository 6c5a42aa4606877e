"""The curve of total time against the number of templates, as text."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from abtest.commands.select.results import Selected, Solution, Template, TemplateLog, totals_by_size
from abtest.report import formats
from abtest.report.sections import Line

_BAR_WIDTH = 16
_NO_TOTAL = {
    "infeasible": "too few to run every shape",
    "unknown": "none found in time that run every shape",
}


def selection_lines(result: Selected) -> Iterator[Line]:
    log, solutions = result.log, _without_flat_end(result.solutions)
    used = dict.fromkeys(template for solution in solutions for template in solution.chosen)
    labels = {template: str(number) for number, template in enumerate(used, 1)}
    shapes, templates = len(log.shapes), len(log.templates)
    yield Line(
        f"{formats.counted(shapes, 'shape')}, {formats.counted(templates, 'template')}; "
        f"always allowed: {log.library}",
        "bold",
    )
    yield from _curve(result, solutions, labels)
    if (last := solutions[-1].n) < result.solutions[-1].n:
        yield Line(f"The same from N = {last} to {result.solutions[-1].n}.", "dim")
    for template, label in labels.items():
        yield Line(f"template {label}: {_described(log.templates[template])}")
    if result.verbose:
        for solution in solutions:
            yield from _choices(log, solution, labels)
    yield from (Line(note, "yellow") for note in log.notes)
    yield from _conclusion(result)


def _without_flat_end(solutions: Sequence[Solution]) -> Sequence[Solution]:
    changes = [
        place
        for place, (before, now) in enumerate(itertools.pairwise(solutions), 1)
        if (before.total_time, before.status) != (now.total_time, now.status)
    ]
    return solutions[: max(changes, default=0) + 1]


def _described(template: Template) -> str:
    options = " ".join(f"{name}={value}" for name, value in template.options.items())
    return f"{options} ({template.workload})" if template.workload else options


def _gap(gap: float) -> str:
    """Rounded up, so that it stays a bound."""
    return f"{math.ceil(gap * 1e4) / 1e4:.2%}"


def _curve(
    result: Selected, solutions: Sequence[Solution], labels: Mapping[int, str]
) -> Iterator[Line]:
    top = max(solution.total_time or 0 for solution in solutions)
    heading = f"total ({result.log.unit})"
    yield Line(f"N {heading:>12} {'change':>7} {'gap':>7} {'':{_BAR_WIDTH}} templates", "dim", 2)
    for solution in solutions:
        indent = max(3 - len(str(solution.n)), 0)
        if solution.total_time is None:
            yield Line(f"{solution.n}   {_NO_TOTAL[solution.status]}", "yellow", indent)
            continue
        share = solution.total_time / top if top else 1.0
        change = formats.percent(share - 1) if share < 1 else ""
        gap = _gap(solution.gap) if solution.gap else "0"
        bar = "#" * round(share * _BAR_WIDTH)
        names = " ".join(label for template, label in labels.items() if template in solution.chosen)
        row = (
            f"{solution.n} {solution.total_time:>12.6g} {change:>7} {gap:>7} "
            f"{bar:{_BAR_WIDTH}} {names or '-'}"
        )
        if solution.n == result.knee:
            yield Line(f"{row} (knee)", "bold", indent)
        else:
            yield Line(row, "", indent)


def _choices(log: TemplateLog, solution: Solution, labels: Mapping[int, str]) -> Iterator[Line]:
    if solution.total_time is None:
        return
    yield Line(f"N = {solution.n}", "bold")
    for shape in log.shapes:
        choice = shape.choice(solution.chosen)
        name = log.library if choice is None else f"template {labels[choice]}"
        text = f"{shape.name} ×{shape.count:.10g}: {name}, {shape.time_with(choice):.4g} {log.unit}"
        if choice is not None and math.isfinite(shape.library_time):
            text += f" ({log.library}: {shape.library_time:.4g})"
        yield Line(text, "", 2)


def _conclusion(result: Selected) -> Iterator[Line]:
    totals = totals_by_size(result.solutions)
    if not totals:
        yield Line("No N in this range runs every shape: raise --max-templates.", "bold yellow")
    elif result.knee is not None:
        top, bottom = max(totals.values()), min(totals.values())
        if top > bottom:
            share = (top - totals[result.knee]) / (top - bottom)
            gain = f"{share:.0%} of the gain from N = {min(totals)} to {max(totals)}"
            yield Line(f"The knee is at N = {result.knee}, with {gain}.", "bold")
        else:
            yield Line(f"No gain was found past N = {result.knee}.", "bold")
    unproven = [
        solution.n for solution in result.solutions if solution.status in ("unproven", "unknown")
    ]
    if unproven:
        cause = "Interrupted" if result.interrupted else "The --time-limit was too short"
        yield Line(
            f"{cause}: N = {', '.join(map(str, unproven))} not proven optimal. "
            "The gap is the most that other templates could save.",
            "bold yellow",
        )
    elif totals:
        yield Line("Every total is proven optimal.", "bold green")

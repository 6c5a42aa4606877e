"""The parts of a report that stand above the timings, as lines to wrap."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abtest.records import NEW, REF
from abtest.report import formats
from abtest.results import CaseResult, ModelTotal, Result

_SHOWN = 8


class Line(NamedTuple):
    text: str
    style: str = ""
    indent: int = 0


def _title(result: CaseResult) -> str:
    case = result.case
    device = f" on {case.device}" * (case.device != "cpu")
    return f"{case.workload}{device} {formats.parameters(case)}".strip()


def _some(cases: Sequence[CaseResult], full: bool) -> Sequence[CaseResult]:
    """One of each workload before a second of any."""
    seen: Counter[str] = Counter()
    turns = []
    for case in cases:
        seen[case.case.workload] += 1
        turns.append(seen[case.case.workload])
    ordered = [case for _, _, case in sorted(zip(turns, range(len(cases)), cases, strict=True))]
    return ordered if full else ordered[:_SHOWN]


def differing_outputs(result: Result, full: bool) -> Iterator[Line]:
    differing = [c for c in result.cases if c.outputs == "differ" or c.outputs_in_doubt]
    differing.sort(key=lambda case: -(case.largest_error or float("inf")))
    if differing:
        sure = any(case.outputs == "differ" for case in differing)
        count = formats.counted(len(differing), "case")
        yield Line(f"Outputs {'differ' if sure else 'may differ'} in {count}", "bold red")
    for case in (shown := _some(differing, full)):
        yield Line(_title(case) + " (allowed)" * case.allowed, "red", 2)
        yield Line(case.outputs_detail or "", "", 5)
    if more := len(differing) - len(shown):
        yield Line(f"and {more} more, in the full table", "dim", 2)


def output_counts(result: Result) -> Iterator[Line]:
    timed = [case for case in result.cases if case.reading]
    if not any(case.case.check for case in timed):
        return
    counts = Counter(case.outputs for case in timed)
    parts = [f"{counts[s]} {s}" for s in ("differ", "match", "unchecked") if counts[s]]
    errors = [c.largest_error for c in timed if c.outputs == "match" and c.largest_error]
    largest = f" The largest error within tolerance is {max(errors):.2g}." if errors else ""
    yield Line(f"Outputs: {', '.join(parts)}.{largest}")
    reasons = Counter(
        (case.outputs_detail or "").partition(". ")[0]
        for case in timed
        if case.outputs == "unchecked" and not case.outputs_in_doubt
    )
    for reason, count in reasons.most_common(_SHOWN):
        yield Line(f"{count} unchecked: {reason}", "dim", 2)


def memory_growth(result: Result, full: bool) -> Iterator[Line]:
    grown = [case for case in result.cases if case.memory_grew]
    if grown:
        yield Line(f"Peak memory grew in {formats.counted(len(grown), 'case')}", "bold yellow")
    for case in _some(grown, full):
        peaks = case.peak_bytes or case.peak_device_bytes
        sizes = f"{formats.size(peaks[REF])} → {formats.size(peaks[NEW])}"
        yield Line(f"{sizes}: {_title(case)}", "", 2)


def hunts(result: Result) -> Iterator[Line]:
    cases = {case.case.id: case for case in result.cases}
    for hunted in (each for each in result.hunted if each.best_by_generation):
        case, generations = cases[hunted.case_id], len(hunted.best_by_generation)
        afresh = formats.percent(case.reading.change.delta) if case.reading else case.verdict
        yield Line(
            f"{case.case.workload}: the worst of {formats.counted(hunted.searched, 'case')} in "
            f"{formats.counted(generations, 'generation')}. The search saw up to "
            f"{formats.percent(hunted.best_by_generation[-1])}; measured afresh, {afresh}."
        )


def model_total(model: ModelTotal, full: bool, ops: bool = True) -> Iterator[Line]:
    where = f"{model.device}{f', {model.threads} threads' * (model.threads != 1)}"
    covered = model.timed_calls / model.calls
    share = f"{min(covered, 0.999) if covered < 1 else 1:.1%}"
    calls = f"{model.timed_calls:,} of its {formats.counted(model.calls, 'call')} ({share})"
    if not model.change:
        yield Line(f"{model.name} ({where}): none of its calls was timed.", "bold")
        return
    times = (formats.seconds(model.ref_s * factor) for factor in (1, 1 + model.change.delta))
    change = f"{formats.percent(model.change.delta)} ({formats.interval(model.change)})"
    yield Line(f"{model.name} ({where}): total op time {change}, {' → '.join(times)}", "bold")
    rest = " The others may be among its largest." * (covered < 1 and ops)
    yield Line(f"That covers {calls}.{rest}", "", 2)
    if not ops:
        return
    # By share of the time; but an op that moves the total is shown however small it was.
    moves = [op for op in model.ops[_SHOWN:] if abs(op.share * op.change.delta) > 0.005]
    shown = model.ops if full else [*model.ops[:_SHOWN], *moves]
    rows = [("share", "Δ", "of total", "calls", "op")] + [
        (
            f"{op.share:.1%}",
            formats.percent(op.change.delta),
            formats.percent(op.share * op.change.delta),
            f"{op.calls:,}",
            op.op,
        )
        for op in shown
    ]
    for number, (*cells, op) in enumerate(rows):
        numbers = "".join(cell.rjust(9, "\xa0") for cell in cells)
        yield Line(f"{numbers}\xa0\xa0{op}", "" if number else "bold")
    if more := len(model.ops) - len(shown):
        yield Line(f"and {formats.counted(more, 'more op')}, in the full table", "dim", 2)

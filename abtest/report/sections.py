"""The parts of a report that stand above the timings, as lines to wrap."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abtest.model.metrics import TIME
from abtest.model.records import NEW, REF
from abtest.model.results import CaseResult, ModelTotal, OpShare, Reading, Result
from abtest.report import formats
from abtest.report.rows import STYLES, delta_of

OP_COLUMNS = ("share", "Δ", "of total", "calls", "op")


class Line(NamedTuple):
    text: str
    style: str = ""
    indent: int = 0


def warnings(result: Result) -> Iterator[Line]:
    for shortfall in result.shortfalls:
        yield Line(f"Incomplete: {shortfall}", "bold yellow")
    for warning in result.warnings:
        yield Line(f"Warning: {warning}", "yellow")


def looking_slower(result: Result, most: int | None) -> Iterator[Line]:
    cases = sorted(result.looking_slower, key=delta_of, reverse=True)
    if cases:
        count = formats.counted(len(cases), "case")
        yield Line(f"Looks slower, not settled: {count}", "bold yellow")
    for case in (shown := _some(cases, most)):
        assert case.reading
        yield Line(f"{formats.title(case.case)}: {timing(case.reading)}", "yellow", 2)
        if case.reason:
            yield Line(case.reason, "", 5)
    if more := len(cases) - len(shown):
        yield Line(f"and {more} more, in the full table", "dim", 2)


def timing(reading: Reading) -> str:
    times = f"{formats.seconds(reading.ref_s)} → {formats.seconds(reading.new_s)}"
    return f"{formats.change(reading.change)}, {times}"


def side_name(result: Result, side: str) -> str:
    return str(result.environments.get(side, {}).get("name", ""))


def side_versions(result: Result, side: str) -> str:
    about = result.environments.get(side, {})
    imports = about.get("imports", {}).items()
    facts = [f"{name} {seen['version']}" for name, seen in imports if seen["version"]]
    if "python" in about:
        facts.append(f"Python {about['python']}")
    return ", ".join(facts)


def side_title(result: Result, side: str) -> str:
    versions = side_versions(result, side)
    title = f"{side}: {side_name(result, side)}"
    return f"{title} ({versions})" if versions else title


def device_title(result: Result, device: str, cases: int) -> str:
    title = f"{device}: {formats.counted(cases, 'case')}"
    if untimed := sum(c.has_only_metrics for c in result.cases if c.case.device == device):
        title += f" ({untimed:,} with metrics and no time)"
    if not (change := result.geomeans.get(device)):
        return title
    two_clocks = any("device" in case.clocks for case in result.cases if case.case.device == device)
    clock = " by the wall clock" if two_clocks else ""
    return f"{title}, geometric mean {formats.change(change)}{clock}"


def verdict_counts(cases: Sequence[CaseResult]) -> Counter[str]:
    return Counter(case.verdict for case in cases if not case.has_only_metrics)


def machine_title(result: Result) -> str:
    machine = result.machine
    parts = [machine.get("cpu"), *dict.fromkeys(machine.get("gpus", ())), machine.get("system")]
    return ", ".join(filter(None, parts))


def untimed(cases: Sequence[CaseResult], each_alone: bool = False) -> list[list[CaseResult]]:
    """Cases with no times, new-side failures first. Those with one reason share a group."""
    groups: dict[tuple[str, ...], list[CaseResult]] = {}
    without = (case for case in cases if not (case.reading or case.has_only_metrics))
    for case in sorted(without, key=lambda c: (c.verdict != "failed", c.failed_sides)):
        alike = (case.verdict, case.case.workload, case.reason or "")
        key = (*alike, case.case.id) if each_alone else alike
        groups.setdefault(key, []).append(case)
    return list(groups.values())


def untimed_title(group: Sequence[CaseResult]) -> str:
    first, *others = group
    title = f"{first.verdict}: {formats.name(first.case)} {formats.parameters(first.case)}".strip()
    if others:
        title += f", and {len(others)} more"
    return marked_if_allowed(title, first)


def marked_if_allowed(text: str, case: CaseResult) -> str:
    return f"{text} (allowed)" if case.allowed else text


def untimed_lines(result: Result) -> Iterator[Line]:
    for device, cases in result.by_device.items():
        for group in untimed(cases):
            where = "" if device == "cpu" else f" [{device}]"
            yield Line(untimed_title(group) + where, STYLES[group[0].verdict])
            yield Line(group[0].reason or "", "", 2)


def legend(result: Result) -> str:
    text = "Δ\xa0=\xa0new/ref\xa0−\xa01; times are for one call; "
    text += f"the threshold is {result.rules.threshold:g}%."
    if any("steps" in case.case.params for case in result.cases):
        text += " steps: the slice taken along each dimension."
        text += " layout: the dimensions in memory, outermost first."
    return text


def _some(cases: Sequence[CaseResult], most: int | None) -> Sequence[CaseResult]:
    """One of each workload before a second of any."""
    seen: Counter[str] = Counter()
    turns = []
    for case in cases:
        seen[case.case.workload] += 1
        turns.append(seen[case.case.workload])
    ordered = [case for _, _, case in sorted(zip(turns, range(len(cases)), cases, strict=True))]
    return ordered[:most]


def differing_outputs(result: Result, most: int | None) -> Iterator[Line]:
    differing = [c for c in result.cases if c.outputs == "differ" or c.outputs_in_doubt]
    differing.sort(key=lambda case: -(case.largest_error or float("inf")))
    if differing:
        sure = any(case.outputs == "differ" for case in differing)
        count = formats.counted(len(differing), "case")
        yield Line(f"Outputs {'differ' if sure else 'may differ'} in {count}", "bold red")
    for case in (shown := _some(differing, most)):
        yield Line(marked_if_allowed(formats.title(case.case), case), "red", 2)
        yield Line(case.outputs_detail or "", "", 5)
    if more := len(differing) - len(shown):
        yield Line(f"and {more} more, in the full table", "dim", 2)


def output_counts(result: Result, most: int | None = 8) -> Iterator[Line]:
    timed = [case for case in result.cases if case.reading]
    if not any(case.case.check for case in timed):
        return
    counts = Counter(case.outputs for case in timed)
    parts = [f"{counts[s]} {s}" for s in ("differ", "match", "unchecked") if counts[s]]
    errors = [c.largest_error for c in timed if c.outputs == "match" and c.largest_error]
    largest = f" The largest error within tolerance is {max(errors):.2g}." if errors else ""
    yield Line(f"Outputs: {', '.join(parts)}.{largest}")
    reasons = Counter(
        formats.first_sentence(case.outputs_detail or "")
        for case in timed
        if case.outputs == "unchecked" and not case.outputs_in_doubt
    )
    for reason, count in reasons.most_common(most):
        yield Line(f"{count} unchecked: {reason}", "dim", 2)


def calls_in_a_row(result: Result) -> Iterator[Line]:
    """What `unchanged` cannot rule out."""
    counts = [c.calls_in_a_row for c in result.cases if c.verdict == "unchanged"]
    if not (counts := list(filter(None, counts))):  # A whole process has none.
        return
    fewest, most = min(counts), max(counts)
    span = f"{fewest:,} to " if fewest < most else ""
    yield Line(
        f"Unchanged over {span}{formats.counted(most, 'call')} in a row. A cost that comes more "
        "rarely or later needs a longer --stretch.",
        "dim",
    )


def memory_growth(result: Result, most: int | None) -> Iterator[Line]:
    grown = [case for case in result.cases if case.memory_grew]
    if grown:
        count = formats.counted(len(grown), "case")
        yield Line(f"Peak memory grew in {count} (a hint, not a verdict)", "bold yellow")
    for case in _some(grown, most):
        peaks = case.peak_bytes or case.peak_device_bytes
        sizes = f"{formats.size(peaks[REF])} → {formats.size(peaks[NEW])}"
        yield Line(f"{sizes}: {formats.title(case.case)}", "", 2)


def hunts(result: Result) -> Iterator[Line]:
    cases = {case.case.id: case for case in result.cases}
    for hunted in result.hunted:
        if not hunted.best_by_generation:
            continue
        case, generations = cases[hunted.case_id], len(hunted.best_by_generation)
        what, seen = "", f"up to {formats.percent(hunted.best_by_generation[-1])}"
        afresh = formats.percent(case.reading.change.delta) if case.reading else case.verdict
        if hunted.metric != TIME:
            if not (reading := case.metrics.get(hunted.metric)):
                continue
            what, afresh = f" {hunted.metric}", formats.metric_change(reading) or reading.verdict
            seen = " → ".join(formats.quantity(v, reading.metric.unit) for v in hunted.best_values)
        yield Line(
            f"{formats.name(case.case)}: the worst{what} of "
            f"{formats.counted(hunted.searched, 'case')} "
            f"in {formats.counted(generations, 'generation')}. The search saw {seen}; "
            f"measured afresh, {afresh}."
        )


def op_cells(op: OpShare) -> tuple[str, ...]:
    of_op, of_total = formats.percent(op.change.delta), formats.percent(op.share * op.change.delta)
    return f"{op.share:.1%}", of_op, of_total, f"{op.calls:,}", op.op


def ops_by_effect(model: ModelTotal) -> list[OpShare]:
    """Those that move the total the most come first."""
    return sorted(model.ops, key=lambda op: -abs(op.share * op.change.delta))


def model_total(model: ModelTotal, most_ops: int | None) -> Iterator[Line]:
    ops = most_ops != 0
    where = model.device if model.threads == 1 else f"{model.device}, {model.threads} threads"
    covered = model.timed_calls / model.calls
    share = f"{min(covered, 0.999) if covered < 1 else 1:.1%}"
    calls = f"{model.timed_calls:,} of its {formats.counted(model.calls, 'call')} ({share})"
    if not model.change:
        yield Line(f"{model.name} ({where}): none of its calls was timed.", "bold")
        return
    times = (formats.seconds(model.ref_s * factor) for factor in (1, 1 + model.change.delta))
    change = formats.change(model.change)
    yield Line(f"{model.name} ({where}): total op time {change}, {' → '.join(times)}", "bold")
    rest = " The others may be among its largest." if covered < 1 and ops else ""
    yield Line(f"That covers {calls}.{rest}", "", 2)
    if not ops:
        return
    shown = ops_by_effect(model)[:most_ops]
    rows = [OP_COLUMNS, *map(op_cells, shown)]
    for number, (*cells, op) in enumerate(rows):
        numbers = "".join(cell.rjust(9, "\xa0") for cell in cells)
        yield Line(f"{numbers}\xa0\xa0{op}", "" if number else "bold")
    if more := len(model.ops) - len(shown):
        yield Line(f"and {formats.counted(more, 'more op')}, in the full table", "dim", 2)

"""Numbers and cases as short text."""

import math
import re
from typing import Any

from abtest.model.case import Case
from abtest.model.metrics import MetricReading
from abtest.model.records import SIDES
from abtest.model.results import Change

TENSOR_COLUMNS = ("dtype", "numel", "shape", "steps", "layout")
_LONGEST_STATEMENT = 60
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """On one line, unable to steer a terminal, and legal in XML."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def first_sentence(text: str) -> str:
    return text.partition(". ")[0]


def percent(delta: float) -> str:
    if delta >= 9:
        return f"×{delta + 1:.3g}" if delta < 998 else f"×{delta + 1:.0f}"
    return f"{delta:+.0%}" if abs(delta) >= 0.9995 and delta > 0 else f"{delta:+.1%}"


def magnitude(delta: float) -> str:
    """How much slower or faster, without the direction: 26%, or from a doubling on, 2.9×."""
    if -0.5 < delta < 1:
        return f"{100 * abs(delta):.{0 if abs(delta) >= 0.0995 else 1}f}%"
    factor = 1 + delta if delta > 0 else 1 / max(1e-9, 1 + delta)
    return f"{factor:,.{0 if factor > 9.95 else 1}f}×"


def slower_or_faster(delta: float) -> str:
    return f"{magnitude(delta)} {'slower' if delta > 0 else 'faster'}"


def magnitudes(least: float, most: float) -> str:
    """A range of changes in one direction."""
    low, high = magnitude(least), magnitude(most)
    if low == high:
        return low
    return f"{low[:-1]}–{high}" if low[-1] == high[-1] else f"{low} to {high}"


def interval(change: Change) -> str:
    return f"{percent(change.ci[0])}..{percent(change.ci[1])}"


def change(change: Change) -> str:
    return f"{percent(change.delta)} ({interval(change)})"


def p_value(p: float) -> str:
    if p >= 0.001:
        return f"{p:.2f}" if p >= 0.01 else f"{p:.3f}"
    return f"{max(p, 1e-99):.0e}".replace("e-0", "e-")


def seconds(value: float, sign: str = "") -> str:
    if abs(value) < 5e-12:
        return "0s"
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if abs(value) >= 0.9995 * size or unit == "ns":
            scaled = value / size
            decimals = 0 if abs(scaled) >= 99.95 else 1 if abs(scaled) >= 9.995 else 2
            return f"{scaled:{sign}.{decimals}f}{unit}"
    raise AssertionError


def size(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB"


def quantity(value: float, unit: str, sign: str = "") -> str:
    """A metric's value."""
    if unit in ("s", "seconds"):
        return seconds(value, sign)
    if unit.partition("/")[0] != "bytes":
        unit_shown = "" if unit == "instructions" else printable(unit)
        return f"{_digits(value, sign, 4)} {unit_shown}".strip()
    prefixes = [("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)]
    prefix, scale = next((pair for pair in prefixes if abs(value) >= pair[1]), ("", 1))
    return f"{_digits(value / scale, sign, 3)} {prefix}B{printable(unit.removeprefix('bytes'))}"


def _digits(value: float, sign: str, count: int) -> str:
    """That many, or all of a whole number that is longer."""
    is_long = 10**count - 0.5 <= abs(value) < 1e15
    return f"{value:{sign},.0f}" if is_long else f"{value:{sign}.{count}g}"


def metric_cells(reading: MetricReading) -> dict[str, str]:
    """Δ is a difference where ref is too near zero for a ratio. Empty if nothing was read."""
    ref, new, ends, unit = reading.ref, reading.new, reading.ci, reading.metric.unit
    if ref is None or new is None or not ends:
        return {}

    def shown(change: float) -> str:
        if reading.delta is None:
            return quantity(change, unit, "+")
        is_fine = reading.metric.threshold < 1 and abs(change) < 0.1
        return f"{change:+.2%}" if is_fine else percent(change)

    low, high = map(shown, ends)
    number, _, low_unit = low.partition(" ")
    if low_unit and high.endswith(f" {low_unit}"):
        low = number
    return {
        "Δ": shown(new - ref if reading.delta is None else reading.delta),
        "95% interval": f"{low}..{high}",
        "ref": quantity(ref, unit),
        "new": quantity(new, unit),
    }


def metric_change(reading: MetricReading) -> str:
    if not (cells := metric_cells(reading)):
        return ""
    return f"{cells['Δ']} ({cells['95% interval']}), {cells['ref']} → {cells['new']}"


def metric_sentence(reading: MetricReading) -> str:
    verdict = "looks worse" if reading.looks_worse else reading.verdict
    details = "; ".join(filter(None, [metric_change(reading), reading.reason]))
    return f"{reading.metric.name} {verdict}: {details}"


def span(seconds: float) -> str:
    """A run's length, roughly."""
    return f"{max(1, seconds):.0f} s" if seconds < 600 else f"{seconds / 60:.0f} min"


def budget(seconds: float) -> int:
    """To advise as `--budget`."""
    return 10 * math.ceil(seconds / 10)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _value(value: Any) -> str:
    text = f"({','.join(map(_value, value))})" if isinstance(value, list) else str(value)
    return printable(clipped(text, 100))


def tensor_columns(case: Case) -> dict[str, str]:
    """Blank where the case has no such parameter, and "-" where it is the plain one."""
    cells = {name: _value(case.params[name]) for name in TENSOR_COLUMNS if name in case.params}
    shape, steps, layout = (case.params.get(name) for name in ("shape", "steps", "layout"))
    if isinstance(shape, list) and shape:
        cells["shape"] = "×".join(map(_value, shape))
    if type(case.params.get("numel")) is int:
        cells["numel"] = f"{case.params['numel']:,}"
    if isinstance(steps, list) and all(step == 1 for step in steps):
        cells["steps"] = "-"
    if isinstance(layout, list) and layout == list(range(len(layout))):
        cells["layout"] = "-"
    return cells


def arguments(case: Case) -> str:
    words = [
        f"{printable(name)}={_value(value)}"
        for name, value in case.params.items()
        if name not in TENSOR_COLUMNS
    ]
    if case.threads != 1:
        words.append(f"threads={case.threads}")
    return " ".join(words)


def parameters(case: Case, in_full: bool = False) -> str:
    """Every parameter in one run of text."""
    cells = tensor_columns(case)
    if not in_full and case.params.get("shape") == [case.params.get("numel")]:
        del cells["shape"]  # It would say the same again.
    words = [
        cell if name in ("dtype", "shape") else f"{name}={cell}"
        for name, cell in cells.items()
        if cell != "-"
    ]
    return " ".join([*words, arguments(case)]).strip()


def name(case: Case) -> str:
    """Its workload's. One that came from `--stmt` has none of its own, and goes by its code."""
    if case.workload != "stmt":
        return case.workload
    statements = dict.fromkeys(case.on(side).source for side in SIDES)
    lines = ("; ".join(statement.strip().split("\n")) for statement in statements)
    return " → ".join(clipped(line, _LONGEST_STATEMENT // len(statements)) for line in lines)


def title(case: Case) -> str:
    return f"{name(case)}{_on_device(case)} {parameters(case)}".strip()


def _on_device(case: Case) -> str:
    return "" if case.device == "cpu" else f" on {case.device}"


def lasting_name(case: Case) -> str:
    """Unique, and the same in every run, for programs that follow a case by its name."""
    # Bencher's limit is 1,024, which this keeps even if it counts bytes.
    whole = f"{case.workload}{_on_device(case)} {parameters(case, in_full=True)}".strip()
    return f"{clipped(printable(whole), 240)} [{case.id}]"


def fact(value: str | None) -> str:
    """One side of a difference between the environments."""
    if value is None:
        return "none"
    is_commit = len(value) == 40 and value.isalnum()
    return value[:10] if is_commit else value

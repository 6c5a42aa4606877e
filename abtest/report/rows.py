"""The table of cases: one line each where there is room, else two."""

import textwrap
from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from abtest.model.metrics import TIME, MetricReading
from abtest.model.results import CaseResult, Reading
from abtest.report import formats

MARKS = {"regressed": "▲", "improved": "▼", "unchanged": "=", "inconclusive": "?"}
STYLES = {
    "regressed": "bold red",
    "improved": "green",
    "unchanged": "",
    "inconclusive": "yellow",
    "failed": "bold red",
    "skipped": "dim",
}
ID_SHOWN = 8
NUMBERS = ("Δ", "95% interval", "p", "abs Δ", "ref", "new")
OPTIONAL = {"tflops": "TFLOP/s", "gbps": "GB/s", "memory": "peak MiB"}
_RIGHT_ALIGNED = (*NUMBERS, *OPTIONAL.values(), "numel")


def case_table(
    cases: Sequence[CaseResult], width: int, notes: Mapping[str, int], optional: Sequence[str] = ()
) -> list[Text]:
    """`notes` numbers the footnotes that rows refer to."""
    extra = [OPTIONAL[name] for name in optional]
    rows = [_cells(case, notes) | optional_cells(case) for case in cases]
    columns = ["", *NUMBERS, *extra, "op", *formats.TENSOR_COLUMNS, "arguments", "notes", "id"]
    widths = _widths(rows, columns)
    wide = sum(widths.values()) + 2 * (len(widths) - 1) <= width
    if not wide:
        widths = {column: widths[column] for column in ("", *NUMBERS)} | {"op": 0}
    lines = [Text(_line({column: column for column in widths}, widths), "bold")]
    for case, row in zip(cases, rows, strict=True):
        line = Text(_line(row, widths))
        line.stylize(STYLES[case.verdict], 0, 3 + widths["Δ"])
        below = []
        if not wide:
            about = [formats.parameters(case.case), row["notes"], f"id={row['id']}"]
            if line.cell_len > width:
                line.truncate(len(_line(row | {"op": ""}, widths)))
                about.insert(0, row["op"])
            below.append(" ".join(filter(None, about)))
            below.append("; ".join(f"{row[name]} {name}" for name in extra if row[name]))
        lines.append(line)
        for detail in [*below, gpu_note(case)]:
            wrapped = textwrap.wrap(
                detail.strip(), width, initial_indent="     ", subsequent_indent="     "
            )
            lines += [Text(part, "dim") for part in wrapped]
    return lines


def aligned(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """A heading and a line for each row. Columns that are blank throughout are left out."""
    widths = _widths(rows, list(rows[0]))
    return [_line(row, widths) for row in [{column: column for column in widths}, *rows]]


def _widths(rows: Sequence[Mapping[str, str]], columns: Sequence[str]) -> dict[str, int]:
    return {
        column: max(cell_len(column), *(cell_len(row.get(column, "")) for row in rows))
        for column in columns
        if any(row.get(column) for row in rows)
    }


def delta_of(result: CaseResult) -> float:
    return result.reading.change.delta if result.reading else 0.0


def most_telling(cases: Sequence[CaseResult], most: int | None) -> list[CaseResult]:
    """Of those with times. No other is kept while a regression is left out."""

    def urgency(case: CaseResult) -> tuple[bool, bool, bool, float]:
        is_faster = case.verdict == "improved"
        return case.verdict == "regressed", case.looks_slower, is_faster, abs(delta_of(case))

    return sorted((case for case in cases if case.reading), key=urgency, reverse=True)[:most]


def number_cells(reading: Reading) -> dict[str, str]:
    return {
        "Δ": formats.percent(reading.change.delta),
        "95% interval": formats.interval(reading.change),
        "p": formats.p_value(reading.change.p_value),
        "abs Δ": formats.seconds(reading.new_s - reading.ref_s, "+"),
        "ref": formats.seconds(reading.ref_s),
        "new": formats.seconds(reading.new_s),
    }


def _cells(result: CaseResult, notes: Mapping[str, int]) -> dict[str, str]:
    assert result.reading
    marks = "".join(f"[{notes[note]}]" for note in footnotes(result))
    return {
        "": MARKS[result.verdict],
        **number_cells(result.reading),
        "op": formats.printable(formats.name(result.case)),
        **formats.tensor_columns(result.case),
        "arguments": formats.arguments(result.case),
        "notes": marks,
        "id": result.case.id[:ID_SHOWN],
    }


def optional_cells(result: CaseResult) -> dict[str, str]:
    """Each is ref→new."""
    peaks = result.peak_bytes or result.peak_device_bytes
    return {
        OPTIONAL["tflops"]: "→".join(f"{rate:.3g}" for rate in result.tflops.values()),
        OPTIONAL["gbps"]: "→".join(f"{float(f'{rate:.3g}'):g}" for rate in result.gbps.values()),
        OPTIONAL["memory"]: "→".join(f"{size / 2**20:.1f}" for size in peaks.values()),
    }


def footnotes(result: CaseResult) -> list[str]:
    """The row is about time, so it points to any metric that got worse."""
    worse = (name for name in result.regressed_in if name != TIME)
    return [*_time_notes(result), *(f"it regressed in {name}" for name in worse)]


def metric_notes(result: CaseResult, reading: MetricReading) -> list[str]:
    notes: list[str] = []
    if reading.looks_worse:
        notes.append("it looks worse")
    if reading.reason:
        notes.append(reading.reason)
    if reading.metric.better == "higher":
        notes.append("higher is better")
    if reading.calls and reading.verdict == "regressed":
        notes.append(f"memory still grew after {formats.counted(reading.calls, 'call')}")
    if result.allowed and (reading.verdict == "regressed" or reading.looks_worse):
        notes.append("allowed by --allow")
    return notes


def _time_notes(result: CaseResult) -> list[str]:
    notes: list[str] = [*result.caveats]
    if result.outputs == "differ":
        notes.append("its outputs differ")
    if result.memory_grew:
        notes.append("its peak memory grew")
    if result.looks_slower:
        notes.append("it looks slower")
    if result.verdict == "inconclusive" and result.reason:
        notes.append(result.reason)
    if result.allowed and (result.verdict == "regressed" or result.looks_slower):
        notes.append("allowed by --allow")
    return notes


def remarks(result: CaseResult) -> list[str]:
    """All there is to say of a case beside its numbers, for reports with no footnotes."""
    notable = (reading for reading in result.metrics.values() if reading.is_notable)
    said = [*map(formats.metric_sentence, notable), result.reason, *_time_notes(result)]
    if result.outputs == "differ" or result.outputs_in_doubt:
        said.append(result.outputs_detail)
    said.append(gpu_note(result))
    return list(dict.fromkeys(remark for remark in said if remark))


def gpu_note(result: CaseResult) -> str:
    """For a GPU case: what changed, which clock its row is by, the other clock, and peak memory."""
    if "device" not in result.clocks:
        return ""
    other = "device" if result.clock == "wall" else "wall"
    reading = result.clocks[other]
    times = f"{formats.seconds(reading.ref_s)}→{formats.seconds(reading.new_s)}"
    peaks = "→".join(dict.fromkeys(map(formats.size, result.peak_device_bytes.values())))
    cause = ""
    if result.cause:
        what = "launch overhead" if result.cause == "launch" else result.cause
        cause = f"{what} {'slower' if result.verdict == 'regressed' else 'faster'}; "
    by_other = f"{other} clock {formats.percent(reading.change.delta)} ({times})"
    return f"timed by the {result.clock} clock; {cause}{by_other}; peak {peaks}"


def _line(row: Mapping[str, str], widths: Mapping[str, int]) -> str:
    cells = []
    for column, width in widths.items():
        cell = row.get(column, "")
        padding = " " * (width - cell_len(cell))
        cells.append(padding + cell if column in _RIGHT_ALIGNED else cell + padding)
    return "  ".join(cells).rstrip()

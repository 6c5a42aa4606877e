"""The cases as data for the page's script, which draws only the rows in view."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from abtest.model.findings import Finding
from abtest.model.metrics import TIME
from abtest.model.records import SIDES
from abtest.model.results import CaseResult, Reading, Result
from abtest.report import formats, rows
from abtest.report.reproducer import script_parts


class _Texts(dict[str, int]):
    """Each text once, by number. Most of a workload's scripts and remarks are the same."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]


def case_data(
    result: Result, verdict_order: Sequence[str], findings: Sequence[Finding] = ()
) -> dict[str, Any]:
    texts = _Texts()
    cases = [_case(case, result, texts) for case in result.cases]
    return {
        "fields": list(cases[0]) if cases else [],
        "cases": [list(case.values()) for case in cases],
        "texts": list(texts),
        "verdicts": verdict_order,
        "marks": rows.MARKS,
        "paired": result.paired,
        "again": result.folder and f"abtest --from {shlex.quote(str(result.folder))} --case ",
        "findings": [finding.case_ids for finding in findings],
    }


def _case(result: CaseResult, run: Result, texts: _Texts) -> dict[str, Any]:
    case, reading = result.case, result.reading
    optional = rows.optional_cells(result) if run.columns else {}
    return {
        "id": case.id,
        "verdict": result.verdict,
        "workload": formats.printable(formats.name(case)),
        "device": case.device,
        "parameters": formats.parameters(case),
        "cells": list(rows.number_cells(reading).values()) if reading else [],
        "numbers": _numbers(reading) if reading else [],
        "optional": [optional[rows.OPTIONAL[name]] for name in run.columns],
        "remarks": [texts[formats.printable(remark)] for remark in rows.remarks(result)],
        "facts": [texts[formats.printable(fact)] for fact in _facts(result)],
        "samples": {
            clock: [_rounded(seen.samples.get(side, ())) for side in SIDES]
            for clock, seen in result.clocks.items()
        },
        "clock": result.clock,
        "script": [texts[part] for part in _script(result, run.import_paths)],
    }


def _rounded(values: Sequence[float]) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _numbers(reading: Reading) -> list[float]:
    """What each of `number_cells` sorts by, then the interval's upper end."""
    change, times = reading.change, (reading.ref_s, reading.new_s)
    gain = reading.new_s - reading.ref_s
    return _rounded([change.delta, change.ci[0], change.p_value, gain, *times, change.ci[1]])


def _facts(result: CaseResult) -> Iterator[str]:
    if not result.reading:
        return
    yield formats.counted(result.replicates, "replicate")
    if result.calls:
        yield formats.counted(result.calls, "timed call")
    if result.calls_in_a_row:
        yield f"up to {result.calls_in_a_row:,} in a row"
    if first := result.first_call_s:
        yield f"first call {' → '.join(map(formats.seconds, first.values()))}"
    if result.outputs == "unchecked" and result.outputs_detail:
        yield f"outputs unchecked: {result.outputs_detail}"
    else:
        yield f"outputs {result.outputs}"
    yield from (f"{cell} {name}" for name, cell in rows.optional_cells(result).items() if cell)


def _script(result: CaseResult, paths: Sequence[Path]) -> list[str]:
    """It shows what regressed, and time if nothing did."""
    case = result.case
    try:
        return script_parts(case, paths, next(iter(result.regressed_in), TIME))
    except (SyntaxError, ValueError):
        # A pickle's statement may be C++.
        return [part for part in (case.setup, case.stmt) if part]

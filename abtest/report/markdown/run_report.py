"""A run as a pull request's comment, or a job's summary."""

from collections.abc import Iterable, Iterator, Sequence

from abtest.model.records import SIDES
from abtest.model.results import VERDICTS, CaseResult, Result
from abtest.report import formats, rows, sections
from abtest.report.finding_lines import finding_lines, pattern_lines
from abtest.report.markdown.fitting import COMMENT_LIMIT, Section, fitted
from abtest.report.markdown.syntax import bullets, code, escape, table_head, table_row
from abtest.report.metrics import metric_counts, metric_rows
from abtest.report.sections import Line
from abtest.report.trust import trust_lines

MARKER = "<!-- abtest -->"
"""The first line, by which a workflow finds its own comment again."""
_SIGNS = {0: "🟢", 1: "🔴"}
_NUMBERS = ("Δ", "95% interval", "ref", "new")
_VISIBLE_AT_THE_TOP, _VISIBLE_ITEMS = 10, 4
_VISIBLE_FINDINGS, _VISIBLE_IN_DETAIL = 4, 1


def as_markdown(result: Result, limit: int = COMMENT_LIMIT, subject: str = "abtest") -> str:
    exit_code, sentence = result.conclusion
    title = heading(exit_code, f"{subject}: {escape(sentence)}", result.colour == "yellow")
    top = f"{MARKER}\n{title}"
    legend = f"<sub>{escape(sections.legend(result))}</sub>"
    return fitted(top, list(_sections(result)), legend, limit)


def heading(exit_code: int, text: str, with_reservations: bool = False) -> str:
    sign = "🟡" if with_reservations else _SIGNS.get(exit_code, "🟡")
    return f"## {sign} {text}"


def _listed(title: str, lines: Iterable[Line], visible: int | None = _VISIBLE_ITEMS) -> Section:
    return Section(title, list(bullets(lines)), folded=visible == 0, visible=visible)


def _under_own_title(lines: Iterable[Line]) -> Section:
    title, *rest = [*lines] or [Line("")]
    return _listed(escape(title.text), rest)


def _sections(result: Result) -> Iterator[Section]:
    """What is not folded away fits a screen."""
    top = [*pattern_lines(result), *sections.warnings(result), *_overview(result)]
    yield _listed("", top, _VISIBLE_AT_THE_TOP)
    yield _under_own_title(sections.differing_outputs(result, None))
    slower = result.looking_slower
    title = f"? {len(slower):,} looking slower, not settled"
    yield _case_table(title, slower, result.columns, urgent=True)
    yield from _models(result)
    leading = finding_lines(result, _VISIBLE_FINDINGS, _VISIBLE_IN_DETAIL, says_the_rest=False)
    yield _listed("Findings", leading, None)
    yield _listed("This machine", trust_lines(result), None)
    yield _listed("Cases with no times", sections.untimed_lines(result))
    yield _listed("The hunt", sections.hunts(result))
    yield _under_own_title(sections.memory_growth(result, None))
    yield from _metric_tables(result)
    rest = [case for case in result.cases if case.allowed or not case.looks_slower]
    for verdict in ("regressed", "improved", "inconclusive", "unchanged"):
        cases = [case for case in rest if case.verdict == verdict and case.reading]
        title = f"{rows.MARKS[verdict]} {len(cases):,} {verdict}"
        yield _case_table(title, cases, result.columns, urgent=verdict == "regressed")
    if len(result.all_findings) > 1:
        yield _listed(f"All {len(result.all_findings):,} findings", finding_lines(result), 0)
    yield _listed("Outputs", sections.output_counts(result), 0)
    yield _listed("About this run", _about(result), 0)
    differences = [
        table_row(code(formats.fact(text)) for text in (change.what, change.ref, change.new))
        for change in result.differences
    ]
    yield Section("How the environments differ", differences, table_head(("", *SIDES)), True)


def _overview(result: Result) -> Iterator[Line]:
    for device, cases in result.by_device.items():
        counts = sections.verdict_counts(cases)
        listed = ", ".join(f"{counts[v]:,} {v}" for v in VERDICTS if counts[v])
        title = sections.device_title(result, device, len(cases))
        yield Line(f"{title}: {listed}" if listed else title)
    yield from (Line(sections.side_title(result, side)) for side in SIDES)
    yield from (Line(f"{key}: {value}") for key, value in result.labels.items())


def _about(result: Result) -> Iterator[Line]:
    yield from metric_counts(result)
    yield from sections.calls_in_a_row(result)
    if machine := sections.machine_title(result):
        yield Line(f"machine: {machine}")


def _metric_tables(result: Result) -> Iterator[Section]:
    columns = ("", "metric", *_NUMBERS, "case", "id", "notes")
    worse: list[str] = []
    others: list[str] = []
    for row in metric_rows(result):
        cells = row.cells | {name: code(row.cells[name]) for name in ("metric", "case", "id")}
        cells["notes"] = "; ".join(row.notes)
        is_worse = row.reading.verdict in ("regressed", "failed") or row.reading.looks_worse
        (worse if is_worse else others).append(table_row(cells[column] for column in columns))
    head = table_head(columns, _NUMBERS)
    # The findings speak of them, and the room is for the cases that fail the run.
    gives_way = result.summary["regressed"] > 0 and not any(
        row.case.counts(row.reading.metric.name) for row in metric_rows(result)
    )
    yield Section("Metrics that got worse", worse, head, gives_way, _VISIBLE_ITEMS)
    yield Section("Other metrics", others, head, folded=True)


def _models(result: Result) -> Iterator[Section]:
    totals = (line for m in result.models for line in sections.model_total(m, 0))
    yield _listed("Models", totals)
    ops = [
        table_row([*sections.op_cells(op), f"{model.name} ({model.device})"])
        for model in result.models
        for op in sections.ops_by_effect(model)
    ]
    head = table_head((*sections.OP_COLUMNS, "model"), sections.OP_COLUMNS[:-1])
    yield Section("Each op's share", ops, head, folded=True)


def _case_table(
    title: str, cases: Sequence[CaseResult], optional: Sequence[str], urgent: bool
) -> Section:
    numbers = (*_NUMBERS, *(rows.OPTIONAL[name] for name in optional))
    cells = []
    for case in sorted(cases, key=lambda case: -abs(rows.delta_of(case))):
        assert case.reading
        row = rows.number_cells(case.reading) | rows.optional_cells(case)
        row |= {"case": code(formats.title(case.case)), "id": code(case.case.id[: rows.ID_SHOWN])}
        cells.append(row | {"notes": "; ".join(rows.remarks(case))})
    columns = [*numbers, "case", "id"]
    if any(row["notes"] for row in cells):
        columns.append("notes")
    return Section(
        title,
        [table_row(row[column] for column in columns) for row in cells],
        table_head(columns, numbers),
        folded=not urgent,
        visible=_VISIBLE_ITEMS,
    )

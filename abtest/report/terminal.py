"""The report as lines of text. Users' text is never read as markup."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from abtest.model.records import SIDES
from abtest.model.results import VERDICTS, CaseResult, Result
from abtest.report import formats, sections
from abtest.report.findings import finding_lines
from abtest.report.metrics import changed_metrics, metric_counts, metric_rows
from abtest.report.rows import MARKS, STYLES, aligned, case_table, delta_of, footnotes
from abtest.report.trust import trust_lines

_SHOWN = {"regressed": 20, "improved": 10, "inconclusive": 6, "unchanged": 2}
_ALL_ROWS_UP_TO = 16
_SHOWN_DIFFERENCES = 8
_SHOWN_PROBLEMS = 10
_SHOWN_METRICS = 24


class TextReport:
    def __init__(
        self, result: Result, width: int, full: bool = False, table_note: str = ""
    ) -> None:
        """`table_note` says where the full table is."""
        self._table_note = table_note
        self._result, self._width, self._full = result, max(width, 40), full
        self._notes: dict[str, int] = {}

    def summary(self) -> list[Text]:
        result, lines = self._result, self._lines(sections.warnings(self._result))
        lines += self._lines(sections.differing_outputs(result, False))
        lines += self._lines(sections.looking_slower(result, False))
        lines += self._lines(finding_lines(result, False, details=False))
        lines += self._lines(sections.memory_growth(result, False))
        lines += self._lines(changed_metrics(result, _SHOWN_PROBLEMS))
        for model in result.models:
            lines += self._lines(sections.model_total(model, False, ops=False))
        for device, cases in result.by_device.items():
            lines += self._counts(device, cases)
        return [*lines, *self._lines(trust_lines(result)), *self._conclusion()]

    def whole(self) -> list[Text]:
        result, full = self._result, self._full
        parts = [
            self._lines(sections.warnings(result)),
            self._lines(sections.differing_outputs(result, full)),
            self._lines(sections.looking_slower(result, full)),
            self._lines(finding_lines(result, full)),
            list(self._environments()),
            self._lines(sections.hunts(result)),
            self._lines(sections.memory_growth(result, full)),
            *(self._lines(sections.model_total(model, full)) for model in result.models),
        ]
        for device, cases in result.by_device.items():
            parts += [
                self._counts(device, cases),
                self._table(cases),
                list(self._problems(cases)),
            ]
        parts += [
            self._metric_table(),
            self._lines(metric_counts(result))
            + self._lines([*sections.output_counts(result), *sections.calls_in_a_row(result)]),
            self._legend(),
            self._lines(trust_lines(result)),
        ]
        ending = list(self._conclusion())
        if self._table_note:
            # Not wrapped, so that the path can be copied.
            ending.insert(0, Text(formats.printable(self._table_note)))
        return [line for part in [*parts, ending] if part for line in (*part, Text())][:-1]

    def _lines(self, lines: Iterable[sections.Line]) -> list[Text]:
        return wrapped(lines, self._width)

    def _wrapped(
        self, text: str, style: str = "", indent: str = "", hang: str = "  "
    ) -> list[Text]:
        return _wrapped(text, self._width, style, indent, hang)

    def _environments(self) -> Iterator[Text]:
        result = self._result
        for side in SIDES:
            yield from self._wrapped(sections.side_title(result, side), "bold")
        differences = result.differences if self._full else result.differences[:_SHOWN_DIFFERENCES]
        for difference in differences:
            ref, new = (formats.fact(value) for value in (difference.ref, difference.new))
            yield from self._wrapped(f"{difference.what}: {ref} → {new}", indent="  ")
        if more := len(result.differences) - len(differences):
            yield Text(
                f"  and {formats.counted(more, 'more difference')}, in the full table", "dim"
            )

    def _counts(self, device: str, cases: Sequence[CaseResult]) -> list[Text]:
        counts = sections.verdict_counts(cases)
        title = sections.device_title(self._result, device, len(cases))
        if not counts:
            return self._wrapped(title, "bold")
        lines = [*self._wrapped(title, "bold"), Text(" ")]
        for verdict in VERDICTS:
            if counts[verdict] or verdict != "skipped":
                part = f" {counts[verdict]} {verdict} ({counts[verdict] / counts.total():.0%})"
                if lines[-1].cell_len + len(part) + 1 > self._width:
                    lines.append(Text(" "))
                lines[-1].append(part, STYLES[verdict] if counts[verdict] else "dim")
                lines[-1].append(",")
        lines[-1].right_crop()
        return lines

    def _table(self, cases: Sequence[CaseResult]) -> list[Text]:
        measured = sorted((case for case in cases if case.reading), key=delta_of, reverse=True)
        if not measured:
            return []
        shown = measured if self._full or len(measured) <= _ALL_ROWS_UP_TO else _extremes(measured)
        for case in shown:
            for note in footnotes(case):
                self._notes.setdefault(note, len(self._notes) + 1)
        lines = case_table(shown, self._width, self._notes, self._result.columns)
        hidden = Counter(case.verdict for case in measured) - Counter(
            case.verdict for case in shown
        )
        if hidden:
            lines += self._not_shown(hidden)
        ids = {case.case.id for case in shown}
        unseen = Counter(note for c in measured if c.case.id not in ids for note in c.caveats)
        for note, count in unseen.most_common(_SHOWN_PROBLEMS):
            lines += self._wrapped(f"In {count} of those, {note}.", "dim")
        return lines

    def _metric_table(self) -> list[Text]:
        rows = metric_rows(self._result)
        if not (shown := rows if self._full else rows[:_SHOWN_METRICS]):
            return []
        cells = []
        for row in shown:
            numbers = [self._notes.setdefault(note, len(self._notes) + 1) for note in row.notes]
            cells.append(row.cells | {"notes": "".join(f"[{number}]" for number in numbers)})
        below = [""] * len(cells)
        if max(map(cell_len, aligned(cells))) > self._width:
            below = [f"{row.pop('case')} {row.pop('notes')} id={row.pop('id')}" for row in cells]
        heading, *texts = aligned(cells)
        lines = [Text(heading, "bold")]
        for row, text, detail in zip(shown, texts, below, strict=True):
            lines.append(Text(text, STYLES[row.reading.verdict]))
            lines += self._wrapped(" ".join(detail.split()), "dim", indent="     ", hang="")
        if hidden := Counter(row.reading.verdict for row in rows[len(shown) :]):
            lines += self._not_shown(hidden)
        return lines

    def _not_shown(self, hidden: Counter[Any]) -> list[Text]:
        parts = ", ".join(f"{count} {verdict}" for verdict, count in hidden.items())
        return self._wrapped(f"Not shown: {parts}.", "dim")

    def _problems(self, cases: Sequence[CaseResult]) -> Iterator[Text]:
        groups = sections.untimed(cases, each_alone=self._full)
        shown = groups[: None if self._full else _SHOWN_PROBLEMS]
        for group in shown:
            yield from self._wrapped(sections.untimed_title(group), STYLES[group[0].verdict])
            yield from self._wrapped(group[0].reason or "", indent="     ", hang="")
        if more := sum(map(len, groups[len(shown) :])):
            yield Text(f"Not shown: {formats.counted(more, 'more case')} with no times.", "dim")

    def _legend(self) -> list[Text]:
        result = self._result
        if not any(case.reading or case.metrics for case in result.cases):
            return []
        lines = [
            line
            for note, number in self._notes.items()
            for line in self._wrapped(f"[{number}] {note}", hang="    ")
        ]
        marks = "  ".join(f"{mark}\xa0{verdict}" for verdict, mark in MARKS.items())
        return lines + self._wrapped(f"{marks}. {sections.legend(result)}", "dim", hang="")

    def _conclusion(self) -> Iterator[Text]:
        yield from self._wrapped(self._result.conclusion[1], f"bold {self._result.colour}")


def wrapped(lines: Iterable[sections.Line], width: int) -> list[Text]:
    return [
        part for line in lines for part in _wrapped(line.text, width, line.style, " " * line.indent)
    ]


def _wrapped(text: str, width: int, style: str, indent: str, hang: str = "  ") -> list[Text]:
    lines = textwrap.wrap(
        formats.printable(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent + hang,
        break_on_hyphens=False,
    )
    return [Text(line.replace("\xa0", " "), style) for line in lines]


def _extremes(ordered: Sequence[CaseResult]) -> list[CaseResult]:
    """The largest of each verdict, and the two ends whatever their verdict."""
    kept = {case.case.id for case in (*ordered[:2], *ordered[-2:])}
    for verdict, limit in _SHOWN.items():
        largest = [case for case in ordered if case.verdict == verdict]
        largest.sort(key=lambda case: -abs(delta_of(case)))
        kept.update(case.case.id for case in largest[:limit])
    looking_slower = [case.case.id for case in ordered if case.looks_slower]
    kept.update(looking_slower[: _SHOWN["regressed"]])
    return [case for case in ordered if case.case.id in kept]


def full_text(result: Result) -> str:
    return "".join(f"{line.plain}\n" for line in TextReport(result, 200, full=True).whole())

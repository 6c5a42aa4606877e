"""The report as lines of text. Users' text is never read as markup."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from abtest.model.records import SIDES
from abtest.model.results import VERDICTS, CaseResult, Result
from abtest.report import formats, sections
from abtest.report.finding_lines import finding_lines, pattern_lines
from abtest.report.metrics import changed_metrics, metric_counts, metric_rows
from abtest.report.next_step import next_step
from abtest.report.rows import MARKS, STYLES, aligned, case_table, delta_of, footnotes, most_telling
from abtest.report.trust import trust_lines

_SCREEN_LINES = 44
_SHOWN_PROBLEMS = 10


@dataclass(frozen=True)
class _Room:
    """How many of each thing are shown. None is all."""

    findings: int | None = None
    in_detail: int = 0
    rows: int | None = None
    listed: int | None = None
    """Differences between the sides, cases that look slower, failures and their like."""


# The first that fits a screen is taken.
_ROOMS = (
    _Room(8, 4, 16, 8),
    _Room(5, 2, 8, 4),
    _Room(4, 1, 4, 2),
    _Room(4, 1, 0, 2),
    _Room(2, 1, 0, 1),
)


class TextReport:
    def __init__(
        self, result: Result, width: int, full: bool = False, table_note: str = ""
    ) -> None:
        """`table_note` says where the full table is."""
        self._table_note = table_note
        self._result, self._width, self._full = result, max(width, 40), full
        self._notes: dict[str, int] = {}
        self._room = _Room()

    def summary(self) -> list[Text]:
        result, most = self._result, _ROOMS[0].listed
        lines = self._lines(sections.warnings(result))
        lines += self._lines(sections.differing_outputs(result, most))
        lines += self._lines(pattern_lines(result))
        lines += self._lines(sections.looking_slower(result, most))
        lines += self._lines(finding_lines(result, _ROOMS[0].findings))
        lines += self._lines(sections.memory_growth(result, most))
        lines += self._lines(changed_metrics(result, _SHOWN_PROBLEMS))
        for model in result.models:
            lines += self._lines(sections.model_total(model, 0))
        for device, cases in result.by_device.items():
            lines += self._counts(device, cases)
        return [*lines, *self._lines(trust_lines(result)), *self._conclusion()]

    def whole(self) -> list[Text]:
        for room in [_Room()] if self._full else _ROOMS:
            self._room, self._notes = room, {}
            if len(lines := self._in_its_room()) <= _SCREEN_LINES:
                break
        return lines

    def _in_its_room(self) -> list[Text]:
        result, room = self._result, self._room
        parts = [
            self._lines(sections.differing_outputs(result, room.listed)),
            self._lines(pattern_lines(result)),
            self._lines(sections.warnings(result)),
            *(self._lines(sections.model_total(model, room.listed)) for model in result.models),
            self._lines(sections.looking_slower(result, room.listed)),
            self._lines(finding_lines(result, room.findings, room.in_detail)),
            list(self._environments()),
            self._lines(sections.hunts(result)),
            self._lines(sections.memory_growth(result, room.listed)),
        ]
        for device, cases in result.by_device.items():
            parts += [[*self._counts(device, cases), *self._table(cases), *self._problems(cases)]]
        checks = [*sections.output_counts(result, room.listed), *sections.calls_in_a_row(result)]
        parts += [
            self._metric_table(),
            self._lines([*metric_counts(result), *checks]) + self._legend(),
            self._lines(trust_lines(result)),
            [*self._what_next(), *self._conclusion()],
        ]
        return [line for part in parts if part for line in (*part, Text())][:-1]

    def _what_next(self) -> Iterator[Text]:
        """Not wrapped, so that the paths can be copied."""
        if self._table_note:
            yield Text(formats.printable(self._table_note))
        if not self._full and (step := next_step(self._result)):
            yield Text.assemble(f"{step[0]}: ", (formats.printable(step[1]), "bold"))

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
        differences = result.differences[: self._room.listed]
        for difference in differences:
            ref, new = (formats.fact(value) for value in (difference.ref, difference.new))
            text = f"{difference.what}: {ref} → {new}"
            if ref.startswith("/") and len(text) > self._width and not self._full:
                text = f"{difference.what} differ"
            yield from self._wrapped(text, indent="  ")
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
            if counts[verdict] or verdict == "regressed":
                part = f" {counts[verdict]} {verdict} ({counts[verdict] / counts.total():.0%})"
                if lines[-1].cell_len + len(part) + 1 > self._width:
                    lines.append(Text(" "))
                lines[-1].append(part, STYLES[verdict] if counts[verdict] else "dim")
                lines[-1].append(",")
        lines[-1].right_crop()
        return lines

    def _table(self, cases: Sequence[CaseResult]) -> list[Text]:
        measured = sorted((case for case in cases if case.reading), key=delta_of, reverse=True)
        kept = {case.case.id for case in most_telling(self._result.cases, self._room.rows)}
        if not (shown := [case for case in measured if case.case.id in kept]):
            return []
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
        for note, count in unseen.most_common(self._room.listed):
            lines += self._wrapped(f"In {count} of those, {note}.", "dim")
        return lines

    def _metric_table(self) -> list[Text]:
        rows = metric_rows(self._result)
        if not (shown := rows[: self._room.rows]):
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
        shown = groups[: self._room.listed]
        for group in shown:
            yield from self._wrapped(sections.untimed_title(group), STYLES[group[0].verdict])
            yield from self._wrapped(group[0].reason or "", indent="     ", hang="")
        if more := sum(map(len, groups[len(shown) :])):
            yield Text(f"Not shown: {formats.counted(more, 'more case')} with no times.", "dim")

    def _legend(self) -> list[Text]:
        result = self._result
        if self._room.rows == 0 or not any(case.reading or case.metrics for case in result.cases):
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


def full_text(result: Result) -> str:
    return "".join(f"{line.plain}\n" for line in TextReport(result, 200, full=True).whole())

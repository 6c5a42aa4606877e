"""Anyone's text as Markdown that shows it, and does nothing else."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from abtest.report import formats
from abtest.report.sections import Line

_LONGEST_TEXT = 600
# GitHub finds mentions, references, links, emoji and formulas after it has read the backslashes,
# so only a code span stops them.
_LIVE_ON_GITHUB = re.compile(r"[@#$]|:\S|www\.|gh-\d", re.IGNORECASE)
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>&~]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=|][-=| ]|[-+=|]$))")


class Markdown(str):
    """Text that is Markdown already, and is not escaped again."""


def _one_line(text: str) -> str:
    return formats.clipped(formats.printable(text), _LONGEST_TEXT).strip()


def code(text: str) -> Markdown:
    if not (text := _one_line(text)):
        return Markdown()
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if "`" in text else ""
    return Markdown(f"{fence}{space}{text}{space}{fence}")


def escape(text: str) -> Markdown:
    """On one line, and cut short if it is very long."""
    if isinstance(text, Markdown):
        return text
    words = (
        code(word) if _LIVE_ON_GITHUB.search(word) else _INLINE_MARKUP.sub(r"\\\g<0>", word)
        for word in _one_line(text).split(" ")
    )
    return Markdown(_BLOCK_MARKER.sub(r"\1\\", " ".join(words)))


def table_row(cells: Iterable[str]) -> str:
    # A pipe ends a cell even inside a code span.
    return "| " + " | ".join(escape(cell).replace("|", r"\|") for cell in cells) + " |"


def table_head(columns: Sequence[str], right: Collection[str] = ()) -> str:
    rules = ("--:" if column in right else "---" for column in columns)
    return f"{table_row(columns)}\n|{'|'.join(rules)}|"


def table(
    columns: Sequence[str], rows: Iterable[Iterable[str]], right: Collection[str] = ()
) -> Markdown:
    """Cells are escaped, unless they are `Markdown`. `right` names the right-aligned columns."""
    return Markdown("\n".join([table_head(columns, right), *map(table_row, rows)]))


def bullets(lines: Iterable[Line]) -> Iterator[str]:
    """A list's items. Indented lines nest, and stay in one item with the line above them."""
    item: list[str] = []
    outermost = None
    around: list[int] = []
    for line in (line for line in lines if line.text.strip()):
        outermost = line.indent if outermost is None else min(outermost, line.indent)
        if item and line.indent == outermost:
            yield "\n".join(item)
            item = []
        around = [indent for indent in around if indent < line.indent]
        item.append(f"{'  ' * len(around)}- {escape(line.text)}")
        around.append(line.indent)
    if item:
        yield "\n".join(item)

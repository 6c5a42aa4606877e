"""Small tables as lines of text."""

from collections.abc import Iterator, Sequence

from abtest.report.sections import Line


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], indent: int = 0) -> Iterator[Line]:
    """Numbers to the right, and a last column of text that may be long. Nothing if it is empty."""
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for number, (*cells, last) in enumerate([heads, *rows] if rows else ()):
        padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=False))
        yield Line(
            "  ".join([*padded, ""]).replace(" ", "\xa0") + last, "" if number else "bold", indent
        )

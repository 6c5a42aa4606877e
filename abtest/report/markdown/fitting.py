"""Fit a document into a limit, and say what was left out."""

from collections.abc import Sequence
from dataclasses import dataclass

COMMENT_LIMIT = 65_536
_SHARE_FOR_FIRST_ITEMS = 0.5


@dataclass(frozen=True)
class Section:
    """All of it is Markdown. Items are list items or table rows, the most telling first."""

    title: str
    items: Sequence[str]
    head: str = ""
    """A table's header."""
    folded: bool = False

    def text(self, shown: int) -> str:
        parts = []
        if shown:
            parts.append("\n".join(filter(None, [self.head, *self.items[:shown]])))
        if left_out := len(self.items) - shown:
            parts.append(
                f"*Left out for length: {left_out:,} of {len(self.items):,}. "
                "`--json` and `--html` have them all.*"
            )
        if self.folded:
            parts = [f"<details><summary>{self.title}</summary>", *parts, "</details>"]
        elif self.title:
            parts = [f"### {self.title}", *parts]
        return "\n\n".join(parts)


def _size(text: str) -> int:
    """In bytes, which no way of counting characters exceeds."""
    return len(text.encode())


def fitted(top: str, sections: Sequence[Section], bottom: str, limit: int = COMMENT_LIMIT) -> str:
    """Every section gets a share of the room, and the earlier ones get what is left."""
    sections = [section for section in sections if section.items]
    shown = [0] * len(sections)

    def document() -> str:
        texts = (section.text(count) for section, count in zip(sections, shown, strict=True))
        return "\n\n".join(filter(None, [top, *texts, bottom])) + "\n"

    room = limit - _size(document()) - sum(_size(section.head) + 2 for section in sections)
    for most in (_SHARE_FOR_FIRST_ITEMS * room / max(1, len(sections)), room):
        for number, section in enumerate(sections):
            taken = 0
            for item in section.items[shown[number] :]:
                if taken + _size(item) + 1 > min(most, room):
                    break
                taken += _size(item) + 1
                shown[number] += 1
            room -= taken
    return document()

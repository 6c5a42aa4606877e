"""Fit a document into a limit, and say what was left out."""

from collections.abc import Sequence
from dataclasses import dataclass

COMMENT_LIMIT = 65_536
_SHARE_FOR_FIRST_ITEMS = 0.5
_ROOM_FOR_A_FOLD = 64


@dataclass(frozen=True)
class Section:
    """All of it is Markdown. Items are list items or table rows, the most telling first."""

    title: str
    items: Sequence[str]
    head: str = ""
    """A table's header."""
    folded: bool = False
    visible: int | None = None
    """If it is not folded as a whole, the items after so many are."""

    def text(self, shown: int) -> str:
        items = self.items[:shown]
        first = items if self.folded else items[: self.visible]
        parts = [self._listing(first)] if first else []
        if rest := items[len(first) :]:
            parts += _folded(f"{len(rest):,} more", [self._listing(rest)])
        if left_out := len(self.items) - shown:
            parts.append(
                f"*Left out for length: {left_out:,} of {len(self.items):,}. "
                "`--json` and `--html` have them all.*"
            )
        if self.folded:
            parts = _folded(self.title, parts)
        elif self.title:
            parts = [f"### {self.title}", *parts]
        return "\n\n".join(parts)

    def _listing(self, items: Sequence[str]) -> str:
        return "\n".join(filter(None, [self.head, *items]))


def _folded(title: str, parts: Sequence[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *parts, "</details>"]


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

    # A table that is folded halfway has its header twice.
    frames = sum(2 * _size(section.head) + _ROOM_FOR_A_FOLD for section in sections)
    room = limit - _size(document()) - frames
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

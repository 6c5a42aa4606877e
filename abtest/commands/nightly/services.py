"""The chat services: how each takes a message, and how much of one. See docs/nightly.md."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from abtest.commands.nightly.state import Alert
from abtest.system.serial import to_data

Payload = dict[str, Any]


@dataclass(frozen=True)
class Service:
    most_characters: int
    escape: Callable[[str], str]
    """So that no text mentions anyone, or makes a link."""
    payload: Callable[[str, Sequence[Alert]], Payload]

    def fits(self, text: str) -> bool:
        """Some services count a character outside Unicode's first plane as two."""
        return len(self.escape(text).encode("utf-16-le", "replace")) // 2 <= self.most_characters


def _for_slack(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\*_~`|<\[]|^[#>-]", r"\\\g<0>", text, flags=re.MULTILINE)


def _with_alerts(text: str, alerts: Sequence[Alert]) -> Payload:
    return {"text": text, "mrkdwn": False, "alerts": to_data(list(alerts))}


def _as_card(text: str, alerts: Sequence[Alert]) -> Payload:
    """A text run is shown as it is, where a text block would be read as Markdown."""
    lines = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
        for line in text.split("\n")
        if line
    ]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": lines}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


_DISCORD = Service(
    2000, _for_markdown, lambda text, _: {"content": text, "allowed_mentions": {"parse": []}}
)
_SLACK = Service(4000, _for_slack, _with_alerts)
# It refuses keys that it does not know, and has no escape for the `<` that begins a mention.
_GOOGLE_CHAT = Service(
    4000, lambda text: text.replace("<", "<\u200b"), lambda text, _: {"text": text}
)
# Its limit is 28 kB, with the card around each line.
_TEAMS = Service(2000, str, _as_card)
# Most take Slack's form. Mattermost and Discord would still heed an `@`.
_ANY_OTHER = Service(2000, lambda text: _for_slack(text).replace("@", "@\u200b"), _with_alerts)

_BY_PATH = {
    r"/api/(v\d+/)?webhooks/[^/]+/[^/]+/?": _DISCORD,
    r"/services/T\w+/B\w+/\w+": _SLACK,
    r"/v1/spaces/[^/]+/messages": _GOOGLE_CHAT,
    r"/webhookb2/.*|.*/workflows/[^/]+/triggers/manual/paths/invoke": _TEAMS,
}


def service_at(url: str) -> Service:
    """By its path, which stays the same behind a proxy."""
    path = urlsplit(url).path
    return next((s for form, s in _BY_PATH.items() if re.fullmatch(form, path)), _ANY_OTHER)

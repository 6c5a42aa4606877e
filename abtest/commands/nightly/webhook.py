"""Post alerts, in as many messages as the service needs, at the pace that it asks for."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from abtest.commands.nightly.services import service_at
from abtest.commands.nightly.state import Alert
from abtest.report import formats
from abtest.system.privacy import shown_labels

_RETRIES, _BACKOFF_S, _TIMEOUT_S = 3, 0.5, 15
_BETWEEN_POSTS_S = 1.0  # Slack and Google Chat take one message a second.
_LONGEST_WAIT_S = 60.0  # If a service asks for more, the next run goes on.
_LONGEST_HEADING, _MOST_LINES = 200, 40
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600))
_ABOUT_THE_MESSAGE = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class _Failed(Exception):
    """Its text does not give the address away."""


class _Refused(_Failed):
    """For what the message holds."""


def post(
    url: str,
    alerts: Sequence[Alert],
    labels: Mapping[str, str],
    delivered: Callable[[int], None] = lambda count: None,
) -> str | None:
    """`delivered` hears of each further so many, in order. Returns why the rest failed."""
    with requests.Session() as session:
        poster = _Poster(session, url, labels)
        try:
            for batch in poster.batches(alerts):
                for count in poster.deliver(batch):
                    delivered(count)
        except _Failed as why:
            return str(why)
    return None


class _Poster:
    def __init__(self, session: requests.Session, url: str, labels: Mapping[str, str]) -> None:
        self._session, self._url, self._service = session, url, service_at(url)
        facts = ", ".join(f"{key}={value}" for key, value in shown_labels(labels).items())
        facts = formats.clipped(facts, _LONGEST_HEADING)
        self._heading = f"abtest nightly ({facts})" if facts else "abtest nightly"
        self._wait_s = 0.0

    def batches(self, alerts: Sequence[Alert]) -> Iterator[list[Alert]]:
        batch: list[Alert] = []
        for alert in map(self._shortened, alerts):
            if batch and not self._fits([*batch, alert]):
                yield batch
                batch = []
            batch.append(alert)
        if batch:
            yield batch

    def deliver(self, batch: Sequence[Alert]) -> Iterator[int]:
        """One alert that the service will not take must not hold up the others for ever."""
        try:
            self._send(batch)
        except _Refused:
            if len(batch) > 1:
                for alert in batch:
                    yield from self.deliver([alert])
                return
            self._send([_stand_in(batch[0])])
        yield len(batch)

    def _text(self, batch: Sequence[Alert]) -> str:
        return "\n".join([self._heading, *(alert.text for alert in batch)])

    def _fits(self, batch: Sequence[Alert]) -> bool:
        text = self._text(batch)
        return self._service.fits(text) and text.count("\n") <= _MOST_LINES

    def _shortened(self, alert: Alert) -> Alert:
        """More is kept of its end, where a build's log has the error."""
        short, kept = alert, min(len(alert.text), self._service.most_characters)
        while not self._fits([short]) and (kept := kept * 9 // 10):
            start, end = alert.text[: kept // 3], alert.text[-max(1, 2 * kept // 3) :]
            short = replace(alert, text=f"{start}\n…\n{end}")
        return short

    def _send(self, batch: Sequence[Alert]) -> None:
        payload = self._service.payload(self._service.escape(self._text(batch)), batch)
        why = ""
        for attempt in range(1 + _RETRIES):
            if self._wait_s > _LONGEST_WAIT_S:
                raise _Failed(f"it asks for a wait of {self._wait_s:.0f} s")
            time.sleep(self._wait_s)
            self._wait_s = _BACKOFF_S * 2**attempt
            try:
                # A redirected POST arrives as an empty GET, which would pass for delivered.
                answer = self._session.post(
                    self._url, json=payload, timeout=_TIMEOUT_S, allow_redirects=False
                )
            except (requests.RequestException, ValueError) as error:
                why = type(error).__name__
                continue
            why, asked_s = f"HTTP {answer.status_code}", _asked_wait_s(answer)
            if answer.status_code in _WORTH_RETRYING:
                self._wait_s = max(self._wait_s, asked_s)
                continue
            self._wait_s = max(_BETWEEN_POSTS_S, asked_s)
            if answer.status_code < HTTPStatus.MULTIPLE_CHOICES:
                return
            raise _Refused(why) if answer.status_code in _ABOUT_THE_MESSAGE else _Failed(why)
        raise _Failed(why)


def _stand_in(alert: Alert) -> Alert:
    about = f" about regression {alert.regression}" if alert.regression else ""
    text = f"This service refused an alert ({alert.kind}){about}. The output of the job has it."
    return replace(alert, text=text)


def _asked_wait_s(answer: requests.Response) -> float:
    """Discord gives fractions of a second, and says beforehand when its allowance is used up."""
    headers, waits_s = answer.headers, [0.0]
    with contextlib.suppress(KeyError, InvalidHeader):
        waits_s.append(Retry().parse_retry_after(headers["Retry-After"]))
    with contextlib.suppress(KeyError, ValueError, TypeError):
        waits_s.append(float(headers.get("Retry-After") or answer.json()["retry_after"]))
    with contextlib.suppress(KeyError, ValueError):
        if headers["X-RateLimit-Remaining"] == "0":
            waits_s.append(float(headers["X-RateLimit-Reset-After"]))
    return max(waits_s)

"""Post alerts as Slack's incoming webhooks take them."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from abtest.commands.nightly.report import chat_text
from abtest.commands.nightly.state import Alert
from abtest.system.serial import to_data

_RETRIES, _BACKOFF_S, _TIMEOUT_S = 3, 0.5, 15
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600))


def post(url: str, alerts: Sequence[Alert], labels: Mapping[str, str]) -> str | None:
    """Returns why it failed, in words that do not give the address away."""
    retry = Retry(
        _RETRIES,
        backoff_factor=_BACKOFF_S,
        status_forcelist=_WORTH_RETRYING,
        allowed_methods=None,
        raise_on_status=False,
        respect_retry_after_header=False,  # It could hold the job for hours.
    )
    message = {"text": chat_text(alerts, labels), "mrkdwn": False, "alerts": to_data(alerts)}
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            # A redirected POST arrives as an empty GET, which would pass for delivered.
            answer = session.post(url, json=message, timeout=_TIMEOUT_S, allow_redirects=False)
        except (requests.RequestException, ValueError) as error:
            return type(error).__name__
    return None if answer.status_code < 300 else f"HTTP {answer.status_code}"

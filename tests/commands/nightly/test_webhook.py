"""Posting to a mock that holds each service's limits."""

import json

import pytest

from abtest.commands.nightly.state import Alert
from abtest.commands.nightly.webhook import post

MANY = [
    Alert("regression", f"Regression {n}: a_b <@here> 😀 " + "x" * 300, n) for n in range(1, 41)
]
LOG = Alert("broken", "It does not build.\n" + "a line of the log\n" * 900 + "error: no header")


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr("abtest.commands.nightly.webhook.time.sleep", asked.append)
    return asked


def length(text):
    return len(text.encode("utf-16-le")) // 2


@pytest.mark.parametrize(
    ("path", "accepts"),
    [
        (
            "/api/webhooks/1/abc",
            lambda b: length(b["content"]) <= 2000 and b["allowed_mentions"] == {"parse": []},
        ),
        (
            "/api/webhooks/1/abc/slack",
            lambda b: length(b["text"]) <= 2000 and "@here" not in b["text"],
        ),
        ("/services/T1/B1/abc", lambda b: length(b["text"]) <= 4000 and "<" not in b["text"]),
        (
            "/v1/spaces/A/messages?key=k",
            lambda b: list(b) == ["text"] and len(b["text"].encode()) < 32_000,
        ),
        (
            "/workflows/1/triggers/manual/paths/invoke",
            lambda b: b["attachments"] and len(json.dumps(b)) < 28_000,
        ),
    ],
    ids=["Discord", "another", "Slack", "Google Chat", "Teams"],
)
def test_every_alert_arrives_in_messages_that_the_service_takes(webhook, waits, path, accepts):
    webhook.refuses, counts = lambda body: not accepts(body), []
    url = webhook.url.partition("/services")[0] + path
    assert post(url, [*MANY, LOG], {}, counts.append) is None
    said = json.dumps(webhook.posts)
    assert all(f"Regression {alert.regression}:" in said for alert in MANY) and "no header" in said
    assert (sum(counts), webhook.tries) == (41, len(webhook.posts))
    assert waits == [0, *[1] * (webhook.tries - 1)]


def test_a_post_is_retried_a_few_times_and_mentions_nobody(webhook):
    alerts = [Alert("regression", "<!channel> & <http://x|y>")]
    webhook.statuses = [503]
    assert post(webhook.url, alerts, {"job": "a", "API_KEY": "b"}) is None
    assert webhook.posts[0]["text"].splitlines() == [
        "abtest nightly (job=a, API_KEY=(hidden))",
        "&lt;!channel&gt; &amp; &lt;http://x|y&gt;",
    ]
    webhook.statuses, webhook.tries = [500] * 9, 0
    assert (post(webhook.url, alerts, {}), webhook.tries) == ("HTTP 500", 4)
    webhook.statuses = [302]
    assert post(webhook.url, alerts, {}) == "HTTP 302"


def test_the_wait_that_a_service_asks_for_is_kept_or_left_to_the_next_run(webhook, waits):
    webhook.statuses, webhook.headers = [429], {"Retry-After": "7.5"}
    assert (post(webhook.url, MANY[:1], {}), waits) == (None, [0, 7.5])
    webhook.headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset-After": "3600"}
    counts = []
    assert post(webhook.url, MANY, {}, counts.append) == "it asks for a wait of 3600 s"
    assert counts == [len(webhook.posts[-1]["alerts"])]


def test_a_refused_alert_holds_up_no_other_but_a_wrong_address_loses_none(webhook):
    webhook.refuses, counts = lambda body: "Regression 2:" in body["text"], []
    assert post(webhook.url, MANY[:3], {}, counts.append) is None
    assert [(a["regression"], "refused" in a["text"]) for a in webhook.take()] == [
        (1, False), (2, True), (3, False),
    ]  # fmt: skip
    webhook.refuses = lambda body: True
    assert (post(webhook.url, MANY[:3], {}, counts.append), counts) == ("HTTP 400", [1, 1, 1])

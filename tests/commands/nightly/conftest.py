import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.environments.conftest import builds, index  # noqa: F401


class Webhook(HTTPServer):
    """Answers with each of `statuses` in turn, and then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/services/s3cr3t-path"
        self.statuses, self.posts, self.tries = [], [], 0
        self.headers, self.refuses = {}, lambda body: False

    def take(self):
        """The alerts since the last call."""
        posts, self.posts = self.posts, []
        return [alert for post in posts for alert in post["alerts"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        status = 400 if self.server.refuses(body) else status
        self.server.tries += 1
        if status == 200:
            self.server.posts.append(body)
        self.send_response(status)
        for name, value in {"Content-Length": "0", **self.server.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()

"""Run installers and compilers: output to a log, progress to the user, never through a shell."""

import os
import re
import shlex
import signal
import subprocess
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from abtest.errors import AbtestError, EnvironmentNotMade
from abtest.system.home import home
from abtest.system.lifeline import tie_group
from abtest.system.listener import Listener
from abtest.system.privacy import scrubbed, secrets_in

_SHOWN_LINES = 25
_DISK_FULL = re.compile("No space left on device|Disk quota exceeded", re.IGNORECASE)
# As uv, pip, conda, cargo and git put it.
_OUTAGE = re.compile(
    r"error sending request|dns error|Could not resolve host|Temporary failure in name resolution"
    r"|Connection (refused|reset|timed out)|Max retries exceeded|spurious network error"
    r"|HTTP status (server error|client error \(429)|CondaHTTPError|returned error: 5\d\d"
)


class CommandFailed(EnvironmentNotMade):
    pass


class Unreachable(CommandFailed):
    """An index or a host did not answer. That says nothing about what was being built."""


class Log:
    """The commands of one job. Made only when the first one runs."""

    def __init__(self, job: str, listener: Listener) -> None:
        self.job, self.listener = job, listener
        self.path = home() / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.log"
        self.given: Mapping[str, str] = {}
        """Variables that the user set for it. Their values stay out of the log."""
        self.lines: list[str] = []
        """Requirements that its commands read from files. Their addresses may hold secrets."""

    def run(
        self,
        step: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str] | None = None,
        folder: str | Path | None = None,
    ) -> None:
        self.listener.status(f"{self.job}: {step}")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        last_lines: deque[str] = deque(maxlen=_SHOWN_LINES)
        inherited = {**os.environ, **(variables or {})}
        secrets = secrets_in(
            inherited, self.given, text=" ".join([*map(str, command), *self.lines])
        )
        disk_is_full = False
        lifeline, held = os.pipe()
        with (
            self.path.open("a", buffering=1, encoding="utf-8", errors="replace") as log,
            open(held, "wb"),
            open(lifeline, "rb"),
        ):
            log.write(scrubbed(f"$ {shlex.join(map(str, command))}\n", secrets))
            try:
                process = subprocess.Popen(
                    command,
                    env=variables,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    errors="replace",
                    pass_fds=[lifeline],
                    start_new_session=True,
                )
            except OSError as error:
                raise CommandFailed(
                    f"{self.job}: cannot run {command[0]}: {error.strerror}."
                ) from error
            with process:
                try:
                    # A compiler left behind would write into the next attempt's folders.
                    tie_group(lifeline, process.pid)
                    for raw in process.stdout or ():
                        line = scrubbed(raw, secrets)
                        log.write(line)
                        if _DISK_FULL.search(line):
                            disk_is_full = True
                        if line.strip():
                            last_lines.append(line.rstrip()[:400])
                            self.listener.status(f"{self.job}: {step}\n{line.strip()}")
                except BaseException:
                    os.killpg(process.pid, signal.SIGKILL)
                    raise
        if process.returncode and disk_is_full:
            # Not a CommandFailed, which would be blamed on the version that was being built.
            raise AbtestError(f"{self.job}: {step} failed, since a disk is full. See {self.path}")
        if process.returncode:
            tail = "".join(f"\n    {line}" for line in last_lines)
            if _OUTAGE.search(tail):
                raise Unreachable(
                    f"{self.job}: {step} failed, since a host did not answer. Try again once it "
                    f"does.{tail}\nThe whole log: {self.path}"
                )
            raise CommandFailed(f"{self.job}: {step} failed.{tail}\nThe whole log: {self.path}")

"""Sample a worker's stacks, native frames included, with py-spy."""

import contextlib
import os
import platform
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from abtest.engine.blocks import loops_for
from abtest.lanes.worker_process import WorkerProcess

# A sample of torch's deep stacks holds the worker for about a millisecond.
_SAMPLES_A_SECOND = 500
# Where a sample needs over 2 ms the worker all but stands still, and a long call must still end.
_LONG_CALL_S, _SAMPLES_A_SECOND_IF_LONG = 0.02, 200
# Sampled calls take three times as long, and give their samples that much sooner.
_MOST_SAMPLED_S = 1.0
# py-spy reads a library's symbols when it first meets it, and then samples in a burst to catch up.
_UNCOUNTED_S, _MOST_UNCOUNTED_S = 0.05, 0.5
_STOP_TIMEOUT_S = 10
_FRAME = re.compile(r"(?P<function>.*?) \((?P<file>(?:[^()]|\([^()]*\))*?)(?::(?P<line>\d+))?\)")
_COUNTED, _STATEMENT = "counted_calls", "<stmt>"


class CannotSample(Exception):
    """Its text says why."""


class Place(NamedTuple):
    """A frame as py-spy gives it."""

    function: str
    file: str
    line: int


@dataclass(frozen=True)
class Samples:
    stacks: Mapping[tuple[Place, ...], int]
    """From below the statement inwards."""
    search_path: list[str]
    standard_library: str


class Sampler:
    """py-spy writes its samples while the other side is recorded."""

    def __init__(self, worker: WorkerProcess, call_s: float, held: contextlib.ExitStack) -> None:
        self._worker, self._call_s = worker, call_s
        self._rate = _SAMPLES_A_SECOND_IF_LONG if call_s > _LONG_CALL_S else _SAMPLES_A_SECOND
        self._about = worker.ask("allow_sampling", coordinator=os.getpid())
        self._output = Path(held.enter_context(tempfile.TemporaryDirectory()), "stacks")
        command = [
            *(_program(), "record", "--pid", self._about["pid"], "--rate", self._rate),
            *("--idle", "--threads", "--function", "--full-filenames"),
            # It can unwind native stacks on no other processor.
            *(["--native"] if platform.machine() in ("x86_64", "aarch64") else []),
            *("--format", "raw", "--output", self._output),
        ]
        worker.thaw()  # py-spy waits for a stopped process for ever.
        self._process = held.enter_context(
            subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        )
        held.callback(self._process.kill)

    def record(self, seconds: float) -> None:
        assert self._process.stdout
        if "Sampling process" not in (said := self._process.stdout.readline()):
            raise CannotSample(_why(said + self._process.stdout.read()))
        loops = loops_for(_UNCOUNTED_S, self._call_s)
        self._worker.ask("be_sampled", loops=loops, most_s=_MOST_UNCOUNTED_S, counted=False)
        longer = _SAMPLES_A_SECOND / self._rate  # For as many samples.
        loops, most_s = loops_for(longer * seconds, self._call_s), longer * _MOST_SAMPLED_S
        self._worker.ask("be_sampled", loops=loops, most_s=most_s, counted=True)
        self._worker.thaw()
        self._process.send_signal(signal.SIGINT)

    def samples(self) -> Samples:
        try:
            said, _ = self._process.communicate(timeout=_STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise CannotSample("py-spy did not end") from None
        if not self._output.exists():
            raise CannotSample(_why(said))
        stacks = read_stacks(self._output.read_text("utf-8", "replace"))
        return Samples(stacks, self._about["search_path"], self._about["standard_library"])


def is_switched_off() -> bool:
    return os.environ.get("ABTEST_SAMPLING") == "0"


def _program() -> str:
    beside_abtest = shutil.which("py-spy", path=sysconfig.get_path("scripts"))
    if program := beside_abtest or shutil.which("py-spy"):
        return program
    raise CannotSample("py-spy is not installed")


def _why(said: str) -> str:
    if re.search("permission|not permitted", said, re.IGNORECASE):
        return "this system does not let py-spy trace a process (ptrace)"
    return f"py-spy failed: {said.strip().partition(chr(10))[0]}"


def read_stacks(text: str) -> Counter[tuple[Place, ...]]:
    """From py-spy's raw format: a line for each stack, with its frames and then its count."""
    stacks: Counter[tuple[Place, ...]] = Counter()
    for line in text.splitlines():
        frames, _, count = line.rpartition(" ")
        places = list(_places(frames))
        statements = [n for n, place in enumerate(places) if place.file == _STATEMENT]
        if statements and any(place.function == _COUNTED for place in places):
            stacks[tuple(places[statements[0] + 1 :])] += int(count)
    return stacks


def _places(frames: str) -> Iterator[Place]:
    # A Rust type such as `[u8; 4]` has a semicolon too.
    for frame in re.split(r"(?<=\));|(?<=MainThread);", frames):
        if found := _FRAME.fullmatch(frame):
            yield Place(found["function"], found["file"], int(found["line"] or 0))

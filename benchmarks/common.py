"""The cases that every benchmark shares, and running abtest on them."""

import argparse
import contextlib
import json
import queue
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from abtest.environments.find import find_environment
from abtest.lanes.cpus import allowed_cpus, physical_cores

Item = TypeVar("Item")
Row = TypeVar("Row")

MEASURED = Path(__file__).parent / "measured"
OPS = ("sort", "topk", "std", "matmul")


class RaceCase(NamedTuple):
    op: str
    size: int
    percent: float


@dataclass(frozen=True)
class Timed:
    seconds: float
    results: dict[str, Any]
    folder: Path
    forecasts_s: Sequence[float]
    """The run's whole time, as each of its progress lines foresaw it."""


def python_of(environment: str) -> Path:
    return find_environment(environment).python


def output_of(command: Sequence[Any], **keywords: Any) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, **keywords)
    if done.returncode:
        sys.exit(f"{words[:4]} failed:\n{done.stdout[-2000:]}")
    return done.stdout


def make_cases(
    python: Path, count: int, shortest_s: float, longest_s: float, percents: Sequence[float]
) -> list[RaceCase]:
    """Calls whose times are evenly spread on a log scale; ops and slowdowns take turns."""
    times = [shortest_s * (longest_s / shortest_s) ** (n / (count - 1)) for n in range(count)]
    wanted = [(OPS[n % len(OPS)], seconds) for n, seconds in enumerate(times)]
    sizes = json.loads(output_of([python, MEASURED / "planted.py", json.dumps(wanted)]))
    return [
        RaceCase(wanted[n][0], size, percents[n % len(percents)]) for n, size in enumerate(sizes)
    ]


def abtest(*flags: Any, checkout: Path | None = None) -> Timed:
    """Run the command as a user would, so that its start-up counts. `checkout` is a baseline's."""
    folder = Path(tempfile.mkdtemp(prefix="abtest-benchmark-"))
    command = [sys.executable, "-m", "abtest", *map(str, flags), "--out", str(folder)]
    start, log, forecasts_s = time.monotonic(), [], []
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, cwd=checkout
    ) as process:
        for line in process.stderr or ():
            log.append(line)
            if left := re.search(r"about (\d+):(\d+) left", line):
                forecasts_s.append(time.monotonic() - start + 60 * int(left[1]) + int(left[2]))
    seconds = time.monotonic() - start
    if process.returncode not in (0, 1, 3):
        sys.exit(f"abtest exited with {process.returncode}:\n{''.join(log[-20:])}")
    return Timed(seconds, json.loads((folder / "results.json").read_text()), folder, forecasts_s)


def add_baseline_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--baseline", type=Path, help="a checkout of another abtest, run in turns")
    parser.add_argument("--baseline-runs", type=int, default=5)


def in_turns(runs: int, given: argparse.Namespace) -> list[Path | None]:
    """The checkout of each run, None for this one. Turns spread the machine's drift over both."""
    baselines = min(runs, given.baseline_runs) if given.baseline else 0
    return [None, given.baseline] * baselines + [None] * (runs - baselines)


def foretold_s(switch: str, *flags: Any) -> float:
    """The duration that `--dry-run` or `--forecast` gives, or the budget if that is less."""
    said = output_of([sys.executable, "-m", "abtest", *flags, switch], stderr=subprocess.DEVNULL)
    found = re.search(r"^time: \D*(\d+) (s|min)", said, re.MULTILINE)
    assert found
    return int(found[1]) * (60 if found[2] == "min" else 1)


def foretold(runs: Sequence[Timed], *flags: Any) -> str:
    """By each switch, as a share of these runs' median time."""
    real_s = statistics.median(run.seconds for run in runs)
    switches = ("--dry-run", "--forecast")
    return ", ".join(f"`{switch}` {foretold_s(switch, *flags) / real_s:.2f}" for switch in switches)


def forecast_range(runs: Sequence[Timed]) -> str:
    """Of all these runs' progress lines, as shares of the real time."""
    shares = [seconds / run.seconds for run in runs for seconds in run.forecasts_s]
    return f"{min(shares):.2f} to {max(shares):.2f}" if shares else "none"


@contextlib.contextmanager
def race_suite(cases: Sequence[RaceCase]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        suite = Path(scratch, "race.toml")
        suite.write_text(
            "".join(
                f'[[workload]]\nname = "case{number}"\nstmt = "call()"\n'
                f'setup = "import planted; call = planted.make{tuple(case)}"\n'
                for number, case in enumerate(cases)
            )
        )
        yield suite


def abtest_on(
    python: Path, cases: Sequence[RaceCase], *flags: Any, checkout: Path | None = None
) -> Timed:
    with race_suite(cases) as suite:
        sides = ["--ref", python, "--new", python, "--ref-var", "PLANT=0", "--new-var", "PLANT=1"]
        workloads = ["--suite", suite, "--path", MEASURED, "--device", "cpu"]
        return abtest(*sides, *workloads, *flags, checkout=checkout)


def on_own_cores(
    rows_of: Callable[[Item, Sequence[int]], Iterable[Row]],
    items: Sequence[Item],
    width: int,
    at_once: int,
) -> Iterator[Row]:
    """Side by side, as far as there are `width` cores for each."""
    cores = physical_cores((), allowed_cpus())
    free: queue.Queue[Sequence[int]] = queue.Queue()
    for first in range(0, len(cores) - width + 1, width)[:at_once]:
        free.put(cores[first : first + width])

    def on_free_cores(item: Item) -> list[Row]:
        own = free.get()
        try:
            return list(rows_of(item, own))
        finally:
            free.put(own)

    with ThreadPoolExecutor(free.qsize()) as threads:
        for rows in threads.map(on_free_cores, items):
            yield from rows


@contextlib.contextmanager
def hogs(cpus: Sequence[int]) -> Iterator[None]:
    running = [subprocess.Popen([sys.executable, MEASURED / "hog.py", str(cpu)]) for cpu in cpus]
    try:
        yield
    finally:
        for process in running:
            process.kill()
            process.wait()


def print_row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))

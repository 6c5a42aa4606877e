"""Start-up time, and how time and memory grow with the number of cases and of lanes."""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from abtest.lanes.cpus import allowed_cpus, as_list, physical_cores
from benchmarks.common import Timed, abtest, foretold_s, print_header, print_row

PARTS = ("start", "cases", "lanes")
SUITE = """[[workload]]
name = "sum"
setup = "numbers = range(n)"
stmt = "sum(numbers)"
params = { n = { min = 100, max = 100000, scale = "log" }, copy = { min = 0, max = 1e9 } }
"""


def command_seconds(*arguments: Any) -> float:
    start = time.monotonic()
    subprocess.run(
        [sys.executable, "-m", "abtest", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    return time.monotonic() - start


def start_up() -> None:
    print_row(
        "`abtest --help`", f"{statistics.median(command_seconds('--help') for _ in range(9)):.2f} s"
    )
    flags = ["--ref", "pip:numpy==2.2.6", "--new", "pip:numpy==2.3.5"]
    flags += ["--setup", "import numpy as np; a = np.arange(10_000.)", "--stmt", "a.sum()"]
    abtest(*flags)  # Creates the environments.
    seconds = statistics.median(abtest(*flags).seconds for _ in range(9))
    print_row(
        "one `--stmt` on two numpy environments",
        f"{seconds:.1f} s, and {foretold_s('--dry-run', *flags):.0f} s by `--dry-run`",
    )


def outcome(run: Timed) -> str:
    counts = run.results["summary"]
    alarms = counts["regressed"] + counts["improved"]
    return f"{run.seconds:.1f} s, {alarms} false alarms, {counts['inconclusive']} inconclusive"


def many_cases() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (suite := Path(scratch, "suite.toml")).write_text(SUITE)
        sides = ["--ref", sys.executable, "--new", sys.executable, "--suite", suite]
        few, many = (abtest(*sides, "--cases", count) for count in (1000, 10_000))
    print_row("1,000 cases", outcome(few))
    print_row("10,000 cases", f"{outcome(many)}: {many.seconds / few.seconds:.1f}×")
    # The workers here are bare interpreters, so the largest process is the coordinator.
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    print_row("the coordinator's peak memory", f"{peak_mb:.0f} MB")
    print_row("`abtest report` on them", f"{command_seconds('report', many.folder):.1f} s")


def many_lanes(environment: str, lanes: int, cases: int) -> None:
    cores = physical_cores((), allowed_cpus())
    flags = ["--ref", environment, "--test-variance", "--plant", "none", "--device", "cpu"]
    flags += ["--cases", str(cases), "--max-numel", "200000"]
    # Spread out, since neighbouring cores of a virtual machine are often one physical core.
    spread = cores[:: len(cores) // lanes]
    several = abtest(*flags, "--cpus", as_list(spread[-lanes:]))
    print_row(f"{4 * cases} cases on {lanes} lanes", outcome(several))
    one = abtest(*flags, "--cpus", spread[-1])
    print_row("on 1 lane", f"{outcome(one)}: {one.seconds / several.seconds:.1f}× as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--env", default="pr_demo", help="with torch, for the lanes")
    parser.add_argument("--lanes", type=int, default=8)
    parser.add_argument("--cases", type=int, default=200, help="for each op, for the lanes")
    given = parser.parse_args()
    print_header("Measure", "Result")
    if "start" in given.only:
        start_up()
    if "cases" in given.only:
        many_cases()
    if "lanes" in given.only and len(physical_cores((), allowed_cpus())) >= given.lanes:
        many_lanes(given.env, given.lanes, given.cases)


if __name__ == "__main__":
    main()

"""Whole runs on real libraries, with default flags: their time, and what they leave open."""

import argparse
import itertools
import math
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.model.records import Probe, Replicate
from abtest.model.results import Rules
from abtest.store.run_folder import RunFolder
from benchmarks.common import (
    Timed,
    abtest,
    add_baseline_flags,
    forecast_range,
    foretold,
    in_turns,
    on_own_cores,
    print_header,
    print_row,
)

PARTS = ("demo", "multidict", "long")
_MULTIDICT_COMMIT = "9d3c53f2"  # It replaces a list of pairs by a hash table.
_MULTIDICT_TESTS = "tests/test_multidict_benchmarks.py"
_SOON_S = 45.0
_LONG_CALLS_S = (10.0, 1.0, 0.1)
_CRUNCH = "def crunch(steps):\n    for step in range(steps): step * step % 7"


def doubled_and_settled_soon(run: Timed) -> tuple[int, int]:
    """How many changes over 2× had their verdict after `_SOON_S` of lane time, and of how many."""
    folder = RunFolder(run.folder)
    records = list(folder.records(cases := folder.cases()))
    visits = [record for record in records if isinstance(record, Replicate | Probe)]
    # Start-up and forks are spread evenly over the visits.
    share = _SOON_S / run.seconds * sum(visit.cost_s for visit in visits)
    spent_s, early = 0.0, []
    for record in records:
        spent_s += record.cost_s if isinstance(record, Replicate | Probe) else 0
        if spent_s <= share:
            early.append(record)
    then = {
        result.case.id: result.verdict for result in assess(gather(cases, early), Rules()).cases
    }
    doubled = [
        case
        for case in run.results["cases"]
        if case["verdict"] in ("regressed", "improved")
        and abs(math.log1p(case["delta"])) > math.log(2)
    ]
    return sum(then[case["id"]] == case["verdict"] for case in doubled), len(doubled)


def compare(name: str, flags: Sequence[Any], given: argparse.Namespace) -> None:
    runs_of: dict[Path | None, list[Timed]] = defaultdict(list)
    for checkout in in_turns(given.runs, given):
        runs_of[checkout].append(abtest(*flags, checkout=checkout))
    for checkout, runs in runs_of.items():
        seconds = [run.seconds for run in runs]
        print_row(
            f"{name}, {'baseline' if checkout else 'this checkout'}",
            f"{statistics.median(seconds):.0f} ({min(seconds):.0f} to {max(seconds):.0f})",
            ", ".join(str(run.results["summary"]["inconclusive"]) for run in runs),
            len(runs[0].results["cases"]),
            ", ".join("{}/{}".format(*doubled_and_settled_soon(run)) for run in runs),
            "" if checkout else foretold(runs, *flags),
            forecast_range(runs),
            runs[-1].folder,
        )


def multidict(given: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as checkout:
        subprocess.run(
            ["git", "clone", "-q", "--no-checkout", given.multidict, checkout], check=True
        )
        subprocess.run(["git", "checkout", "-q", _MULTIDICT_COMMIT], cwd=checkout, check=True)
        sides = ["--repo", given.multidict, "--ref", f"git:{_MULTIDICT_COMMIT}^"]
        sides += ["--new", f"git:{_MULTIDICT_COMMIT}"]
        sides += ["--with", "pytest", "--with", "pytest-codspeed", "--with", "objgraph"]
        subprocess.run([sys.executable, "-m", "abtest", "env", "create", *sides], check=True)
        compare("multidict", [*sides, "--suite", Path(checkout, _MULTIDICT_TESTS)], given)


def long_calls(given: argparse.Namespace) -> None:
    """Each length with 10% more steps on the new side, and with no change. A run has one core."""
    step_s = min(timeit.repeat("crunch(10**6)", _CRUNCH, number=1)) / 10**6

    def rows_of(change: tuple[float, int], cores: Sequence[int]) -> Iterator[list[Any]]:
        call_s, percent = change
        steps = round(call_s / step_s)
        flags = ["--cpus", cores[0], "--setup", _CRUNCH, "--ref-stmt", f"crunch({steps})"]
        run = abtest(*flags, "--new-stmt", f"crunch({steps * (100 + percent) // 100})")
        (case,) = run.results["cases"]
        read = f"{case['verdict']}, {case['delta']:+.1%}"
        took = f"{run.seconds:.0f} ({run.folder})"
        yield [f"{case['ref_s']:.2f} s", f"{percent}%", read, case["calls"], took]

    changes = list(itertools.product(given.call_seconds, [10] * given.runs + [0] * given.runs))
    print_header("A call", "more steps", "verdict", "timed calls a side", "seconds")
    for row in on_own_cores(rows_of, changes, 1, 2):
        print_row(*row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--call-seconds", nargs="+", type=float, default=_LONG_CALLS_S, help="of the long calls"
    )
    add_baseline_flags(parser)
    parser.add_argument("--demo-budget", type=float, help="in place of the default budget")
    parser.add_argument("--multidict", default="https://github.com/aio-libs/multidict")
    given = parser.parse_args()
    print_header(
        "Run",
        "seconds",
        "open",
        "cases",
        "over 2×, settled in 45 s",
        "foretold / real",
        "progress / real",
        "the last",
    )
    if "demo" in given.only:
        budget = ["--budget", given.demo_budget] if given.demo_budget else []
        compare("demo", ["--ref", "ref_demo", "--new", "pr_demo", *budget], given)
    if "multidict" in given.only:
        multidict(given)
    if "long" in given.only:
        long_calls(given)


if __name__ == "__main__":
    main()

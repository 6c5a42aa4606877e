"""Real A/A runs of cases that leak, take memory or compile, and do so on both sides alike."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from abtest.lanes.cpus import as_list
from benchmarks.common import Timed, abtest, on_own_cores, print_header, print_row
from benchmarks.truth.kinds import all_kinds

_KINDS = ("from malloc", "with no bound", "temporary that doubles", "half as long", "lazy import")
# Time has a benchmark of its own, and would take most of each run.
_TIME_ASIDE = ("--threshold", 1000, "--stretch", 0, "--no-findings")


def write_suite(path: Path) -> None:
    kinds = [kind for kind in all_kinds("metrics") if kind.is_among(_KINDS)]
    tables = [{"name": k.name, "setup": k.source("new"), "stmt": "f()"} for k in kinds]
    lines = []
    for table in tables:
        lines += ["[[workload]]", *(f"{key} = {json.dumps(text)}" for key, text in table.items())]
    path.write_text("\n".join(lines))


def count(run: Timed, *verdicts: str) -> int:
    summaries = run.results["metric_summary"].values()
    return sum(summary[verdict] for summary in summaries for verdict in verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--at-once", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_suite(suite := Path(scratch, "suite.toml"))

        def run(number: int, cores: Sequence[int]) -> Iterator[Timed]:
            sides = ("--ref", sys.executable, "--new", sys.executable)
            yield abtest(*sides, "--suite", suite, "--cpus", as_list(cores), *_TIME_ASIDE)

        runs = list(on_own_cores(run, range(given.runs), 1, given.at_once))
    print_header("runs", "with a false alarm", "unchanged", "inconclusive", "failed", "s a run")
    print_row(
        len(runs),
        sum(bool(count(run, "regressed", "improved")) for run in runs),
        *(sum(count(run, v) for run in runs) for v in ("unchanged", "inconclusive", "failed")),
        f"{sum(run.seconds for run in runs) / len(runs):.0f}",
    )


if __name__ == "__main__":
    main()

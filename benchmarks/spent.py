"""Where a stored run's time went: `python -m benchmarks.spent RUN...`"""

import argparse
from collections import Counter
from pathlib import Path

from abtest.model.records import Probe, Record, Replicate
from abtest.store.run_folder import RunFolder
from benchmarks.common import print_header, print_row


def _kind_of(record: Record, seen: set[str]) -> str:
    if not isinstance(record, Replicate):
        return "metric probes"
    if record.stretch:
        return "plain replicates"
    return "later quick replicates" if record.case_id in seen else "first visits"


def show(path: Path) -> None:
    folder = RunFolder(path)
    visits: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    timed_s: dict[str, float] = {}
    seen: set[str] = set()
    lanes, parents = set(), set()
    for record in folder.records(folder.cases()):
        if isinstance(record, Replicate | Probe):
            kind = _kind_of(record, seen)
            visits[kind] += 1
            seconds[kind] = seconds.get(kind, 0) + record.cost_s
            timings = record.sides.values() if isinstance(record, Replicate) else ()
            timed_s[kind] = timed_s.get(kind, 0) + sum(sum(t.wall) * t.loops for t in timings)
            seen.add(record.case_id)
            lanes.add(record.lane)
            parents.add(record.parent)
    print_header(str(path), "visits", "lane seconds", "of which timed")
    for kind, count in visits.items():
        print_row(kind, count, f"{seconds[kind]:.0f}", f"{timed_s[kind]:.0f}")
    rest_s = folder.ending().elapsed_s * len(lanes) - sum(seconds.values())
    print_row(f"{len(parents)} parent pairs, forks, findings, idling", "", f"{rest_s:.0f}", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    for path in parser.parse_args().runs:
        show(path)


if __name__ == "__main__":
    main()

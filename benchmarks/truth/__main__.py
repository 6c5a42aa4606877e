"""Hold abtest's verdict on each kind of change, in both directions, against a plain loop's."""

import argparse
import statistics
import sys
from pathlib import Path

from abtest.lanes.cpus import cpu_model
from benchmarks.common import on_own_cores, print_header, print_row
from benchmarks.truth.kinds import all_kinds
from benchmarks.truth.plain import LOOP_S
from benchmarks.truth.trial import Row, Trial


def show(row: Row) -> None:
    case = row.case
    print_row(
        f"{row.kind.name} {row.direction}",
        f"{row.truth:.3g} ({min(row.truths):.3g} to {max(row.truths):.3g})",
        f"{row.ratio:.3g}",
        case["verdict"],
        f"{case.get('measured_by', 'quick')}, {case['replicates']}",
        f"{row.seconds:.0f}",
        row.fault and f"**{row.fault}**",
        "; ".join(filter(None, [case["reason"], *case["caveats"]])),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of names, or groups")
    parser.add_argument("--env", default="pr_demo", help="an environment with torch")
    parser.add_argument("--threads", type=int, default=2, help="for the kinds that use a pool")
    parser.add_argument("--at-once", type=int, default=1, help="kinds to measure side by side")
    parser.add_argument("--loop-s", type=float, default=LOOP_S, help="for each plain loop")
    parser.add_argument("--rounds", type=int, default=3, help="of plain loops, at the least")
    parser.add_argument("--abtest", default=Path(sys.executable).with_name("abtest"))
    parser.add_argument("--flags", nargs=argparse.REMAINDER, default=[], help="for abtest")
    given = parser.parse_args()
    kinds = [kind for kind in all_kinds() if kind.is_among(given.only)]
    print(f"{cpu_model()}, {len(kinds)} kinds")
    print_header("Kind", "truth", "abtest", "verdict", "by", "s", "fault", "what it says")
    rows = []
    alone = [kind for kind in kinds if kind.shares_a_cache]
    pooled = [kind for kind in kinds if kind.threads > 1]
    for own, width, at_once in (
        (alone, 1, 1),
        ([kind for kind in kinds if kind not in alone + pooled], 1, given.at_once),
        (pooled, given.threads, given.at_once),
    ):
        if own:
            for row in on_own_cores(
                lambda kind, cores: Trial(kind, cores, given).rows(), own, width, at_once
            ):
                show(row)
                rows.append(row)
    faults = [row.fault for row in rows if row.fault]
    counts = "".join(f", {faults.count(fault)} {fault}" for fault in sorted(set(faults)))
    median_s = statistics.median(row.seconds for row in rows)
    print(f"\n{len(rows) - len(faults)} of {len(rows)} right{counts}; median run {median_s:.1f} s")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()

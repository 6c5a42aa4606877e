"""Plant a slowdown under a known rule, and see how well the stated rule classes fresh cases."""

import argparse
import statistics
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from abtest.findings.features import features_of
from abtest.findings.groups import UNTIL_DECIDED
from abtest.findings.leads import Lead, find_leads, grouped
from abtest.model.case import Case
from abtest.model.results import Rules
from benchmarks.common import print_header, print_row
from benchmarks.simulated import SimulatedProbe, space_of

Planted = Callable[[Mapping[str, Any]], bool]


def _contiguous(p: Mapping[str, Any]) -> bool:
    order = [dim for dim in p["layout"] if p["shape"][dim] > 1]
    return max(p["steps"]) == 1 and order == sorted(order)


PLANTED: dict[str, tuple[str, Planted]] = {
    "dtype = float64": ("sort", lambda p: p["dtype"] == "float64"),
    "numel > 237,000": ("std", lambda p: p["numel"] > 237_000),
    "dtype = float64 and dim is not the last": (
        "sort",
        lambda p: p["dtype"] == "float64" and p["dim"] != len(p["shape"]) - 1,
    ),
    "dtype = float32 and numel > 65536": (
        "sort",
        lambda p: p["dtype"] == "float32" and p["numel"] > 65536,
    ),
    "not contiguous and reduced length > 170": (
        "std",
        lambda p: not _contiguous(p) and p["shape"][p["dim"]] > 170,
    ),
    "k is not a power of two": ("topk", lambda p: p["k"].bit_count() > 1),
    "23,000 < numel <= 1,300,000": ("matmul", lambda p: 23_000 < p["numel"] <= 1_300_000),
    "dtype = int8, or values = sorted": (
        "topk",
        lambda p: p["dtype"] == "int8" or p["values"] == "sorted",
    ),
}
_FRESH = 500


class Trial(NamedTuple):
    stated: str | None
    right: float
    """The share of fresh cases that the stated rule classes as the planted one does."""
    extra_cases: int


def leads_for(
    op: str, ratio: Callable[[Case], float], seed: int, **flags: object
) -> tuple[list[Lead], SimulatedProbe]:
    space, rules = space_of(op, seed, **flags), Rules()
    probe = SimulatedProbe(ratio, seed, rules)
    results = probe(space.cases(), UNTIL_DECIDED)
    probe.cases = 0
    return find_leads(grouped(results, [space]), rules, probe), probe


def trial(name: str, slowdown: float, seed: int) -> Trial:
    op, planted = PLANTED[name]
    leads, probe = leads_for(op, lambda case: 1 + slowdown * planted(case.params), seed)
    if not (lead := next((lead for lead in leads if lead.rule), None)) or not lead.rule:
        return Trial(None, 0.0, probe.cases)
    fresh = space_of(op, seed + 10**6, cases=_FRESH).cases()
    right = sum(lead.rule.holds(features_of(case)) == planted(case.params) for case in fresh)
    return Trial(lead.finding.where, right / len(fresh), probe.cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--percent", type=float, default=30)
    parser.add_argument("--null-runs", type=int, default=1000)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.trials)
    print_header("Planted rule", "trials with 95% right", "with no rule stated", "extra cases")
    for name in PLANTED:
        trials = [trial(name, given.percent / 100, seed) for seed in seeds]
        print_row(
            f"{PLANTED[name][0]}: {name}",
            f"{sum(each.right >= 0.95 for each in trials)}/{len(trials)}",
            sum(each.stated is None for each in trials),
            round(statistics.fmean(each.extra_cases for each in trials)),
        )
    alarms = sum(
        bool(leads_for("sort", lambda case: 1, seed)[0]) for seed in range(given.null_runs)
    )
    print(f"\nA/A runs with any finding: {alarms}/{given.null_runs}")


if __name__ == "__main__":
    main()

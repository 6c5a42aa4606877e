"""Run every built-in workload on two environments, for failures and for differing outputs."""

import argparse
from collections import Counter
from typing import NamedTuple

from abtest.bench.local import LocalBench
from abtest.bench.measure import measure
from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.job import Method
from abtest.engine.measurement import Budget
from abtest.model.case import Case
from abtest.model.results import Rules
from abtest.options.run import RunOptions
from abtest.report.formats import parameters
from abtest.run.planning import plan_run
from abtest.system.listener import Listener


class Outcome(NamedTuple):
    case: Case
    status: str
    why: str


def check_catalog(options: RunOptions) -> list[Outcome]:
    """One replicate of each case, so a difference is reported unconfirmed."""
    plan = plan_run(options, Listener())
    assert plan
    evidence, rules = gather(plan.cases, ()), Rules(min_calls=0)
    with LocalBench(plan.setup, Listener()) as bench:
        bench.start()
        purpose = Method(replicates=1, search=True)
        measure(bench, list(evidence.values()), rules, Budget(3600, chosen=True), purpose)
    return [
        Outcome(result.case, seen[0].status, seen[0].detail)
        if result.reading and (seen := evidence[result.case.id].outputs)
        else Outcome(result.case, result.verdict, result.reason or "")
        for result in assess(evidence, rules).cases
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ref", default="ref_demo")
    parser.add_argument("--new", default="pr_demo")
    parser.add_argument("--op-collection", default="all")
    parser.add_argument("--mode", default="fwd,fwd_bwd")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cases", default=8)
    parser.add_argument("--max-numel", default="1Mi")
    parser.add_argument("--seed", default=0)
    counts: Counter[str] = Counter()
    for case, status, why in check_catalog(RunOptions.read(vars(parser.parse_args()))):
        counts[status] += 1
        if status in ("differ", "failed"):
            print(f"{status}: {case.workload} {parameters(case)}\n    {why}")
        elif status != "match":
            counts[f"  {status}: {case.workload}: {why}"] += 1
    for what, count in sorted(counts.items()):
        print(f"{count:5} {what}")


if __name__ == "__main__":
    main()

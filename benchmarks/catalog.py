"""Run every built-in workload on two environments, for failures and for differing outputs."""

import argparse
from collections import Counter

from abtest.engine.assess import assess
from abtest.engine.evidence import gather
from abtest.engine.measure import Budget
from abtest.listener import Listener
from abtest.options import Options
from abtest.report.formats import parameters
from abtest.results import Rules
from abtest.runner.bench import Bench
from abtest.runner.job import new_job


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
    job = new_job(Options.read(vars(parser.parse_args()) | {"min_calls": 0}), Listener())
    assert job
    evidence, rules = gather(job.cases, ()), Rules(min_calls=0)
    with Bench(job, Listener()) as bench:
        bench.start()
        bench.measure(evidence, rules, Budget(3600, chosen=True), replicates=1)
    counts: Counter[str] = Counter()
    for result in assess(evidence, rules).cases:
        seen = evidence[result.case.id].outputs
        outcome = seen[0].status if result.reading and seen else result.verdict
        counts[outcome] += 1
        if outcome in ("differ", "failed"):
            why = seen[0].detail if outcome == "differ" else result.reason
            print(f"{outcome}: {result.case.workload} {parameters(result.case)}\n    {why}")
        elif outcome != "match":
            why = seen[0].detail if outcome == "unchecked" else result.reason
            counts[f"  {outcome}: {result.case.workload}: {why}"] += 1
    for what, count in sorted(counts.items()):
        print(f"{count:5} {what}")


if __name__ == "__main__":
    main()

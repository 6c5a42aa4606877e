"""Calibrate the stopping rule on recorded noise: the real scheduler and verdicts, with no clock."""

import argparse
import itertools
import json
import math
import random
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abtest.bench.measure import measure
from abtest.bench.places import bench_for
from abtest.engine.assess import assess
from abtest.engine.blocks import BlockPlan, blocks_worth_adding
from abtest.engine.evidence import Evidence, gather
from abtest.engine.job import Job, Method
from abtest.engine.measurement import Budget
from abtest.engine.rotation import Parents
from abtest.engine.schedule import Schedule
from abtest.engine.slicing import is_sliced
from abtest.lanes.cpus import allowed_cpus
from abtest.model.case import Case
from abtest.model.records import NEW, REF, Replicate, Timing
from abtest.model.results import Result, Rules
from abtest.options.run import RunOptions
from abtest.run.planning import plan_run
from abtest.stats.constants import PARENTS
from abtest.stats.ratios import log_ratio
from abtest.system.listener import Listener
from benchmarks.common import (
    MEASURED,
    hogs,
    make_cases,
    print_header,
    print_row,
    python_of,
    race_suite,
)

NOISE = Path(__file__).parent / "noise"
_START_S = 4.0
_SETUP_S, _UNTIMED_CALLS = 0.02, 1  # Of a visit.
_REPLICATES_A_PARENT = 12
_UNIT = 1000  # Log ratios are stored in thousandths.

Recording = Sequence[dict[str, Any]]
"""For each case: its call time, whether it was sliced, and its blocks' log ratios by parent and replicate."""


def _evenly_measured(environment: str, with_hogs: bool) -> Iterable[Evidence]:
    """A run favours its cheap cases. A replay would repeat the others' few replicates exactly."""
    python = python_of(environment)
    with race_suite(make_cases(python, 32, 2e-6, 20e-3, (0,))) as suite:
        sides = {"ref": python, "new": python, "path": MEASURED, "device": "cpu"}
        # No case can be settled at this threshold.
        plan = plan_run(RunOptions.read({**sides, "suite": suite, "threshold": 0.001}), Listener())
    assert plan
    evidence = list(gather(plan.cases, ()).values())
    purpose = Method(replicates=PARENTS * _REPLICATES_A_PARENT, search=True)
    with hogs(allowed_cpus() if with_hogs else ()), bench_for(plan.setup, Listener()) as bench:
        bench.start()
        measure(bench, evidence, plan.rules, Budget(3600, chosen=True), purpose)
    return evidence


def record(environment: str, name: str, with_hogs: bool) -> None:
    lines = []
    for evidence in _evenly_measured(environment, with_hogs):
        parents: dict[int, list[list[int]]] = {}
        for replicate in evidence.quick.replicates:
            pairs = zip(replicate.sides[REF].own_wall, replicate.sides[NEW].own_wall, strict=True)
            parents.setdefault(replicate.parent, []).append(
                [round(_UNIT * log_ratio(*p)) for p in pairs]
            )
        entry = {
            "call_s": float(f"{evidence.quick.call_s[REF]:.3g}"),
            "parents": list(parents.values()),
        }
        entry["sliced"] = is_sliced(evidence.replicates[-1])
        lines.append(json.dumps(entry, separators=(",", ":")) + "\n")
    (NOISE / f"{name}.jsonl").write_text("".join(lines))


def recordings() -> dict[str, Recording]:
    files = sorted(NOISE.glob("*.jsonl"))
    return {
        file.stem: [json.loads(line) for line in file.read_text().splitlines()] for file in files
    }


def _blocks(replicates: Sequence[Sequence[int]], rng: random.Random) -> Iterator[float]:
    """One recorded replicate. Once it ends, others lend their scatter but not their level."""
    own = rng.choice(replicates)
    yield from own
    while True:
        other = rng.choice(replicates)
        shift = statistics.median(own) - statistics.median(other)
        yield from (ratio + shift for ratio in other)


def _times(job: Job, plan: BlockPlan, ref_s: float, new_s: Iterator[float]) -> dict[str, Timing]:
    """As many blocks as a visit would take."""
    loops, count = plan.loops[REF], plan.blocks
    setup_in_blocks = _SETUP_S / (2 * loops * ref_s) + _UNTIMED_CALLS / loops
    new: list[float] = []
    while count:
        new += itertools.islice(new_s, count)
        count = blocks_worth_adding([ref_s] * len(new), new, setup_in_blocks, job.process_luck)
        count *= job.may_lengthen
    return {REF: Timing(loops, [ref_s] * len(new)), NEW: Timing(loops, new)}


def simulate(recording: Recording, slowdowns: Sequence[float], rules: Rules, seed: int) -> Result:
    """One run. Each simulated parent replays a recorded one, with the sides swapped half the time."""
    rng = random.Random(seed)
    cases = [Case("replay", "", "", {"number": number}) for number in range(len(recording))]
    evidence = gather(cases, ())
    schedule = Schedule(evidence, rules, {"cpu": 1}, 2**40, 1, rng, Method(), Parents(0, _START_S))
    parents: dict[tuple[int, int], tuple[list[list[int]], int]] = {}
    while not schedule.finished:
        if (batch := schedule.take("cpu", math.inf)) is None:
            schedule.parent_started("cpu", schedule.parent_to_start("cpu", idle=True) or 0)
            continue
        schedule.forked(batch, 0)
        for job in batch.jobs:
            number = job.case.params["number"]
            call_s, recorded = recording[number]["call_s"], recording[number]["parents"]
            if (number, batch.parent) not in parents:
                parents[number, batch.parent] = rng.choice(recorded), rng.choice((-1, 1))
            replicates, sign = parents[number, batch.parent]
            slowed = call_s * (1 + slowdowns[number % len(slowdowns)])
            plan = job.plan({REF: call_s, NEW: slowed}, recording[number].get("sliced", False))
            new_s = (slowed * math.exp(sign * ratio / _UNIT) for ratio in _blocks(replicates, rng))
            sides = _times(job, plan, call_s, new_s)
            cost_s = 2 * call_s * sides[REF].calls
            schedule.record(Replicate(job.case.id, batch.parent, "", sides, cost_s, job.totals))
        schedule.release(batch)
    return assess(evidence, rules)


@dataclass(frozen=True)
class Calibration:
    runs_with_a_false_alarm: int
    found: float
    inconclusive: float
    covered: float
    replicates: float
    runs_looking_slower: int
    """In which an equal case was left looking slower, which exits 3."""


def calibrate(
    recording: Recording, slowdowns: Sequence[float], runs: int, threshold: float = Rules.threshold
) -> Calibration:
    alarms, found, unsettled, covered, replicates = 0, [], [], [], []
    scares = 0
    for seed in range(runs):
        cases = simulate(recording, slowdowns, Rules(threshold=threshold), seed).cases
        truths = [slowdowns[number % len(slowdowns)] for number in range(len(cases))]
        pairs = list(zip(cases, truths, strict=True))
        alarms += any(c.verdict in ("regressed", "improved") for c, truth in pairs if not truth)
        scares += any(case.looks_slower for case, truth in pairs if not truth)
        found += [case.verdict == "regressed" for case, truth in pairs if truth]
        unsettled += [case.verdict == "inconclusive" for case in cases]
        covered += [
            c.reading.change.ci[0] <= t <= c.reading.change.ci[1] for c, t in pairs if c.reading
        ]
        replicates += [case.replicates for case in cases]
    return Calibration(
        alarms, *map(statistics.fmean, (found or [0], unsettled, covered, replicates)), scares
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="with no change; a tenth with some")
    parser.add_argument("--record", metavar="NAME", help="record this machine's noise instead")
    parser.add_argument("--hogs", action="store_true", help="record beside a hog on every core")
    parser.add_argument("--only", nargs="+", choices=recordings(), help="recordings to replay")
    parser.add_argument("--threshold", type=float, default=Rules.threshold)
    parser.add_argument("--env", default="pr_demo")
    given = parser.parse_args()
    if given.record:
        record(given.env, given.record, given.hogs)
        return
    print_header(
        *("Noise", "planted", "runs", "with a false alarm", "looking slower", "found"),
        *("inconclusive", "intervals covering", "replicates a case"),
    )
    for name in given.only or recordings():
        recording = recordings()[name]
        for slowdowns, runs in (((0.0,), given.runs), ((0.0, 0.0, 0.1), given.runs // 10)):
            seen = calibrate(recording, slowdowns, runs, given.threshold)
            planted, found = (
                ("10% in a third", f"{seen.found:.1%}") if any(slowdowns) else ("none", "")
            )
            shares = f"{seen.inconclusive:.1%}", f"{seen.covered:.1%}"
            print_row(
                name,
                planted,
                runs,
                seen.runs_with_a_false_alarm,
                seen.runs_looking_slower,
                found,
                *shares,
                f"{seen.replicates:.1f}",
            )


if __name__ == "__main__":
    main()

"""Race abtest against the classic method, asv and pyperf: same cases, one core, one run."""

import argparse
import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from abtest.lanes.cpus import allowed_cpus, cpu_model
from benchmarks import rivals
from benchmarks.common import (
    OPS,
    RaceCase,
    Timed,
    abtest_on,
    add_baseline_flags,
    forecast_range,
    in_turns,
    make_cases,
    print_header,
    print_row,
    python_of,
)
from benchmarks.rivals import Answer

_SMALL_BUDGET_S = 3.3  # A case: under a third of what the classic method takes by construction.
PARTS = ("abtest", "small", "classic", "asv", "pyperf")


def answers_of(run: Timed) -> list[Answer]:
    return [Answer(case["verdict"], case["delta"], case["ci"]) for case in run.results["cases"]]


def report(name: str, cases: Sequence[RaceCase], answers: Sequence[Answer], seconds: float) -> None:
    pairs = list(zip(cases, answers, strict=True))
    null = [answer.verdict for case, answer in pairs if not case.percent]
    found = []
    for percent in sorted({case.percent for case in cases} - {0}, reverse=True):
        verdicts = [answer.verdict for case, answer in pairs if case.percent == percent]
        found.append(f"{verdicts.count('regressed')}/{len(verdicts)} at {percent:g}%")
    errors = [
        answer.delta - case.percent / 100 for case, answer in pairs if answer.delta is not None
    ]
    covered = [a.ci[0] <= case.percent / 100 <= a.ci[1] for case, a in pairs if a.ci]
    print_row(
        name,
        len(cases),
        f"{seconds / len(cases):.3g}",
        f"{math.sqrt(sum(error**2 for error in errors) / len(errors)):.1%}",
        f"{null.count('regressed') + null.count('improved')}/{len(null)}",
        ", ".join(found),
        sum(answer.verdict == "inconclusive" for answer in answers),
        f"{sum(covered) / len(covered):.1%}" if covered else "",
    )


def race(
    name: str, rival: Callable[[Sequence[RaceCase]], list[Answer]], cases: list[RaceCase]
) -> None:
    start = time.monotonic()
    answers = rival(cases)
    report(name, cases, answers, time.monotonic() - start)


def side_by_side(
    run: Callable[[Path | None], Timed], checkouts: Sequence[Path | None], cores: Sequence[int]
) -> list[Timed]:
    """A run of each checkout, one on each core at a time, so that they meet the same noise."""

    def run_on(core: int, checkout: Path | None) -> Timed:
        os.sched_setaffinity(0, [core])  # Of this thread, and so of what it starts.
        return run(checkout)

    done: list[Timed] = []
    while len(done) < len(checkouts):
        with ThreadPoolExecutor(len(cores)) as threads:
            done += threads.map(run_on, cores, checkouts[len(done) :])
        cores = cores[::-1]
    return done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="pr_demo", help="an environment with torch")
    parser.add_argument("--cpu", type=int, default=allowed_cpus()[-1])
    parser.add_argument("--cases", type=int, default=96)
    parser.add_argument("--runs", type=int, default=5, help="of abtest")
    parser.add_argument("--small-runs", type=int, default=5, help="at --threshold 1")
    add_baseline_flags(parser)
    parser.add_argument("--at-once", action="store_true", help="a run of abtest on every core")
    parser.add_argument("--pyperf-cases", type=int, default=2, help="each takes minutes")
    parser.add_argument("--classic-step", type=int, default=1, help="2 gives it half of the cases")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plant-by", choices=("wall", "cpu"), default="wall", help="which clock")
    given = parser.parse_args()
    os.environ["PLANT_BY"] = given.plant_by
    cores = allowed_cpus() if given.at_once else [given.cpu]
    os.sched_setaffinity(0, [given.cpu])
    python = python_of(given.env)
    cases = make_cases(python, given.cases, 20e-6, 20e-3, (0, 0, 10))
    print(f"{cpu_model()}, core {given.cpu}, {given.env}")
    print_header(
        *("Method", "cases", "s a case", "rms error", "false alarms", "found", "inconclusive"),
        "intervals covering",
    )

    def enter(label: str, own: Sequence[RaceCase], count: int, *flags: object) -> list[Timed]:
        checkouts = in_turns(count, given)
        done = side_by_side(lambda c: abtest_on(python, own, *flags, checkout=c), checkouts, cores)
        for wanted in dict.fromkeys(checkouts):
            name = "baseline" if wanted else "abtest"
            runs = [
                run for run, checkout in zip(done, checkouts, strict=True) if checkout == wanted
            ]
            pooled = [answer for run in runs for answer in answers_of(run)]
            seconds = len(runs) * statistics.median(run.seconds for run in runs)
            report(
                f"{name}{label}, median of {len(runs)} runs", [*own] * len(runs), pooled, seconds
            )
        return done

    runs = enter("", cases, given.runs) if "abtest" in given.only else []
    if "small" in given.only:
        small = make_cases(python, given.cases, 60e-6, 20e-3, (0, 3, 2))
        flags = ["--threshold", 1, "--budget", _SMALL_BUDGET_S * len(small)]
        runs += enter(" `--threshold 1`", small, given.small_runs, *flags)
    if "classic" in given.only:
        thinned = [case for n, case in enumerate(cases) if n // len(OPS) % given.classic_step == 0]
        race("classic", partial(rivals.classic, python), thinned)
    if "asv" in given.only:
        race("asv, fork server", rivals.Asv(python), cases)
    if "pyperf" in given.only:
        middle = 3 * (len(cases) // 6) + 1  # A case with no slowdown, and then one with.
        race("pyperf", rivals.Pyperf(python), cases[middle : middle + given.pyperf_cases])
    for run in runs:
        share = run.results["timed_share"]
        print(f"\nabtest: {run.seconds:.1f} s, {share:.0%} of lane time in timed blocks", end="")
        print(f", forecasts {forecast_range([run])} of that ({run.folder})", end="")
    print()


if __name__ == "__main__":
    main()

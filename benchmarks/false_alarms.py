"""Real runs of one environment against itself, half of them beside a bursty hog on every core."""

import argparse

from abtest.lanes.cpus import allowed_cpus
from benchmarks.common import Timed, abtest_on, hogs, make_cases, print_header, print_row, python_of


def has_alarm(run: Timed) -> bool:
    """In time or in any metric."""
    counts = [run.results["summary"], *run.results["metric_summary"].values()]
    return any(count["regressed"] or count["improved"] for count in counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="pr_demo")
    parser.add_argument("--runs", type=int, default=10, help="of each kind")
    parser.add_argument("--cases", type=int, default=16)
    parser.add_argument("--only", choices=("alone", "hogs"), help="one of the two kinds")
    given = parser.parse_args()
    python = python_of(given.env)
    cases = make_cases(python, given.cases, 2e-6, 20e-3, (0,))
    print_header("Machine", "runs", "with a false alarm", "inconclusive cases", "s a run")
    kinds = {"alone": ("as it is", ()), "hogs": ("beside hogs", allowed_cpus())}
    for name, cpus in [kinds[given.only]] if given.only else kinds.values():
        with hogs(cpus):
            runs = [abtest_on(python, cases) for _ in range(given.runs)]
        counts = [run.results["summary"] for run in runs]
        print_row(
            name,
            len(runs),
            sum(map(has_alarm, runs)),
            f"{sum(count['inconclusive'] for count in counts)}/{len(runs) * len(cases)}",
            f"{sum(run.seconds for run in runs) / len(runs):.0f}",
        )


if __name__ == "__main__":
    main()

"""On a real GPU: false alarms and speed, planted changes, and each way to launch work."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import gpu_kinds
from benchmarks.common import (
    Timed,
    abtest,
    add_baseline_flags,
    forecast_range,
    foretold,
    in_turns,
    output_of,
    print_header,
    print_row,
    python_of,
)

PARTS = ("identical", "variance", "planted", "kinds", "bert")
_VARIANCE = ("--test-variance", "--device", "cuda", "--num-gpus", 1, "--cases", 50)
SAVE_BERT = (
    "import sys, transformers as t; t.BertModel(t.BertConfig()).save_pretrained(sys.argv[1])"
)
SUITE = """
[defaults]
setup = '''
import os, time, torch
new = os.environ["SIDE"] == "new"
x = torch.ones(int(2**26 * (1.03 if new and slower else 1)), device=device)
tiny = torch.ones(128, 128, device=device)
def delay():
    end = time.perf_counter() + 10e-6 * new
    while time.perf_counter() < end: pass
'''
params.slower = false

[[workload]]
name = "a kernel with 3% more to do"
stmt = "x * 2"
params.slower = true

[[workload]]
name = "the same kernel, as it was"
stmt = "x * 2"

[[workload]]
name = "10 µs on the host before a 128×128 matmul"
stmt = "delay(); tiny @ tiny"
"""


def variance(environment: str, *flags: str, checkout: Path | None = None) -> Timed:
    run = abtest("--ref", environment, *_VARIANCE, *flags, checkout=checkout)
    trust = run.results["test_variance"]["cuda"]
    found = ", ".join(
        f"{d['found']}/{d['planted']} at {d['percent']:g}%" for d in trust["detections"]
    )
    print_row(
        f"`{' '.join(('--test-variance', *flags))}`, {trust['cases']} cases, {_where(run, checkout)}",
        f"{run.seconds:.0f} s, {trust['false_alarms']} false alarms, {trust['inconclusive']} "
        f"inconclusive; planted slowdowns found: {found or 'none planted'}; {_forecast(run)}",
    )
    return run


def _where(run: Timed, checkout: Path | None) -> str:
    return run.results["machine"]["gpus"][0] + (", baseline" if checkout else "")


def _forecast(run: Timed) -> str:
    return f"progress / real {forecast_range([run])} ({run.folder})"


def planted(ref: str, new: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (suite := Path(scratch, "suite.toml")).write_text(SUITE)
        sides = ["--ref", ref, "--new", new, "--ref-var", "SIDE=ref", "--new-var", "SIDE=new"]
        run = abtest(*sides, "--suite", suite, "--device", "cuda", "--threshold", 1)
    for case in run.results["cases"]:
        clocks = ", ".join(
            f"{name} {clock['delta']:+.1%}" for name, clock in case["clocks"].items()
        )
        print_row(case["workload"], f"{case['verdict']}, cause {case['cause']}: {clocks}")
    print_row("those three at `--threshold 1`", f"{run.seconds:.0f} s ({run.folder})")


def bert(ref: str, new: str, checkouts: Sequence[Path | None]) -> None:
    """BERT-base with random weights, forward and backward."""
    with tempfile.TemporaryDirectory() as scratch:
        output_of([python_of(ref), "-c", SAVE_BERT, scratch])
        model = ["--model", f"hf:{scratch}", "--mode", "fwd,bwd", "--param", "batch=8"]
        flags = ["--ref", ref, "--new", new, *model, "--device", "cuda", "--num-gpus", 1]
        for checkout in checkouts:
            run = abtest(*flags, checkout=checkout)
            verdicts = ", ".join(case["verdict"] for case in run.results["cases"])
            print_row(
                f"two BERT-base cases, {_where(run, checkout)}",
                f"{run.seconds:.0f} s: {verdicts}; {_forecast(run)}",
            )


def kinds(ref: str, new: str, libraries: Sequence[str]) -> None:
    """Each change, in both directions, beside what a plain loop makes of it."""
    for library in libraries:
        group = gpu_kinds.GROUPS[library]
        with tempfile.TemporaryDirectory() as scratch:
            flags = gpu_kinds.flags_for(library, Path(scratch))
            swap = {"--ref-var": "--new-var", "--new-var": "--ref-var"}
            forward = abtest("--ref", ref, "--new", new, *flags)
            back = abtest("--ref", new, "--new", ref, *(swap.get(flag, flag) for flag in flags))
            print_row(library, f"{forward.seconds:.0f} s, and {back.seconds:.0f} s back")
            for case, undone in zip(forward.results["cases"], back.results["cases"], strict=True):
                loop = gpu_kinds.plain_loop(case["workload"], group[case["workload"]])
                plain_s = [
                    float(output_of([python_of(environment), "-c", loop], cwd=Path(scratch, side)))
                    for side, environment in (("ref", ref), ("new", new))
                ]
                plain = f"plain loop {plain_s[1] / plain_s[0]:.2f}×"
                print_row(case["workload"], f"{plain}; {_read(case)}; back: {_read(undone)}")


def _read(case: dict[str, Any]) -> str:
    clocks = ", ".join(f"{name} {1 + each['delta']:.3g}×" for name, each in case["clocks"].items())
    return f"{case['verdict']}, cause {case['cause']}: {clocks}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ref", default=sys.executable, help="an environment with CUDA torch")
    parser.add_argument("--new", help="another with the same build (default: --ref)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    groups = list(gpu_kinds.GROUPS)
    parser.add_argument("--libraries", nargs="+", choices=groups, default=groups, help="of kinds")
    parser.add_argument("--runs", type=int, default=5, help="of variance and of bert")
    add_baseline_flags(parser)
    given = parser.parse_args()
    checkouts = in_turns(given.runs, given)
    print_header("Measure", "Result")
    if "identical" in given.only:
        variance(given.ref, "--plant", "none")
    if "variance" in given.only:
        runs = [variance(given.ref, checkout=checkout) for checkout in checkouts]
        own = [run for run, checkout in zip(runs, checkouts, strict=True) if not checkout]
        print_row("foretold / real", foretold(own, "--ref", given.ref, *_VARIANCE))
    if "planted" in given.only:
        planted(given.ref, given.new or given.ref)
    if "kinds" in given.only:
        kinds(given.ref, given.new or given.ref, given.libraries)
    if "bert" in given.only:
        bert(given.ref, given.new or given.ref, checkouts)


if __name__ == "__main__":
    main()

"""`tune` on the Triton example, against a sweep of every candidate. Needs a GPU."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import abtest
from abtest.commands.tune.tunables import Tunable
from abtest.workloads.sampling import Draw, draw_cases
from abtest.workloads.suite import read_suite

SUITE = Path(__file__).parent.parent / "examples" / "tuning" / "triton_matmul.toml"


def every_candidate():
    (workload,) = read_suite(SUITE)
    shape = Tunable(workload, draw_cases(workload, Draw(), "cuda")[0])
    combinations = itertools.product(*workload.options.values())
    return list(
        filter(shape.allows, (dict(zip(workload.options, c, strict=True)) for c in combinations))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="with torch and Triton")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--compiled", help="a folder that keeps compiled kernels between searches")
    asked, candidates, runs = parser.parse_args(), every_candidate(), []
    with tempfile.TemporaryDirectory() as scratch:
        variables = {"TRITON_CACHE_DIR": asked.compiled or scratch}
        for seed in asked.seeds:
            start = time.monotonic()
            file = Path(scratch, f"{seed}.json")
            tuned = abtest.tune(
                asked.python, suite=SUITE, seed=seed, ref_var=variables, cache_file=file
            )
            runs.append(tuned.tunings)
            print(f"seed {seed}: {time.monotonic() - start:.0f} s", flush=True)
            for each in tuned.tunings:
                lost = len(each.losses)
                print(
                    f"  {each.params}: {each.trials} of {len(candidates)} tried, {lost} lost, {each.best}, {each.delta}",
                    flush=True,
                )
        request = {
            "shapes": [each.params for each in runs[0]],
            "candidates": candidates,
            "rivals": [
                [own[0].defaults, *(each.best for each in own)] for own in zip(*runs, strict=True)
            ],
        }
        judged = subprocess.run(
            [asked.python, Path(__file__).parent / "measured" / "sweep.py"],
            input=json.dumps(request),
            env=os.environ | variables | {"PYTHONPATH": str(SUITE.parent)},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    for shape, line in zip(request["shapes"], judged.stdout.splitlines(), strict=True):
        sweep = json.loads(line)
        defaults, *found = (f"{ratio - 1:+.1%}" for ratio in sweep["ratios"])
        print(f"{shape}: the sweep's best is {sweep['best']}, {sweep['seconds'] * 1e6:.1f} µs;")
        print(f"  the defaults are {defaults}, and tune's winners {', '.join(found)}")


if __name__ == "__main__":
    main()

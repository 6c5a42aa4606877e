"""Time every candidate of the Triton example with CUDA events alone, as a judge for `tune`.

Reads {"shapes", "candidates", "rivals"} on standard input. Prints, for each shape, the best
candidate and each rival's time over the best one's.
"""

import json
import multiprocessing
import os
import statistics
import sys

import torch
from tiled_matmul import matmul

NAMES = ("BLOCK_M", "BLOCK_N", "BLOCK_K", "num_stages", "num_warps")
FINALISTS, ROUNDS, CALLS = 15, 15, 10


def inputs(shape):
    sizes = ((shape["m"], shape["k"]), (shape["k"], shape["n"]))
    return [torch.randn(size, dtype=torch.float16, device="cuda") for size in sizes]


def compiles(options):
    try:
        matmul(*inputs({"m": 256, "n": 256, "k": 256}), *options)
    except Exception:
        return False
    return True


def seconds(tensors, options):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    matmul(*tensors, *options)
    torch.cuda._sleep(4_000_000)  # So that the launches are queued before the clock starts.
    start.record()
    for _ in range(CALLS):
        matmul(*tensors, *options)
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1e-3 / CALLS


def main():
    asked = json.load(sys.stdin)
    every = [tuple(each[name] for name in NAMES) for each in asked["candidates"]]
    with multiprocessing.get_context("spawn").Pool(len(os.sched_getaffinity(0))) as pool:
        usable = [each for each, ok in zip(every, pool.map(compiles, every, 4), strict=True) if ok]
    for shape, rivals in zip(asked["shapes"], asked["rivals"], strict=True):
        tensors, rivals = inputs(shape), [tuple(each[n] for n in NAMES) for each in rivals]
        rough = sorted(usable, key=lambda options: seconds(tensors, options))
        times = {options: [] for options in (*rough[:FINALISTS], *rivals)}
        for _ in range(ROUNDS):
            for options, own in times.items():
                own.append(seconds(tensors, options))
        medians = {options: statistics.median(own) for options, own in times.items()}
        best = min(medians, key=medians.get)
        ratios = [medians[rival] / medians[best] for rival in rivals]
        print(json.dumps({"best": best, "seconds": medians[best], "ratios": ratios}))


if __name__ == "__main__":
    main()

"""The race's cases. Every tool imports this, in both environments.

As a script, it prints the size at which each op takes each of the given times.
"""

import json
import os
import sys
from time import perf_counter, thread_time

import torch

torch.set_num_threads(1)


def operation(op, size):
    generator = torch.Generator().manual_seed(size)
    if op == "matmul":
        side = max(2, round(size ** (1 / 3)))
        a = torch.rand(side, side, generator=generator)
        return lambda: torch.matmul(a, a)
    x = torch.rand(size, generator=generator)
    return {
        "sort": lambda: torch.sort(x),
        "topk": lambda: torch.topk(x, 8),
        "std": lambda: torch.std(x),
    }[op]


def make(op, size, percent):
    """The call, wrapped alike on both sides. With PLANT=1 it spins `percent` longer."""
    call, share = operation(op, size), percent / 100 * int(os.environ.get("PLANT", 0))

    # By the CPU clock, the wait is like more work: it stops when the process does.
    clock = thread_time if os.environ.get("PLANT_BY") == "cpu" else perf_counter

    def wrapped():
        start = clock()
        call()
        now = clock()
        end = now + (now - start) * share
        while clock() < end:
            pass

    return wrapped


def size_for(op, seconds):
    size, errors = 4096, {}
    for _ in range(10):
        call, times = operation(op, size), []
        for _ in range(4):
            start = perf_counter()
            call()
            times.append(perf_counter() - start)
        factor = seconds / min(times)
        errors[size] = max(factor, 1 / factor)
        if errors[size] < 1.1:
            break
        size = max(8, round(size * min(factor, 30)))
    return min(errors, key=errors.get)


if __name__ == "__main__":
    print(json.dumps([size_for(op, seconds) for op, seconds in json.loads(sys.argv[1])]))

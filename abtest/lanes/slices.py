"""Alternate two workers inside their calls, by stopping and continuing them.

A turn cannot be shorter than a call, and a shared core changes its speed within a long one.
"""

import itertools
import random
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from abtest.lanes.interface import Block, Slicing
from abtest.lanes.worker_process import WorkerProcess

# The kernel's own slices of 4 ms cancelled less noise, and those of 0.5 ms no more.
_SLICE_S = 0.001


def time_in_slices(workers: Mapping[str, WorkerProcess], slicing: Slicing) -> dict[str, Block]:
    """One block of each side, by its CPU time. Empty if that is not all the time that it took."""
    deadline = time.monotonic() + slicing.patience_s
    stops: Counter[str] = Counter()
    finished: set[str] = set()
    for side in itertools.cycle(workers):
        # Each side's first is cut short, or the stops would always fall at the same places.
        seconds = _SLICE_S if stops[side] else random.uniform(0, _SLICE_S)
        if side in finished:
            time.sleep(_SLICE_S if slicing.keep_pace else 0)
        elif workers[side].run_slice(slicing.loops, seconds):
            finished.add(side)
        else:
            stops[side] += 1
        in_time = time.monotonic() < deadline
        if len(finished) == len(workers) or not in_time:
            break
    blocks = {side: worker.await_sliced() for side, worker in workers.items()}
    timed = {}
    for side, block in blocks.items():
        if block and in_time and not workers[side].frozen:
            counts = dict(block.counts)
            # The kernel counts each stop as a sleep. Any further one was the statement's own.
            if round(counts.pop("sleeps", 0) * slicing.loops) <= stops[side]:
                timed[side] = replace(block, counts=counts)
    return timed if len(timed) == len(workers) else {}

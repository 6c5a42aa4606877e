"""The truth about a kind: what a call takes in an ordinary loop, alone in a fresh interpreter."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from abtest.lanes.cpus import as_list
from benchmarks.common import MEASURED, output_of
from benchmarks.truth.kinds import Kind

LOOP_S = 2.0
_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def plain_call_s(
    kind: Kind, python: Path, folder: Path, cores: Sequence[int], seconds: float
) -> float:
    """`folder` holds one side's `lib`."""
    variables = os.environ | dict.fromkeys(_COUNTS, str(len(cores))) | {"PYTHONPATH": str(folder)}
    loop = [python, MEASURED / "plain_loop.py", seconds, kind.user_runs]
    return float(output_of(["taskset", "-c", as_list(cores), *loop], env=variables))


def ratio_in_round(number: int, ref: Path, new: Path, call_s: Callable[[Path], float]) -> float:
    """The sides take turns to go first, so that a drift favours neither."""
    order = (ref, new) if number % 2 else (new, ref)
    seconds = {folder: call_s(folder) for folder in order}
    return seconds[new] / seconds[ref]

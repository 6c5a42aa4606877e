"""Guess from a PR's files and title which built-in workloads it bears on."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from abtest.options import DEFAULT_OPS
from abtest.workloads.workload import Workload

_NOT_CODE = re.compile(r"(^|/)(tests?|testing|docs?|benchmarks)/|(^|/)test_|\.(md|rst|txt)$")
_GPU_FILE = re.compile(r"\.cuh?$|(^|/)(cuda|cudnn)/")
_CPU_FILE = re.compile(r"(^|/)(cpu|mkl|mkldnn)/")
_ON_DEVICE = {"cpu": " on the CPU", "cuda": " on the GPU"}


@dataclass(frozen=True)
class Pick:
    ops: tuple[str, ...]
    devices: tuple[str, ...]
    """Empty if the change may bear on any."""
    reasons: Sequence[str]


def _words(text: str) -> set[str]:
    """TensorTopK gives tensor, top and k, and joined neighbours such as topk."""
    words: set[str] = set()
    for name in re.findall(r"\w+", text):
        parts = [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
        words.update(parts)
        words.update(first + second for first, second in itertools.pairwise(parts))
    return words


def _devices_of(path: str) -> tuple[str, ...]:
    if _GPU_FILE.search(path):
        return ("cuda",)
    if _CPU_FILE.search(path):
        return ("cpu",)
    return ("cpu", "cuda")


def pick_workloads(title: str, changed: Sequence[str], workloads: Iterable[Workload]) -> Pick:
    code = [path for path in changed if not _NOT_CODE.search(path)]
    # Every file counts: a shared header can slow the CPU while the op's own file is for CUDA.
    devices = {device for path in code for device in _devices_of(path)}
    only = tuple(devices) if len(devices) == 1 else ()
    where = _ON_DEVICE[only[0]] if only else ""
    ops, reasons = [], []
    for workload in workloads:
        keywords = set(workload.keywords)
        files = [path for path in code if keywords & _words(PurePosixPath(path).stem)]
        named = sorted(keywords & _words(title.replace("std::", "")))
        if files or named:
            why = f"the PR changes {files[0]}" if files else f'its title says "{named[0]}"'
            ops.append(workload.name)
            reasons.append(f"Picked {workload.name}{where}, because {why}.")
    if not ops:
        return Pick(
            DEFAULT_OPS,
            (),
            ["Neither its files nor its title name an op, so the default ones run."],
        )
    return Pick(tuple(ops), only, reasons)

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
# Python code that no operator's name points to.
_BY_FOLDER = {
    "dynamo": re.compile(r"torch/(_dynamo|csrc/dynamo|fx|_subclasses|compiler)/|torch/_guards"),
    "aot_autograd": re.compile(r"torch/(_functorch|_decomp|_refs|_prims\w*)/|torch/_meta_reg"),
    "inductor": re.compile(r"torch/(_inductor|csrc/inductor)/"),
    "tiny_module": re.compile(r"torch/nn/modules/(module|container)\.py"),
}
_OPERATOR_FILE = re.compile(r"aten/src/ATen/native/.*\.(cpp|cu|mm)$")
_AFTER_OPERATORS_NAME = re.compile(r"(Kernels?|Impl|_kernel)$")
_OPERATOR_IN_TITLE = re.compile(r"\b(?:torch\.|aten::|aten\.|F\.)((?:[a-z_]+\.)*[a-z_]\w*)")
_NOT_OPERATORS = ("compile", "export", "nn", "cuda", "fx", "jit", "autograd", "distributed")
_COMPILED = frozenset({"dynamo", "aot_autograd", "inductor"})
_ON_DEVICE = {"cpu": " on the CPU", "cuda": " on the GPU"}


@dataclass(frozen=True)
class Pick:
    ops: tuple[str, ...]
    devices: tuple[str, ...]
    """Empty if the change may bear on any."""
    reasons: Sequence[str]
    not_covered: Sequence[str] = ()
    """Operators and files of the change that no built-in workload runs."""

    @property
    def compiles(self) -> bool:
        return not _COMPILED.isdisjoint(self.ops)

    @property
    def runs_operators(self) -> bool:
        return not _COMPILED.issuperset(self.ops)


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
    covered: set[str] = set()
    for workload in workloads:
        keywords = set(workload.keywords)
        files = [path for path in code if _points_to(path, workload)]
        named = sorted(keywords & _words(title.replace("std::", "")))
        if files or named:
            why = f"the PR changes {files[0]}" if files else f'its title says "{named[0]}"'
            ops.append(workload.name)
            covered.update(files, keywords, [workload.name])
            reasons.append(f"Picked {workload.name}{where}, because {why}.")
    not_covered = _not_covered(title, code, covered)
    if not ops:
        reason = "Neither its files nor its title name a built-in op, so the default ones run."
        return Pick(DEFAULT_OPS, (), [reason], not_covered)
    return Pick(tuple(ops), only, reasons, not_covered)


def _points_to(path: str, workload: Workload) -> bool:
    # A compiler's files are named after what they compile, which eager ops do not run.
    folders = [name for name, pattern in _BY_FOLDER.items() if pattern.match(path)]
    if folders:
        return workload.name in folders
    return bool(set(workload.keywords) & _words(PurePosixPath(path).stem))


def _not_covered(title: str, code: Sequence[str], covered: set[str]) -> list[str]:
    named = (name for name in _OPERATOR_IN_TITLE.findall(title) if not _words(name) & covered)
    operators = [name for name in named if name.partition(".")[0] not in _NOT_OPERATORS]
    files = (path for path in code if _OPERATOR_FILE.match(path) and path not in covered)
    operators += (_AFTER_OPERATORS_NAME.sub("", PurePosixPath(path).stem) for path in files)
    return list({name.lower(): name for name in reversed(operators)}.values())[::-1]

"""Which GPUs there are, and which of them a run uses."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from abtest.errors import AbtestError

T = TypeVar("T")

_CPU_MASK_WORDS = 64


@dataclass(frozen=True)
class Gpu:
    """A whole GPU, or one MIG instance."""

    uuid: str
    model: str
    number: int = 0
    """As CUDA numbers the visible ones, which need not be as NVML or nvidia-smi do."""
    board_uuid: str = ""
    """The physical GPU: itself, or the one that holds this MIG instance."""
    mig_path: str = ""
    """The older way to name a MIG instance: MIG-GPU-uuid/gpu instance/compute instance."""
    near_cpus: frozenset[int] = frozenset()
    exclusive: bool = False


def nvml() -> Any:
    """The initialised NVML module, or None without a driver."""
    try:
        import pynvml

        pynvml.nvmlInit()
    except Exception:
        return None
    return pynvml


def ask(query: Callable[..., T], *arguments: Any) -> T | None:
    """An NVML query that this GPU, driver or container may not support."""
    try:
        return query(*arguments)
    except sys.modules["pynvml"].NVMLError:
        return None


def inventory() -> list[Gpu]:
    """Every GPU that can compute, boards in CUDA's order, whatever CUDA_VISIBLE_DEVICES says."""
    library = nvml()
    if library is None:
        return []
    handles = [
        ask(library.nvmlDeviceGetHandleByIndex, i) for i in range(library.nvmlDeviceGetCount())
    ]
    gpus = [gpu for handle in handles if handle is not None for gpu in _gpus_on(library, handle)]
    if len({gpu.board_uuid for gpu in gpus}) < 2:
        return gpus
    rank = {uuid: position for position, uuid in enumerate(cuda_order())}
    return sorted(gpus, key=lambda gpu: rank.get(gpu.board_uuid, len(rank)))


def _gpus_on(library: Any, handle: Any) -> Iterator[Gpu]:
    uuid = library.nvmlDeviceGetUUID(handle)
    words = ask(library.nvmlDeviceGetCpuAffinity, handle, _CPU_MASK_WORDS) or ()
    near = {64 * i + bit for i, word in enumerate(words) for bit in range(64) if word >> bit & 1}
    compute_mode = ask(library.nvmlDeviceGetComputeMode, handle)
    board = Gpu(
        uuid=uuid,
        model=library.nvmlDeviceGetName(handle),
        board_uuid=uuid,
        near_cpus=frozenset(near),
        exclusive=compute_mode == library.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
    )
    uses_mig, _after_next_reset = ask(library.nvmlDeviceGetMigMode, handle) or (False, False)
    if not uses_mig:
        yield board
        return
    for index in range(library.nvmlDeviceGetMaxMigDeviceCount(handle)):
        if (part := ask(library.nvmlDeviceGetMigDeviceHandleByIndex, handle, index)) is not None:
            gpu_instance = library.nvmlDeviceGetGpuInstanceId(part)
            compute_instance = library.nvmlDeviceGetComputeInstanceId(part)
            yield replace(
                board,
                uuid=library.nvmlDeviceGetUUID(part),
                model=library.nvmlDeviceGetName(part),
                mig_path=f"MIG-{uuid}/{gpu_instance}/{compute_instance}",
            )


def cuda_order() -> list[str]:
    """UUIDs as CUDA numbers them. Asked in another process, to keep the driver out of this one."""
    variables = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    command = [sys.executable, "-IS", str(Path(__file__).with_name("cuda_order.py"))]
    try:
        return subprocess.run(
            command, env=variables, capture_output=True, text=True, timeout=60
        ).stdout.split()
    except subprocess.TimeoutExpired:
        return []


def visible(gpus: Sequence[Gpu], inherited: str | None) -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES lets through, numbered as CUDA would number them."""
    seen = gpus if inherited is None else _listed(gpus, inherited.split(","))
    return [replace(gpu, number=number) for number, gpu in enumerate(seen)]


def _listed(gpus: Sequence[Gpu], entries: Sequence[str]) -> list[Gpu]:
    boards = [next(parts) for _, parts in groupby(gpus, lambda gpu: gpu.board_uuid)]
    listed: list[Gpu] = []
    for entry in entries:
        gpu = _named(entry.strip(), boards, gpus)
        if gpu is None:
            break  # CUDA ignores an invalid entry and all that follow.
        if gpu in listed:
            return []  # And it refuses a list with repeats.
        listed.append(gpu)
    return listed


def visible_gpus() -> list[Gpu]:
    inherited = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [] if inherited == "" else visible(inventory(), inherited)


def _named(entry: str, numbered: Sequence[Gpu], gpus: Sequence[Gpu]) -> Gpu | None:
    if entry.isdecimal():
        return numbered[int(entry)] if int(entry) < len(numbered) else None
    if not entry.startswith(("GPU-", "MIG-")):
        return None
    matches = [gpu for gpu in gpus if gpu.uuid.startswith(entry) or gpu.mig_path == entry]
    on_board = [gpu for gpu in gpus if gpu.board_uuid.startswith(entry)]
    if len({gpu.board_uuid for gpu in on_board}) == 1:
        return on_board[0]
    return matches[0] if len(matches) == 1 else None


def choose(
    gpus: Sequence[Gpu], named: Sequence[str], count: int | None
) -> tuple[list[Gpu], list[str]]:
    """The GPUs for `--gpus` or `--num-gpus`, and a sentence on each thing that is missing."""
    if named and count is not None and count != len(named):
        raise AbtestError(f"--gpus names {len(named)} GPUs, but --num-gpus is {count}.")
    for entry in named:
        if not (entry.isdecimal() or entry.startswith(("GPU-", "MIG-"))):
            raise AbtestError(f"--gpus: expected numbers or UUIDs, got {entry!r}.")
    found = {entry: _named(entry, gpus, gpus) for entry in named}
    chosen = list(dict.fromkeys(gpu for gpu in found.values() if gpu)) if named else list(gpus)
    # One case's replicates come from every lane, and a ratio on one model says little of another.
    alike = [gpu for gpu in chosen if gpu.model == chosen[0].model][:count]
    shortfalls = []
    if missing := [entry for entry, gpu in found.items() if gpu is None]:
        shortfalls.append(f"There is no GPU {', '.join(missing)} among the {len(gpus)} visible.")
    if named and len(alike) < len(chosen):
        shortfalls.append(f"Only the GPUs of the first model named ({alike[0].model}) are used.")
    if not named and count and len(alike) < count:
        like = f" of one model ({alike[0].model})" if len(alike) < len(chosen) else ""
        shortfalls.append(f"Found {len(alike)} of the {count} GPUs asked for{like}.")
    return alike, shortfalls

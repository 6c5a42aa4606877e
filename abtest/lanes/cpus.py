"""The cores and memory that this process may use."""

import contextlib
import os
import platform
import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import psutil

from abtest.errors import AbtestError
from abtest.lanes import cgroup
from abtest.options import values

CAN_PIN = hasattr(os, "sched_setaffinity")
# macOS's system libraries, which numpy and torch load, crash in a child that has not exec'd.
CAN_FORK_AFTER_IMPORTS = sys.platform != "darwin"
_USABLE_MEMORY_SHARE = 0.8


def system_caveats() -> list[str]:
    caveats = []
    if not CAN_PIN:
        caveats.append("This system cannot pin processes to cores, so the timings are noisier.")
    if not CAN_FORK_AFTER_IMPORTS:
        caveats.append(
            "This system cannot fork safely after imports, so each worker imports for itself, and "
            "runs take longer."
        )
    return caveats


def system_name() -> str:
    return f"{platform.system()} {platform.release()} {platform.machine()}"


def allowed_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0) if CAN_PIN else range(os.cpu_count() or 1))


def pin(task: int, cpus: Collection[int]) -> None:
    """Pin one thread; 0 is the calling one. It may have just ended."""
    if CAN_PIN:
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(task, cpus)


def siblings(cpu: int, root: Path = Path("/")) -> tuple[int, ...]:
    """The logical CPUs on the same physical core, this one included."""
    file = root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
    return values.cores(cgroup.read_or_empty(file) or str(cpu))


def physical_cores(
    asked: Sequence[int], allowed: Sequence[int], root: Path = Path("/")
) -> list[int]:
    """One logical CPU from each physical core, since two on one core slow each other."""
    if outside := sorted(set(asked) - set(allowed)):
        raise AbtestError(
            f"--cpus: this process may not use {as_list(outside)}; it may use {as_list(allowed)}."
        )
    cores: dict[tuple[int, ...], int] = {}
    for cpu in asked or allowed:
        cores.setdefault(siblings(cpu, root), cpu)
    return list(cores.values())


def as_list(cpus: Sequence[int]) -> str:
    """As taskset writes it: 0,2-7."""
    members = set(cpus)
    starts = [cpu for cpu in cpus if cpu - 1 not in members]
    ends = [cpu for cpu in cpus if cpu + 1 not in members]
    spans = zip(starts, ends, strict=True)
    return ",".join(f"{start}-{end}" if end > start else str(start) for start, end in spans)


def usable_memory() -> int:
    return int(_USABLE_MEMORY_SHARE * min(psutil.virtual_memory().available, cgroup.memory_left()))


def cpu_model() -> str:
    match = re.search(r"model name\s*: (.+)", cgroup.read_or_empty(Path("/proc/cpuinfo")))
    return match[1] if match else platform.processor() or platform.machine()


def cpu_design() -> str:
    """What tells CPUs apart where a cloud, or ARM, gives them all one name."""
    info = cgroup.read_or_empty(Path("/proc/cpuinfo")).partition("\n\n")[0]
    numbers = re.findall(r"^(?:cpu family|model|CPU implementer|CPU part)\s*: (\S+)", info, re.M)
    vectors = re.findall(r"\b(?:avx2|avx512f|amx_tile|sve2?)\b", info)
    return " ".join(["/".join(numbers), *sorted(vectors)]).strip()


def cpu_name(model: str, design: str) -> str:
    return f"{model} ({design})" if design else model


def own_cpu_name() -> str:
    return cpu_name(cpu_model(), cpu_design())

"""What about this machine bears on measuring, and what to do about it."""

import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from abtest.environments import conda
from abtest.lanes import cgroup, cpus, gpus, valgrind
from abtest.lanes.cgroup import read_or_empty
from abtest.lanes.gpu_watch import clock_reasons, throttled_by
from abtest.system.home import home

_BUSY_PERCENT = 30
_ROOM_FOR_A_BUILD_GIB = 20
# The programs that a tool consists of, and why to have it.
_TOOLS = {
    "git": (("git",), "--pr and git:REV need it."),
    "c++": (("cc", "c++"), "Building native code needs a compiler."),
    "ccache": (("ccache",), "Install it, so that two source builds share compiled files."),
}


@dataclass(frozen=True)
class Check:
    topic: str
    finding: str
    advice: str = ""
    fine: bool = True


def checks() -> Iterator[Check]:
    yield from cpu_checks(cpus.allowed_cpus())
    yield _load()
    yield from gpu_checks()
    yield _installers()
    yield from _tools()
    yield _valgrind()
    yield _room_at_home()


def cpu_checks(allowed: list[int], root: Path = Path("/")) -> Iterator[Check]:
    cores = cpus.physical_cores((), allowed, root)
    settings = root / "sys/devices/system/cpu"
    yield _cores(cores, cgroup.cpu_quota(root))
    yield _smt(cores, root)
    yield _governor(cores, settings)
    if _has_turbo(settings):
        advice = "Taking turns cancels most of it. Turn it off for thresholds near 1%."
        yield Check("turbo", "on", advice)


def _cores(cores: list[int], quota: float) -> Check:
    found = f"{cpus.cpu_model()}: {len(cores)} physical ({cpus.as_list(cores)})"
    if quota != math.inf:
        found += f", with a quota of {quota:g}"
    if quota < 1:
        advice = "The quota pauses workers mid-call. Raise it to 1 or more."
        return Check("cores", found, advice, fine=False)
    lanes = max(1, int(min(len(cores), quota)))
    return Check("cores", found, f"A run uses up to {lanes} lanes. --cpus narrows that.")


def _smt(cores: list[int], root: Path) -> Check:
    if any(len(cpus.siblings(cpu, root)) > 1 for cpu in cores):
        advice = "Lanes use one thread of each core. Keep other programs off the siblings."
        return Check("SMT", "on", advice)
    return Check("SMT", "off, or hidden by a hypervisor")


def _governor(cores: list[int], settings: Path) -> Check:
    governors = {read_or_empty(settings / f"cpu{cpu}/cpufreq/scaling_governor") for cpu in cores}
    governors.discard("")
    if not governors:
        return Check("governor", "not exposed here")
    if governors == {"performance"}:
        return Check("governor", "performance")
    advice = "Clocks will vary. As root: cpupower frequency-set -g performance"
    return Check("governor", ", ".join(sorted(governors)), advice, fine=False)


def _has_turbo(settings: Path) -> bool:
    return (
        read_or_empty(settings / "intel_pstate/no_turbo") == "0"
        or read_or_empty(settings / "cpufreq/boost") == "1"
    )


def _load() -> Check:
    shares = psutil.cpu_percent(interval=0.3, percpu=True)
    busy = [cpu for cpu in cpus.allowed_cpus() if cpu < len(shares) and shares[cpu] > _BUSY_PERCENT]
    memory = cpus.usable_memory() / 2**30
    found = f"{os.getloadavg()[0]:.1f} over a minute; {memory:.1f} GiB of memory usable"
    if busy:
        advice = f"Cores {cpus.as_list(busy)} are busy, which slows runs. Avoid them with --cpus."
        return Check("load", found, advice, fine=False)
    return Check("load", found)


def gpu_checks() -> Iterator[Check]:
    library, visible = gpus.nvml(), gpus.visible_gpus()
    if library is None:
        advice = "Only CPU cases run. In a container, pass the GPUs in."
        yield Check("GPUs", "no NVIDIA driver", advice)
        return
    if not visible:
        advice = "Only CPU cases run."
        if (setting := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            advice = f"CUDA_VISIBLE_DEVICES={setting} hides them."
        yield Check("GPUs", "none visible", advice, fine=False)
    for gpu in visible:
        yield _gpu_use(library, gpu)
        yield _gpu_clocks(library, gpu)


def _gpu_use(library: Any, gpu: gpus.Gpu) -> Check:
    handle = library.nvmlDeviceGetHandleByUUID(gpu.uuid)
    others = len(gpus.ask(library.nvmlDeviceGetComputeRunningProcesses, handle) or ())
    topic = f"GPU {gpu.number}"
    if others:
        noun = "process" if others == 1 else "processes"
        advice = "Choose an idle one with --gpus, or expect caveats."
        return Check(topic, f"{gpu.model}, in use by {others} other {noun}", advice, fine=False)
    if gpu.exclusive:
        advice = "The sides take turns by process, which is slow. Use the default mode."
        return Check(topic, f"{gpu.model}, in exclusive-process mode", advice, fine=False)
    return Check(topic, f"{gpu.model}, idle")


def _gpu_clocks(library: Any, gpu: gpus.Gpu) -> Check:
    board = library.nvmlDeviceGetHandleByUUID(gpu.board_uuid)
    current = gpus.ask(library.nvmlDeviceGetClockInfo, board, library.NVML_CLOCK_SM)
    highest = gpus.ask(library.nvmlDeviceGetMaxClockInfo, board, library.NVML_CLOCK_SM)
    found = f"{current or '?'} of {highest or '?'} MHz"
    if reasons := throttled_by(clock_reasons(library, board)):
        advice = "Check its cooling and power. On your own GPU, try --gpu-lockdown."
        return Check("clocks", f"{found}, throttled by {reasons}", advice, fine=False)
    return Check("clocks", found, "On a GPU of your own, --gpu-lockdown holds them steady.")


def _installers() -> Check:
    program = conda.installer()
    for_conda = Path(program).name if program else "py-rattler"
    return Check("installers", f"uv for venvs; {for_conda} for conda")


def _tools() -> Iterator[Check]:
    for tool, (programs, advice) in _TOOLS.items():
        if all(map(shutil.which, programs)):
            yield Check(tool, "found")
        else:
            yield Check(tool, "missing", advice, fine=False)


def _valgrind() -> Check:
    if valgrind.find():
        return Check("valgrind", "found", "--metric instructions is steady on a noisy machine.")
    advice = f"--metric instructions needs it. {valgrind.HOW_TO_GET_IT}"
    return Check("valgrind", "missing", advice, fine=False)


def _room_at_home() -> Check:
    nearest_existing = next(folder for folder in (home(), *home().parents) if folder.exists())
    free_gib = shutil.disk_usage(nearest_existing).free / 2**30
    found = f"{home()}, {free_gib:.0f} GiB free"
    if free_gib > _ROOM_FOR_A_BUILD_GIB:
        return Check("home", found)
    advice = "Run `abtest env prune`, or point ABTEST_HOME elsewhere."
    return Check("home", found, advice, fine=False)

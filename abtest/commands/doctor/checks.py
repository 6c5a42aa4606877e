"""What about this machine bears on measuring, and what to do about it."""

import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from abtest.environments import conda
from abtest.lanes import cgroup, cpus, gpus
from abtest.lanes.cgroup import read_or_empty
from abtest.lanes.gpu_watch import clock_reasons, throttled_by
from abtest.system.home import home

_BUSY_PERCENT = 30
_ROOM_FOR_A_BUILD_GIB = 20


@dataclass(frozen=True)
class Check:
    topic: str
    finding: str
    advice: str
    fine: bool = True


def checks() -> Iterator[Check]:
    yield from cpu_checks(cpus.allowed_cpus())
    yield _load()
    yield from gpu_checks()
    yield from _tools()


def cpu_checks(allowed: list[int], root: Path = Path("/")) -> Iterator[Check]:
    cores, quota = cpus.physical_cores((), allowed, root), cgroup.cpu_quota(root)
    lanes = max(1, int(min(len(cores), quota)))
    found = f"{cpus.cpu_model()}: {len(cores)} physical ({cpus.as_list(cores)})"
    found += "" if quota == math.inf else f", with a quota of {quota:g}"
    if quota < 1:
        yield Check(
            "cores", found, "The quota pauses workers mid-call. Raise it to 1 or more.", False
        )
    else:
        yield Check("cores", found, f"A run uses up to {lanes} lanes. --cpus narrows that.")
    if any(len(cpus.siblings(cpu, root)) > 1 for cpu in cores):
        advice = "Lanes use one thread of each core. Keep other programs off the siblings."
        yield Check("SMT", "on", advice)
    else:
        yield Check("SMT", "off, or hidden by a hypervisor", "")
    folder = root / "sys/devices/system/cpu"
    governors = {read_or_empty(folder / f"cpu{cpu}/cpufreq/scaling_governor") for cpu in cores} - {
        ""
    }
    if governors - {"performance"}:
        advice = "Clocks will vary. As root: cpupower frequency-set -g performance"
        yield Check("governor", ", ".join(sorted(governors)), advice, False)
    else:
        yield Check("governor", "performance" if governors else "not exposed here", "")
    if (
        read_or_empty(folder / "intel_pstate/no_turbo") == "0"
        or read_or_empty(folder / "cpufreq/boost") == "1"
    ):
        yield Check(
            "turbo", "on", "Taking turns cancels most of it. Turn it off for thresholds near 1%."
        )


def _load() -> Check:
    shares = psutil.cpu_percent(interval=0.3, percpu=True)
    busy = [cpu for cpu in cpus.allowed_cpus() if cpu < len(shares) and shares[cpu] > _BUSY_PERCENT]
    memory = cpus.usable_memory() / 2**30
    found = f"{os.getloadavg()[0]:.1f} over a minute; {memory:.1f} GiB of memory usable"
    if busy:
        advice = f"Cores {cpus.as_list(busy)} are busy, which slows runs. Avoid them with --cpus."
        return Check("load", found, advice, False)
    return Check("load", found, "")


def gpu_checks() -> Iterator[Check]:
    library, visible = gpus.nvml(), gpus.visible_gpus()
    if library is None:
        yield Check(
            "GPUs", "no NVIDIA driver", "Only CPU cases run. In a container, pass the GPUs in."
        )
        return
    if not visible:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
        advice = (
            "Only CPU cases run."
            if hidden is None
            else f"CUDA_VISIBLE_DEVICES={hidden} hides them."
        )
        yield Check("GPUs", "none visible", advice, False)
    for gpu in visible:
        own, board = (
            library.nvmlDeviceGetHandleByUUID(uuid) for uuid in (gpu.uuid, gpu.board_uuid)
        )
        others = len(gpus.ask(library.nvmlDeviceGetComputeRunningProcesses, own) or ())
        topic = f"GPU {gpu.number}"
        if others:
            advice = "Choose an idle one with --gpus, or expect caveats."
            yield Check(
                topic,
                f"{gpu.model}, in use by {others} other process{'es' * (others > 1)}",
                advice,
                False,
            )
        elif gpu.exclusive:
            advice = "The sides take turns by process, which is slow. Use the default mode."
            yield Check(topic, f"{gpu.model}, in exclusive-process mode", advice, False)
        else:
            yield Check(topic, f"{gpu.model}, idle", "")
        queries = (library.nvmlDeviceGetClockInfo, library.nvmlDeviceGetMaxClockInfo)
        found = "{} of {} MHz".format(
            *(gpus.ask(q, board, library.NVML_CLOCK_SM) or "?" for q in queries)
        )
        if reasons := throttled_by(clock_reasons(library, board)):
            advice = "Check its cooling and power. On your own GPU, try --gpu-lockdown."
            yield Check("clocks", f"{found}, throttled by {reasons}", advice, False)
        else:
            yield Check("clocks", found, "On a GPU of your own, --gpu-lockdown holds them steady.")


def _tools() -> Iterator[Check]:
    program = conda.installer()
    found = f"uv for venvs; {Path(program).name if program else 'py-rattler'} for conda"
    yield Check("installers", found, "")
    for tools, advice in (
        (("git",), "--pr and git:REV need it."),
        (("cc", "c++"), "Building native code needs a compiler."),
        (("ccache",), "Install it, so that two source builds share compiled files."),
    ):
        missing = not all(map(shutil.which, tools))
        yield Check(
            tools[-1], "missing" if missing else "found", advice if missing else "", not missing
        )
    free = shutil.disk_usage(next(p for p in (home(), *home().parents) if p.exists())).free / 2**30
    roomy = free > _ROOM_FOR_A_BUILD_GIB
    advice = "" if roomy else "Run `abtest env prune`, or point ABTEST_HOME elsewhere."
    yield Check("home", f"{home()}, {free:.0f} GiB free", advice, roomy)

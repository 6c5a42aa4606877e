"""The truth: `plain_metric.py METRIC DEVICE` prints what an ordinary program finds for `lib.f`."""

import resource
import sys
import time

metric, device = sys.argv[1:]
began = time.perf_counter()
import lib  # noqa: E402

import_s = time.perf_counter() - began
levels = []


def status(name):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(name))


def wait():
    if device == "cuda":
        lib.torch.cuda.synchronize()


def held():
    """The most so far, between calls."""
    wait()
    free, total = lib.torch.cuda.mem_get_info() if device == "cuda" else (0, 0)
    levels.append(status("VmRSS") + total - free)
    return max(levels)


def call_for(seconds):
    """Or until a fast leak has taken half a gigabyte."""
    calls, end, most = 0, time.perf_counter() + seconds, held() + 2**29
    while time.perf_counter() < end and held() < most:
        batch = 1 + calls // 10
        for _ in range(batch):
            lib.f()
        calls += batch
    return calls


def leak():
    call_for(1.0)
    before = held()
    calls = call_for(1.5)
    return (held() - before) / calls


def peak_memory():
    before = status("VmRSS")
    lib.f()
    if device == "cuda":
        return lib.torch.cuda.max_memory_allocated()
    return status("VmHWM") - before + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


def first_call():
    began = time.perf_counter()
    lib.f()
    wait()
    return time.perf_counter() - began


print(import_s if metric == "import" else globals()[metric]())

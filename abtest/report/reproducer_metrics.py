"""How a reproducer reads each metric, with what a plain program has at hand."""

import ast
from pathlib import Path

from abtest.lanes import compile_caches
from abtest.model.case import Case
from abtest.model.metrics import FIRST_CALL, INSTRUCTIONS, LEAK, PEAK_MEMORY, TIME, Metric
from abtest.report.reproducer_calls import Gauge

_TIME = """
from time import perf_counter

for seconds in (0.1, 1.5):  # The first round warms up.
    calls, spent, end = 0, 0.0, perf_counter() + seconds
    while not calls or perf_counter() < end:
        RESTORE
        start = perf_counter()
        CALL
        calls, spent = calls + 1, spent + perf_counter() - start
print(f"{spent / calls * 1e6:.2f} us a call")
"""

# The helpers that start such a process keep their bytecode there.
_SCRATCH = """
import tempfile

_scratch = tempfile.TemporaryDirectory()
os.environ["ABTEST_SCRATCH"] = os.path.join(_scratch.name, "side")
"""

_TIME_OF_PROCESS = """
from statistics import median

seconds = []
for _ in range(7):
    CALL
    seconds.append(abtest_process.latest.seconds)  # Without the interpreter's start.
print(f"{median(seconds) * 1e3:.3f} ms")
"""

_LEAK = '''
import ctypes, gc, os, re, sys, tempfile
from time import perf_counter

libc = ctypes.CDLL(None)

class Heap(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]

def by_malloc():
    if not hasattr(libc, "mallinfo2"):  # It came with glibc 2.33.
        return 0
    libc.mallinfo2.restype = Heap
    sizes = libc.mallinfo2().sizes
    return sizes[4] + sizes[7]  # hblkhd and uordblks

def by_python():
    """Its pools for small objects tell their size only on standard error."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as report:
        os.dup2(report.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(stderr, 2)
        os.close(stderr)
        report.seek(0)
        found = re.search(rb"bytes in allocated blocks\\s*=\\s*([\\d,]+)", report.read())
    return int(found[1].replace(b",", b"")) if found else 0

def held():
    if gc.isenabled():
        gc.collect()
    # Python's cache of attribute names may take many calls to fill.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    allocated = by_malloc() + by_python()
    with open("/proc/self/status") as status:
        sizes = re.findall(r"(?:RssAnon|RssShmem|VmSwap):\\s*(\\d+)", status.read())
    resident = 1024 * sum(int(size) for size in sizes)
    ON_GPU allocated += torch.cuda.memory_allocated()
    ON_GPU free, total = torch.cuda.mem_get_info()
    ON_GPU resident += total - free
    return allocated, resident

# Each round is twice as long as the one before. Only the last counts, so a cache can fill.
calls, grown, end = 1, 0, perf_counter() + 2
while calls < 4 or (perf_counter() < end and grown < 2**27):
    calls, before = 2 * calls, held()
    for _ in range(calls):
        RESTORE
        CALL
    allocated, resident = (now - then for now, then in zip(held(), before))
    # Resident memory is coarse, but it also shows mappings and other allocators.
    grown = resident if resident > 2**19 + 2 * max(0, allocated) else max(0, allocated)
print(f"{grown / calls:.1f} bytes kept a call")
print(f"Over the last {calls} calls: {allocated:+} bytes allocated, {resident:+} resident")
'''

_PEAK_MEMORY = '''
import ctypes, glob, re, threading

def read(path):
    try:
        with open(path) as file:
            return file.read()
    except OSError:  # The process has ended.
        return ""

def size(name, path):
    found = re.search(name + r":\\s*(\\d+) kB", read(path))
    return 1024 * int(found[1]) if found else 0

def in_children(parent="self"):
    """The pages that each descendant alone has written to."""
    children = " ".join(read(path) for path in glob.glob(f"/proc/{parent}/task/*/children"))
    return sum(
        size("Private_Dirty", f"/proc/{child}/smaps_rollup") + in_children(child)
        for child in children.split()
        # Until it has started its program, a child may show its parent's memory.
        if read(f"/proc/{child}/statm") != read(f"/proc/{parent}/statm")
    )

def watch_children():
    while not ended.wait(0.001):
        seen.append(in_children())

libc, peaks = ctypes.CDLL(None), []
for _ in range(4):
    RESTORE
    seen, ended = [in_children()], threading.Event()
    watcher = threading.Thread(target=watch_children, daemon=True)
    watcher.start()
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)  # Or the call could reuse pages that are already counted.
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")  # Starts a new high-water mark.
    before = size("VmHWM", "/proc/self/status")
    ON_GPU torch.cuda.reset_peak_memory_stats()
    ON_GPU before += torch.cuda.memory_allocated()
    CALL
    peak = size("VmHWM", "/proc/self/status")
    ON_GPU peak += torch.cuda.max_memory_allocated()
    ended.set()
    watcher.join()
    peaks.append(max(0, peak - before) + max(seen) - seen[0])
print(f"{sorted(peaks[1:])[1] / 2**20:.2f} MiB at the peak of a call")  # The first warms up.
'''

_COLD_CACHES = """
import tempfile

# The compilers start with empty caches.
_caches = tempfile.TemporaryDirectory()
for _name in (
{names}
):
    os.environ[_name] = os.path.join(_caches.name, _name)
"""

_FIRST_CALL = """
first, *later = (_once(restore)[0] for _ in range(3))
in_setup = globals().get("abtest_compile_s") or 0.0  # For a backend that compiles there.
extra = max(0.0, first - min(later)) + in_setup
print(f"{extra:.4f} s extra on the first call")
print(f"The first call took {first:.6f} s, and a later one {min(later):.6f} s")
"""

_UNDER_VALGRIND = '''
def _count_instructions():
    """Run this script again under Valgrind, which writes its count at each `os.getpgrp()`."""
    import re, shutil, statistics, subprocess, sys, tempfile
    from pathlib import Path

    if not shutil.which("valgrind"):
        sys.exit("This needs Valgrind: apt install valgrind")
    with tempfile.TemporaryDirectory() as folder:
        command = ["valgrind", "-q", "--tool=callgrind", "--dump-before=getpgrp"]
        command += ["--instr-atstart=no"]  # So that the setup is less slow.
        command += [f"--callgrind-out-file={folder}/%p", sys.executable, *sys.argv]
        variables = {"PYTHONHASHSEED": "0", **os.environ, "COUNTS_FOLDER": folder}
        counted = subprocess.Popen(command, env=variables)
        if counted.wait():
            sys.exit(counted.returncode)
        calls = int(Path(folder, "calls").read_text())
        dumps = sorted(Path(folder).glob(f"{counted.pid}.*"), key=lambda p: int(p.suffix[1:]))
        texts = [dump.read_bytes() for dump in dumps[-15:]]
    counts = [int(re.search(rb"\\nsummary: (\\d+)", text)[1]) for text in texts]
    full, empty = statistics.median(counts[1::3]), statistics.median(counts[2::3])
    print(f"{(full - empty) / calls:.0f} instructions a call")
    sys.exit()

if "COUNTS_FOLDER" not in os.environ:
    _count_instructions()
'''

_INSTRUCTIONS = """
import os, subprocess
from time import perf_counter

def nothing():
    pass

words = ["vgdb", f"--pid={os.getpid()}", "--max-invoke-ms=0", "instrumentation", "on"]
switch = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
while switch.poll() is None:
    pass  # Valgrind listens only while the program runs.
if switch.returncode:
    raise SystemExit(f"Valgrind did not start to count: {switch.stderr.read()}")
calls, end = 0, perf_counter() + 0.3
while calls < 3 or perf_counter() < end:  # To warm up.
    RESTORE
    CALL
    calls += 1
IF_RESTORED calls = 1  # Putting the inputs back is not to be counted.
for _ in range(5):
    RESTORE
    os.getpgrp()
    for _ in range(calls):
        CALL
    os.getpgrp()
    for _ in range(calls):  # The loop's own cost.
        nothing()
    os.getpgrp()
with open(os.path.join(os.environ["COUNTS_FOLDER"], "calls"), "w") as file:
    file.write(str(calls))
"""

_OWN_AFTER_FIRST_CALL = """
result = _once(restore, keep=True)[1]
"""

# Such a number is about the calls so far.
_OWN_AFTER_TURNS = """
result = None
for _ in range(10):
    _once(restore)
"""

_OWN = """
for label, read in _metrics.items():
    print(f"{float(read(result)):.12g} {label}")
"""


def gauge_for(case: Case, metric: str) -> Gauge:
    """In the place of its time, an untimed case shows all of its own numbers."""
    is_any = metric == TIME and not case.timed
    if own := [m for m in case.metrics if m.code and (is_any or m.name == metric)]:
        return _own_gauge(own)
    caches = "\n".join(f'    "{name}",' for name in compile_caches.variables(Path(), cold=True))
    gauges = {
        TIME: Gauge(_TIME_OF_PROCESS, _SCRATCH) if case.whole_process else Gauge(_TIME),
        LEAK.name: Gauge(_LEAK),
        PEAK_MEMORY.name: Gauge(_PEAK_MEMORY),
        FIRST_CALL.name: Gauge(_FIRST_CALL, _COLD_CACHES.format(names=caches), sees_first=True),
        INSTRUCTIONS.name: Gauge(_INSTRUCTIONS, _UNDER_VALGRIND),
    }
    return gauges[metric]


def _own_gauge(metrics: list[Metric]) -> Gauge:
    # Outside `_measure`, whose variables would hide the case's.
    lines = ["_metrics = {"]
    for metric in metrics:
        label = f"{metric.unit} ({metric.name})" if metric.unit else metric.name
        expression = ast.unparse(ast.parse(metric.code.strip(), mode="eval"))
        lines.append(f"    {label!r}: lambda result: ({expression}),")
    calls = _OWN_AFTER_TURNS if all(m.from_turns for m in metrics) else _OWN_AFTER_FIRST_CALL
    return Gauge(calls.rstrip() + _OWN, readers="\n".join([*lines, "}"]), sees_first=True)

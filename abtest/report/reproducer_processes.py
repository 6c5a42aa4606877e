"""The reproducer of an `--import` or a `--command`, which starts it as a plain program would."""

import ast
from collections.abc import Sequence
from pathlib import Path

from abtest.model.case import Case
from abtest.model.metrics import PEAK_MEMORY, TIME

_START = """
import statistics, subprocess, sys, tempfile, time

# A first run fills this with bytecode, since one environment may come compiled and the other not.
scratch = tempfile.TemporaryDirectory()
os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(scratch.name, "bytecode")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
"""

_IMPORT = """
# For each module's share: python -X importtime -c 'import {module}'
code = {code}
words = [sys.executable, "-c", code]
"""

_TIMED_IMPORT = """\
import sys, time
sys.path[:] = [*filter(None, sys.path), *{paths!r}]
start = time.perf_counter()
import {module}
print("\\n", time.perf_counter() - start, file=sys.__stdout__, flush=True)
__import__("os")._exit(0)
"""

_COMMAND = """
import shutil, sysconfig

words = [shutil.which("bash") or "/bin/sh", "-c", {command!r}]
# As if this environment were active.
folders = [sysconfig.get_path("scripts")]
if sys.prefix == sys.base_prefix:  # Outside a venv, `python` may be another one.
    folders.insert(0, scratch.name)
    for name in ("python", "python3"):
        os.symlink(sys.executable, os.path.join(scratch.name, name))
os.environ["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", os.defpath)])
"""

_PATHS_LAST = """
# These come after what is installed, which PYTHONPATH itself cannot do.
with open(os.path.join(scratch.name, "sitecustomize.py"), "w") as file:
    file.write({code!r})
os.environ["PYTHONPATH"] = scratch.name
"""

_HELD_BY_TREE = '''
import glob, re

def read(path):
    try:
        with open(path) as file:
            return file.read()
    except OSError:  # The process has ended.
        return ""

def family(pid):
    children = " ".join(map(read, glob.glob(f"/proc/{pid}/task/*/children"))).split()
    # Until it has started its program, a child may show its parent's memory.
    own = (c for c in children if read(f"/proc/{c}/statm") != read(f"/proc/{pid}/statm"))
    return [pid, *(member for child in own for member in family(child))]

def held_by(pids):
    """What they share counts once. The kernel's own peak is only that of the largest."""
    def size(pid, file, names):
        sizes = re.findall(rf"(?:{names}):\\s*(\\d+) kB", read(f"/proc/{pid}/{file}"))
        return 1024 * sum(map(int, sizes))

    libraries = max(size(pid, "status", "RssFile") for pid in pids)
    return libraries + sum(size(pid, "smaps_rollup", "Pss_Anon|Pss_Shmem") for pid in pids)
'''

_RUN = """
def run():
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        # With `preexec_fn` it is a real fork, whose peak leaves out most of this script's memory.
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, preexec_fn=int)
{watch}        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"It failed, with exit code {{child.returncode}}.")
{value}

run()
values, end = [], time.perf_counter() + 1.5
while len(values) < 3 or time.perf_counter() < end:
    values.append(run())
{shown}
"""

_WATCH = """\
        peak = 0
        while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max(peak, held_by(family(child.pid)))
            time.sleep(0.005)
"""

# For each metric: how a run's value is returned, and how all of them are printed.
_READINGS = {
    TIME: (
        "        return time.perf_counter() - start",
        'print(f"{statistics.median(values) * 1e3:.2f} ms")',
    ),
    "cpu_time": (
        "        return usage.ru_utime + usage.ru_stime",
        'print(f"{statistics.median(values) * 1e3:.2f} ms of CPU time")',
    ),
    PEAK_MEMORY.name: (
        "        return max(peak, 1024 * usage.ru_maxrss)",
        'print(f"{max(values) / 2**20:.2f} MiB at the peak")',
    ),
}
_TIME_FROM_INSIDE = "        output.seek(0)\n        return float(output.read().split()[-1])"


def process_parts(case: Case, paths: Sequence[Path], metric: str) -> list[str]:
    """Its paragraphs. Empty for any other case, such as asv's `timeraw_*`."""
    if not case.whole_process or metric not in _READINGS:
        return []
    folders, (value, shown) = [str(path) for path in paths], _READINGS[metric]
    if (module := _argument_of("cold_import", case)) is not None:
        lines = _TIMED_IMPORT.format(module=module, paths=folders).splitlines(keepends=True)
        code = "(\n" + "".join(f"    {line!r}\n" for line in lines) + ")"
        start = [_IMPORT.format(module=module, code=code)]
        value = _TIME_FROM_INSIDE if metric == TIME else value
    elif (command := _argument_of("Command", case)) is not None:
        start = [_COMMAND.format(command=command)]
        if folders:
            start.append(_PATHS_LAST.format(code=f"import sys; sys.path += {folders!a}"))
    else:
        return []
    weighs = metric == PEAK_MEMORY.name
    run = _RUN.format(watch=_WATCH if weighs else "", value=value, shown=shown)
    return [_START, *start, _HELD_BY_TREE if weighs else "", run]


def _argument_of(helper: str, case: Case) -> str | None:
    """The text with which its setup calls that helper. See workloads/processes.py."""
    for node in ast.walk(ast.parse(case.setup)):
        match node:
            case ast.Call(func=ast.Name(id=name), args=[ast.Constant(value=str(text))]):
                if name == helper:
                    return text
    return None

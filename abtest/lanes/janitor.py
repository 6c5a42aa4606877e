"""Clear up after a run, however it ends: its scratch folder, and what left its process groups.

A workload's daemon is in no group that the kernel would end, and once orphaned it is nobody's
child. What still marks it as ours is the scratch folder's name in its variables.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VARIABLE = "ABTEST_SCRATCH"
_SWEEPS = 20


class Scratch:
    """A folder, and a process that sweeps if this one dies before `close`."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="abtest-"))
        self._janitor = subprocess.Popen(
            [sys.executable, "-P", __file__, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def close(self) -> None:
        sweep(str(self.path))
        with self._janitor:
            self._janitor.kill()


def sweep(folder: str) -> None:
    import psutil

    # Again until none is found, since one may fork while it is being looked at.
    for _ in range(_SWEEPS):
        found = False
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if os.path.dirname(process.environ().get(VARIABLE, "")) == folder:
                    found = True
                    process.kill()
        if not found:
            break
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    sweep(sys.argv[1])

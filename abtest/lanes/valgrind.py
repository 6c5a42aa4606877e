"""How an interpreter is started under Valgrind. worker/callgrind.py drives it from inside."""

import random
import shutil
from collections.abc import Mapping

from abtest.errors import AbtestError

HOW_TO_GET_IT = (
    "Install it with `apt install valgrind`, `dnf install valgrind` or "
    "`conda install -c conda-forge valgrind`, and have it on the PATH. It needs Linux."
)
SLOWDOWN = 10
"""Roughly how many times longer an import or a setup takes. Timeouts are stretched by as much."""
_MOST_STACK_SHIFT = 4096


def find() -> str | None:
    return shutil.which("valgrind")


def require() -> str:
    if program := find():
        return program
    raise missing()


def missing(where: str = "") -> AbtestError:
    problem = f"Counting instructions needs Valgrind, which is missing{where}."
    return AbtestError(f"{problem} {HOW_TO_GET_IT}")


def command(dumps: str) -> list[str]:
    """What goes before the interpreter. Counts are written to the folder `dumps`."""
    return [
        require(),
        "--tool=callgrind",
        # A user's ~/.valgrindrc is usually for Memcheck, and Callgrind would refuse its options.
        "--command-line-only=yes",
        "--quiet",
        "--vgdb=no",
        "--instr-atstart=no",
        # Otherwise a thread that spins can keep the one that it waits for from ever running.
        "--fair-sched=try",
        # Callgrind does not zero the counts of what it skips.
        "--skip-plt=no",
        f"--callgrind-out-file={dumps.replace('%', '%%')}/%p",
    ]


def with_variables(variables: Mapping[str, str], seed: int) -> dict[str, str]:
    """The side's own win."""
    return {
        # A pool that spins while it waits would add however many instructions there is time for.
        "OMP_WAIT_POLICY": "passive",
        "KMP_BLOCKTIME": "0",
        "OPENBLAS_THREAD_TIMEOUT": "4",
        # Valgrind randomises no address, so the length of a side's path would fix its stack's.
        "ABTEST_PADDING": "." * random.Random(seed).randrange(_MOST_STACK_SHIFT),
        **variables,
    }

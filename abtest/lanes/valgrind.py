"""How an interpreter is started under Valgrind. worker/callgrind.py drives it from inside."""

import random
import shutil
from collections.abc import Mapping

from abtest.errors import AbtestError

HOW_TO_GET_IT = (
    "Install it with `apt install valgrind`, `dnf install valgrind` or "
    "`conda install -c conda-forge valgrind`, and have it on the PATH. It needs Linux."
)
SLOWDOWN = 50
"""Roughly how many times longer a counted call takes. Timeouts are stretched by as much."""
_MOST_STACK_SHIFT = 4096


def find() -> str | None:
    return shutil.which("valgrind")


def require() -> str:
    if program := find():
        return program
    raise AbtestError(f"Counting instructions needs Valgrind, which is missing. {HOW_TO_GET_IT}")


def command(dumps: str) -> list[str]:
    """What goes before the interpreter. The programs that it starts inherit these options."""
    return [
        require(),
        "--tool=callgrind",
        "--quiet",
        "--vgdb=no",
        "--trace-children=yes",
        # Otherwise a thread that spins can keep the one that it waits for from ever running.
        "--fair-sched=try",
        # A fork begins with its parent's counts, and both would report them.
        "--dump-before=fork",
        # Callgrind does not zero the counts of what it skips.
        "--skip-plt=no",
        "--dump-line=no",
        f"--callgrind-out-file={dumps.replace('%', '%%')}/%p",
    ]


def with_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        # A pool that spins while it waits would add however many instructions there is time for.
        "OMP_WAIT_POLICY": "passive",
        "KMP_BLOCKTIME": "0",
        "OPENBLAS_THREAD_TIMEOUT": "4",
        # Valgrind randomises no address, so the length of a side's path would fix its stack's.
        "ABTEST_PADDING": "." * random.randrange(_MOST_STACK_SHIFT),
        **variables,
        # Not on the command line, or a program that a statement starts would go uncounted.
        "VALGRIND_OPTS": "--instr-atstart=no",
    }

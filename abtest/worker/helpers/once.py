"""Work that the first worker to need it does for all the others."""

from __future__ import annotations

import fcntl
import hashlib
import os
import tempfile
from typing import Any, Callable


def scratch_folder() -> str:
    """This side's own, for as long as the run lasts."""
    folder = os.environ.get("ABTEST_SCRATCH") or os.path.join(tempfile.mkdtemp(), "side")
    os.makedirs(folder, exist_ok=True)
    return folder


def made_once(key: str, make: Callable[[str], Any], for_both_sides: bool) -> str:
    """The file that `make` wrote. It has a folder to itself."""
    scratch = scratch_folder()
    name = hashlib.sha256(key.encode()).hexdigest()[:16]
    folder = os.path.join(os.path.dirname(scratch) if for_both_sides else scratch, name)
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, ".made")
    with open(os.path.join(folder, ".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(path):
            make(path + ".partial")
            os.rename(path + ".partial", path)
    return path

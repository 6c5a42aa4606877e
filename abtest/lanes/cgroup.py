"""The limits that a container or a batch job puts on this process (cgroup v1 and v2)."""

import math
from collections.abc import Iterator
from pathlib import Path


def read_or_empty(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """This process's group and each one above it, since any of them may set the limit."""
    for line in read_or_empty(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path, mount = Path(group.lstrip("/")), root / "sys/fs/cgroup" / controllers
            yield from (mount / level for level in (path, *path.parents))


def cpu_quota(root: Path = Path("/")) -> float:
    """How many cores' worth of time may be used."""
    quotas = [math.inf]
    for group in _groups("cpu", root):
        v1 = [read_or_empty(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        quota, period = read_or_empty(group / "cpu.max").split() or v1
        if quota.isdigit():
            quotas.append(int(quota) / int(period))
    return min(quotas)


def memory_left(root: Path = Path("/")) -> float:
    left = [math.inf]
    for group in _groups("memory", root):
        limit = read_or_empty(group / "memory.max")
        limit = limit or read_or_empty(group / "memory.limit_in_bytes")
        if limit.isdigit():
            lines = read_or_empty(group / "memory.stat").splitlines()
            used = dict(line.split()[:2] for line in lines)
            # Only anonymous memory counts as used: the page cache gives way.
            left.append(int(limit) - int(used.get("anon") or used.get("total_rss") or 0))
    return min(left)

"""The most memory that several processes hold at once. The kernel keeps only the largest one's."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator

_EVERY_S = 0.01
# Samples are taken on the core that is being timed, so they may have this share of it.
_SHARE_OF_TIME = 0.01
_WORTH_A_CLOSER_LOOK = 1.03


class TreeMemory:
    """Of all that descends from `root`, but not of `root` itself."""

    def __init__(self, root: int) -> None:
        self._root = root
        self.peak_bytes = 0
        self._due = time.monotonic() + _EVERY_S

    def sample_if_due(self) -> float:
        """Returns the seconds until the next sample."""
        if time.monotonic() >= self._due:
            began = time.thread_time()
            self._sample()
            pause_s = (time.thread_time() - began) / _SHARE_OF_TIME
            self._due = time.monotonic() + max(_EVERY_S, pause_s)
        return max(0.0, self._due - time.monotonic())

    def _sample(self) -> None:
        if len(members := list(_below(self._root))) < 2:
            return
        statuses = [_proc_file(pid, "status") for pid in members]
        # They mostly map the same libraries.
        in_files = max(_kilobytes(status, "RssFile") for status in statuses)
        at_most = in_files + sum(_kilobytes(status, "RssAnon", "RssShmem") for status in statuses)
        known = max(self.peak_bytes // 1024, *(_kilobytes(status, "VmHWM") for status in statuses))
        if at_most > _WORTH_A_CLOSER_LOOK * known:
            # This counts once what forks share, but the kernel must walk every page for it.
            tables = (_proc_file(pid, "smaps_rollup") for pid in members)
            held = in_files + sum(_kilobytes(table, "Pss_Anon", "Pss_Shmem") for table in tables)
            self.peak_bytes = max(self.peak_bytes, 1024 * held)


def _below(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, _proc_file(pid, f"task/{thread}/children").split()):
                # A child of vfork has no memory of its own until it has started its program.
                if _proc_file(child, "statm") != _proc_file(pid, "statm"):
                    yield child
                yield from _below(child)


def _proc_file(pid: int, name: str) -> bytes:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read(8192)
    return b""


def _kilobytes(table: bytes, *names: str) -> int:
    rows = (table.partition(f"\n{name}:".encode())[2].split(None, 1) for name in names)
    return sum(int(words[0]) for words in rows if words)

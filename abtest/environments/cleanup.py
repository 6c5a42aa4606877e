"""Remove what abtest made, and nothing else."""

import contextlib
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import filelock

from abtest.environments import managed
from abtest.environments.find import find_environment
from abtest.errors import AbtestError
from abtest.system.home import home
from abtest.system.listener import Listener


def remove(name: str, listener: Listener) -> None:
    """An environment that also has other names loses only this one."""
    path = None if "/" in name else managed.prefix_named(name)
    if path is None:
        path = find_environment(name).prefix
    prefix = path.resolve()
    is_ours = managed.is_half_built(prefix) or (prefix / managed.RECORD).exists()
    if not is_ours or prefix.parent != managed.folder().resolve():
        raise AbtestError(f"abtest did not create {name}, so it will not remove it.")
    with managed.locked(prefix, listener):
        if path.is_symlink() and len(managed.names_of(prefix)) > 1:
            path.unlink()
        elif managed.is_in_use(prefix):
            raise AbtestError(f"Another abtest is measuring in {name}.")
        else:
            managed.delete(prefix)


def remove_with_build(name: str) -> None:
    """And the wheel that it was installed from, unless another environment has that too."""
    record = managed.whole_record(name)
    removed_locks = _locks_of([record] if record else [])
    remove(name, Listener())
    kept_locks = _locks_of(managed.all_records())
    for build in (home() / "builds").glob("[!.]*"):
        if build.name in removed_locks and build.name not in kept_locks:
            shutil.rmtree(build, ignore_errors=True)


def remove_failed_build(commit: str) -> None:
    """Its tree can take gigabytes, and its log is elsewhere."""
    for tree in (home() / "work").glob(f"{commit[:10]}-*"):
        list(_unless_busy(tree, shutil.rmtree, dry_run=False))


def _locks_of(records: Iterable[managed.Record]) -> str:
    """As one text, in which the names of the builds and sources that they need can be found."""
    locks = (lock for record in records for lock in (record.prefix / managed.LOCKS).glob("*"))
    return "".join(lock.read_text() for lock in locks)


def prune(days: float, named_too: bool, dry_run: bool) -> Iterator[Path]:
    """Yield what is removed: half-built environments, and whatever has not been used for `days`."""
    before = time.time() - days * 86400
    for prefix in managed.half_built():
        yield from _unless_busy(prefix, managed.delete, dry_run)
    kept_locks = ""
    for record in managed.all_records():
        # A snapshot, or an environment that the user named, cannot simply be made again.
        names = [name for name in managed.names_of(record.prefix) if "@" not in name]
        unused = record.last_used <= before and not managed.is_in_use(record.prefix)
        if unused and (named_too or not (names or record.frozen_from)):
            yield from _unless_busy(record.prefix, managed.delete, dry_run)
        else:
            kept_locks += _locks_of([record])
    for cache in ("builds", "sources", "work"):
        for entry in sorted((home() / cache).glob("[!.]*")):
            if entry.stat().st_mtime <= before and entry.name not in kept_locks:
                yield from _unless_busy(entry, shutil.rmtree, dry_run)


def _unless_busy(path: Path, delete: Callable[[Path], None], dry_run: bool) -> Iterator[Path]:
    with contextlib.suppress(filelock.Timeout), managed.lock_for(path).acquire(timeout=0):
        if not dry_run:
            delete(path)
        yield path

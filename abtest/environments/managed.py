"""The environments that abtest made, under $ABTEST_HOME/envs.

A folder is named after its content, and names such as `pr_123` are links to folders. A folder is
abtest's if it has a record (it is whole) or a marker beside it (it is half-built).
"""

import contextlib
import fcntl
import glob
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock

from abtest.environments.environment import Environment
from abtest.errors import AbtestError
from abtest.system.files import write_whole
from abtest.system.home import home
from abtest.system.listener import Listener
from abtest.system.serial import from_data

FORMAT = 1
RECORD = "abtest-env.json"
LOCKS = "abtest-locks"


@dataclass(frozen=True)
class Record:
    prefix: Path
    source: str
    created: str = ""
    commit: str | None = None
    frozen_from: Sequence[str] = ()
    library_path: Sequence[str] = ()

    @property
    def last_used(self) -> float:
        return (self.prefix / RECORD).stat().st_mtime

    def environment(self, name: str) -> Environment:
        return replace(
            Environment.around(self.prefix / "bin" / "python", name),
            locks=tuple(sorted((self.prefix / LOCKS).glob("*"))),
            commit=self.commit,
            frozen_from=tuple(map(Path, self.frozen_from)),
            library_path=tuple(map(Path, self.library_path)),
        )


def folder() -> Path:
    return home() / "envs"


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+ -]{0,99}", name):
        raise AbtestError(f"{name!r} cannot name an environment: use letters, digits and . _ + -")
    return name


def read_record(prefix: Path) -> Record | None:
    try:
        data = json.loads((prefix / RECORD).read_bytes())
        version = data.pop("format")
        if version > FORMAT:
            raise AbtestError(f"{prefix} was made by a newer abtest. Upgrade abtest to use it.")
        return from_data(Record, data | {"prefix": prefix.resolve()})
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AbtestError(f"{prefix / RECORD} is damaged ({error}). Delete {prefix}.") from error


def mark_used(environment: Environment) -> None:
    with contextlib.suppress(OSError):
        os.utime(environment.prefix / RECORD)


@contextlib.contextmanager
def in_use(prefix: Path) -> Iterator[None]:
    """Keep `env remove`, `env prune` and the nightly job from deleting it."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            fcntl.flock(stack.enter_context((prefix / RECORD).open()), fcntl.LOCK_SH)
        yield


def is_in_use(prefix: Path) -> bool:
    try:
        with (prefix / RECORD).open() as record:
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _marker(prefix: Path) -> Path:
    return prefix.with_name(f".{prefix.name}.building")


def is_half_built(prefix: Path) -> bool:
    return _marker(prefix.resolve()).exists()


def lock_for(path: Path) -> filelock.BaseFileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(path.with_name(f".{path.name}.lock"))


@contextlib.contextmanager
def locked(path: Path, listener: Listener) -> Iterator[None]:
    """Be the only command that works on `path`."""
    lock = lock_for(path)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        listener.say("Waiting for another abtest that is preparing the same thing.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def whole_record(name: str) -> Record | None:
    prefix = folder() / name
    whole = (prefix / "bin" / "python").exists() and not is_half_built(prefix)
    return read_record(prefix) if whole else None


def ensure(
    name: str,
    source: str,
    create: Callable[[Path], Mapping[str, Any]],
    listener: Listener,
    may_build: bool = True,
) -> Record:
    """The environment in folder `name`. `create` makes it, and returns fields to record."""
    prefix = folder() / name
    with locked(prefix, listener):
        if record := whole_record(name):
            return record
        if not may_build:
            raise AbtestError(f"{source} is not built, and --no-build forbids building it.")
        if os.path.lexists(prefix) and not (is_half_built(prefix) or (prefix / RECORD).exists()):
            raise AbtestError(f"{prefix} is in the way, and abtest did not make it.")
        _marker(prefix).touch()
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            fields = {
                "source": source,
                "created": time.strftime("%Y-%m-%d %H:%M"),
                **create(prefix),
            }
            write_whole(prefix / RECORD, json.dumps({"format": FORMAT, **fields}, indent=1))
        except BaseException:
            delete(prefix)
            raise
        _marker(prefix).unlink()
        return Record(prefix.resolve(), **fields)


def keep_lock(prefix: Path, name: str, text: str) -> None:
    (prefix / LOCKS).mkdir(exist_ok=True)
    write_whole(prefix / LOCKS / name, text)


def delete(prefix: Path) -> None:
    """Call with its lock held."""
    _marker(prefix).touch()
    for name in names_of(prefix):
        (folder() / name).unlink()
    shutil.rmtree(prefix, ignore_errors=True)
    if not prefix.exists():
        _marker(prefix).unlink()


def give_name(name: str, record: Record) -> None:
    link = folder() / name
    if os.path.lexists(link) and not link.is_symlink():
        raise AbtestError(f"{link} is in the way of the name {name}.")
    fresh = link.with_name(f".{name}.{os.getpid()}")
    fresh.symlink_to(record.prefix.name)
    fresh.replace(link)


def has_name(name: str, record: Record) -> bool:
    return (folder() / name).resolve() == record.prefix.resolve()


def _entries() -> list[Path]:
    return sorted(folder().glob("[!.]*"))


def names_of(prefix: Path) -> list[str]:
    links = filter(Path.is_symlink, _entries())
    return [link.name for link in links if link.resolve() == prefix.resolve()]


def all_names() -> list[str]:
    return [entry.name.partition("@")[0] for entry in _entries()]


def all_records() -> list[Record]:
    records = (read_record(entry) for entry in _entries() if not entry.is_symlink())
    return [record for record in records if record and not is_half_built(record.prefix)]


def half_built() -> list[Path]:
    return [folder() / marker.stem.removeprefix(".") for marker in folder().glob(".*.building")]


def prefix_named(name: str, keyed: bool = True) -> Path | None:
    """A PR's environments are called `pr_N@REPOSITORY`; the plain name works if it is clear."""
    if name not in (".", "..") and os.path.exists(folder() / name):
        return folder() / name
    if not keyed:
        return None
    found = sorted(filter(Path.exists, folder().glob(f"{glob.escape(name)}@*")))
    if len(found) > 1:
        names = " or ".join(path.name for path in found)
        raise AbtestError(f"{name} exists for several repositories: say {names}.")
    return found[0] if found else None

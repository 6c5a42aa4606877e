"""A copy of the ref environment with some of the new one's packages. It needs no index."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from abtest.environments import managed
from abtest.environments.environment import Environment
from abtest.environments.snapshot import copy_whole, link_or_copy
from abtest.environments.upgrades import Upgrade
from abtest.system.files import digest
from abtest.system.listener import Listener

_LARGEST_SCRIPT_BYTES = 2**16


@contextlib.contextmanager
def mixed(
    ref: Environment, new: Environment, upgrades: Sequence[Upgrade], key: object, listener: Listener
) -> Iterator[Path]:
    """It is removed afterwards. The same `key` and upgrades give the same folder."""

    def create(prefix: Path) -> dict[str, Any]:
        _, fields = copy_whole(ref, prefix, listener, link=True)
        for upgrade in upgrades:
            _remove(prefix, upgrade.ref.files if upgrade.ref else ())
        for upgrade in upgrades:
            _add(new.prefix, prefix, upgrade.new.files if upgrade.new else ())
        _repoint_scripts(prefix, (ref.prefix, new.prefix))
        for lock in (prefix / managed.LOCKS).glob("*"):  # They would make ref again.
            lock.unlink()
        return fields

    names = [upgrade.name for upgrade in upgrades]
    record = managed.ensure(f"mix-{digest(key, names)}", f"a mix of {ref.name}", create, listener)
    try:
        yield record.prefix
    finally:
        with managed.locked(record.prefix, listener):
            managed.delete(record.prefix)


def _with_bytecode(file: Path) -> list[Path]:
    compiled = file.parent.glob(f"__pycache__/{file.stem}.*.pyc") if file.suffix == ".py" else ()
    return [file, *compiled]


def _remove(prefix: Path, files: Iterable[str]) -> None:
    folders = set()
    for file in (path for name in files for path in _with_bytecode(prefix / name)):
        file.unlink(missing_ok=True)
        folders.add(file.parent)
    # An empty folder could be imported, as a namespace package.
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            os.removedirs(folder)


def _add(source: Path, prefix: Path, files: Iterable[str]) -> None:
    for file in (path for name in files for path in _with_bytecode(source / name)):
        copy = prefix / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)  # It may be a link to ref's own.
        if file.is_symlink():
            copy.symlink_to(os.readlink(file))
        elif file.exists():
            link_or_copy(file, copy)


def _repoint_scripts(prefix: Path, originals: Sequence[Path]) -> None:
    """Or a command would run in the environment that its script came from."""
    for script in (prefix / "bin").iterdir():
        if script.is_symlink() or not script.is_file():
            continue
        if script.stat().st_size > _LARGEST_SCRIPT_BYTES:
            continue
        content = moved = script.read_bytes()
        for original in {form for each in originals for form in (each, each.resolve())}:
            moved = moved.replace(os.fsencode(original / "bin"), os.fsencode(prefix / "bin"))
        if content.startswith(b"#!") and moved != content:
            mode = script.stat().st_mode
            script.unlink()
            script.write_bytes(moved)
            script.chmod(mode)

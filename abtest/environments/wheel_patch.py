"""Make one commit's wheel from another's, where only files that are copied as they are differ."""

import base64
import csv
import hashlib
import io
import posixpath
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

Content = bytes | None
"""None where the file does not exist."""


class CannotPatch(Exception):
    pass


def patch_wheel(
    wheel: Path,
    patched: Path,
    changes: Mapping[str, tuple[Content, Content]],
    old_content: Callable[[str], Content],
) -> None:
    """`changes` maps a path in the repository to its content before and after."""
    with zipfile.ZipFile(wheel) as old:
        edits = {}
        for path, (before, after) in changes.items():
            if before is None and after is None:
                raise CannotPatch(f"{path} is a submodule")
            if before is None:
                name = _added(old, path, old_content)
            else:
                name = _existing(old, path, before)
            if name:
                edits[name] = after
        record = next(name for name in old.namelist() if name.endswith(".dist-info/RECORD"))
        old_rows = csv.reader(io.StringIO(old.read(record).decode()))
        rows = [row for row in old_rows if row and row[0] not in edits]
        with zipfile.ZipFile(patched, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
            for entry in old.infolist():
                if entry.filename not in edits and entry.filename != record:
                    new.writestr(entry, old.read(entry), compresslevel=1)
            for name, content in edits.items():
                if content is not None:
                    new.writestr(name, content)
                    hashed = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
                    rows.append([name, f"sha256={hashed.decode().rstrip('=')}", str(len(content))])
            text = io.StringIO()
            csv.writer(text).writerows(rows)
            new.writestr(record, text.getvalue())


def _endings(path: str) -> list[str]:
    """`src/pkg/a.py` may be in the wheel as that, as `pkg/a.py` or as `a.py`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _existing(wheel: zipfile.ZipFile, path: str, before: bytes) -> str | None:
    """Its name in the wheel, or None if it is not shipped."""
    name = next((name for name in _endings(path) if name in wheel.NameToInfo), None)
    if name and wheel.read(name) != before:
        raise CannotPatch(f"the build changes {path} on its way into the wheel")
    same_size = (
        entry
        for entry in wheel.infolist()
        if entry.file_size == len(before) and ".dist-info/" not in entry.filename
    )
    if not name and before and any(wheel.read(entry) == before for entry in same_size):
        raise CannotPatch(f"the build moves {path}")
    stems = {posixpath.splitext(ending)[0] for ending in _endings(path)}
    compiled = {member.split(".")[0] for member in wheel.namelist() if member.endswith(".so")}
    if path.endswith(".py") and stems & compiled:
        raise CannotPatch(f"the build compiles {path}")
    return name


def _added(wheel: zipfile.ZipFile, path: str, old_content: Callable[[str], Content]) -> str | None:
    folder = posixpath.dirname(path)
    while folder:
        marker = f"{folder}/__init__.py"
        before = old_content(marker)
        package = _existing(wheel, marker, before) if before is not None else None
        if package and path.endswith(".py") and folder == posixpath.dirname(path):
            return posixpath.join(posixpath.dirname(package), posixpath.basename(path))
        if package:
            raise CannotPatch(f"only the build knows whether the new {path} is shipped")
        folder = posixpath.dirname(folder)
    if path.endswith(".py") and not any(
        part.startswith(("test", "doc", "bench")) for part in path.split("/")
    ):
        raise CannotPatch(f"only the build knows whether the new {path} is shipped")
    return None

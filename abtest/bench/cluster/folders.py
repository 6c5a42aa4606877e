"""Get the folders of a run's own code onto a node that does not share them."""

import io
import os
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from abtest.bench.setup import Setup
from abtest.store.run_folder import MANIFEST, SAMPLES
from abtest.system.files import digest, moved_paths
from abtest.system.home import home
from abtest.workloads.foreign import folders_of

MOST_BYTES = 64 * 2**20
_MOST_FILES = 20_000
_CODE = (".py", ".toml", ".ini", ".cfg", ".so")


def code_folders(setup: Setup) -> list[Path]:
    """The outermost of those that the cases import from."""
    on_a_path = (v.get("PYTHONPATH", "").split(os.pathsep) for v in setup.sides.variables.values())
    named = (Path(entry) for entries in on_a_path for entry in entries if os.path.isabs(entry))
    folders = {f for f in (*setup.sides.paths, *folders_of(setup.cases), *named) if f.is_dir()}
    return sorted(folder for folder in folders if not folders.intersection(folder.parents))


def folder_mark(folder: Path) -> str:
    """Equal where a path leads to the very same folder, as on a network's file system."""
    try:
        return digest(folder.stat().st_ino, folder.stat().st_uid, sorted(os.listdir(folder)))
    except OSError:
        return ""


def packed(folder: Path) -> bytes | None:
    """All of it, or else its code alone. None if even that is too much."""
    for suffixes in (("",), _CODE):
        files, size = [], 0
        for file in (file for file in _files(folder) if file.name.endswith(suffixes)):
            files.append(file)
            if (size := size + file.stat().st_size) > MOST_BYTES or len(files) > _MOST_FILES:
                break
        else:
            with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", dereference=True) as tar:
                for file in files:
                    tar.add(file, file.relative_to(folder))
            return data.getvalue()
    return None


def _files(top: Path) -> Iterator[Path]:
    """Hidden files stay behind, since that is where credentials live."""
    for folder, subfolders, names in os.walk(top):
        is_an_environment = "pyvenv.cfg" in names or "conda-meta" in subfolders
        if is_an_environment or {MANIFEST, SAMPLES} <= {*names} or Path(folder) == home():
            subfolders.clear()
            continue
        subfolders[:] = [n for n in subfolders if not n.startswith((".", "__pycache__"))]
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.is_file() and os.access(file, os.R_OK))


def with_folders(setup: Setup, archives: Mapping[Path, bytes], place: Path) -> Setup:
    """Unpack them below `place`. The cases keep their paths, on which their ids depend."""
    moved = {}
    for number, (folder, archive) in enumerate(archives.items()):
        (copy := place / str(number) / folder.name).mkdir(parents=True)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(copy, filter="data")
        moved[str(folder)] = str(copy)
    sides = replace(
        setup.sides,
        variables={
            side: {name: moved_paths(value, moved) for name, value in variables.items()}
            for side, variables in setup.sides.variables.items()
        },
        paths=[Path(moved_paths(str(path), moved)) for path in setup.sides.paths],
        working_folder=Path(moved_paths(str(setup.sides.working_folder), moved)),
        moved=moved,
    )
    cases = [replace(case, host=moved_paths(case.host, moved)) for case in setup.cases]
    return replace(setup, sides=sides, cases=cases)

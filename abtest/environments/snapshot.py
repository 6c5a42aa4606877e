"""Freeze an environment, with its editable sources and their binaries."""

import json
import mmap
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from abtest.environments import managed, venvs
from abtest.environments.activation import activated_variables
from abtest.environments.commands import Log
from abtest.environments.environment import Environment
from abtest.environments.inventory import locks_of
from abtest.environments.requirements import path_of
from abtest.errors import AbtestError
from abtest.system.home import home
from abtest.system.listener import Listener

SOURCES = "abtest-sources"
_SITES = """
import site
user_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
print(*user_site, *site.getsitepackages(), sep="\\n")
"""


def snapshot(environment: Environment, name: str, listener: Listener) -> managed.Record:
    place = managed.folder() / managed.check_name(name)
    if os.path.lexists(place) and not managed.is_half_built(place):
        raise AbtestError(f"{name} already exists. Remove it first: abtest env remove {name}")

    def create(prefix: Path) -> dict[str, Any]:
        _, fields = copy_whole(environment, prefix, listener, link=False)
        for file, text in locks_of(environment).items():
            managed.keep_lock(prefix, file, text)
        return {"commit": environment.commit, **fields}

    try:
        return managed.ensure(name, f"snapshot of {environment.name}", create, listener)
    except OSError as error:
        raise AbtestError(f"Cannot copy {error.filename}: {error.strerror}.") from error


def copy_whole(
    environment: Environment, prefix: Path, listener: Listener, link: bool
) -> tuple[dict[Path, Path], dict[str, Any]]:
    """Returns where each copied folder went, and the fields for the copy's record.

    With `link`, installed files are hard links: installers replace a file, and never write into it.
    """
    prefix = prefix.resolve()
    listener.status(f"Copying {environment.name}")
    copies = _copy_environment(environment, prefix, listener, link)
    frozen = Environment.around(prefix / "bin" / "python", "")
    for number, root in enumerate(_editable_roots(frozen.site_folders(), copies)):
        listener.status(f"Copying {root}")
        copies[root] = prefix / SOURCES / str(number) / root.name
        _copy_tree(root, copies[root], leave_out=[environment.prefix.resolve(), home().resolve()])
    for site in frozen.site_folders():
        _repoint(site, copies)
    (prefix / managed.RECORD).unlink(missing_ok=True)
    return copies, {
        "frozen_from": sorted({str(folder.resolve()) for folder in copies}),
        "library_path": list(dict.fromkeys(_library_folders(prefix / SOURCES, copies))),
    }


def _copy_environment(
    environment: Environment, prefix: Path, listener: Listener, link: bool
) -> dict[Path, Path]:
    """Returns where each copied folder went."""
    if environment.kind != "interpreter":
        real = environment.prefix.resolve()
        _copy_tree(real, prefix, leave_out=[real / "pkgs", real / "envs"], link=link)
        return dict.fromkeys((environment.prefix, real), prefix)
    # A system's prefix holds far more than Python, so only its packages are taken.
    venvs.create_venv(prefix, str(environment.python), Log(environment.name, listener))
    site = Environment.around(prefix / "bin" / "python", "").site_folders()[0]
    listing = subprocess.run(
        [environment.python, "-c", _SITES],
        env=activated_variables(environment),
        capture_output=True,
        text=True,
        cwd=prefix,
    )
    folders = [Path(line) for line in listing.stdout.splitlines() if os.path.isdir(line)]
    for folder in reversed(folders):
        shutil.copytree(folder, site, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    return dict.fromkeys(folders, site)


def _copy_tree(root: Path, copy: Path, leave_out: Sequence[Path], link: bool = False) -> None:
    """Sources need real copies, since a rebuild may write into a file that a link would share."""
    real_root = root.resolve()
    for folder, subfolders, files in os.walk(real_root):
        here = Path(folder)
        target = copy / here.relative_to(real_root)
        target.mkdir(parents=True, exist_ok=True)
        subfolders[:] = [
            name for name in subfolders if name != ".git" and here / name not in leave_out
        ]
        for path in (here / name for name in (*files, *subfolders)):
            real, new = Path(os.path.realpath(path)), target / path.name
            if path.is_symlink() and real.is_relative_to(real_root):
                new.symlink_to(os.path.relpath(real, here))
            elif path.is_symlink() and (here.name == "bin" or not real.is_file()):
                new.symlink_to(real)  # A venv's interpreter, or a folder that is not the project's.
            elif real.is_file() and path.suffix != ".o":
                (link_or_copy if link else shutil.copy2)(real, new)


def link_or_copy(file: Path, copy: Path) -> None:
    try:
        os.link(file, copy)
    except OSError:  # It is on another file system, or another user's.
        shutil.copy2(file, copy)


def _editable_roots(sites: Sequence[Path], copied: Mapping[Path, Path]) -> list[Path]:
    """The source trees that the environment imports from."""
    found = set()
    for site in sites:
        for file in site.glob("*.dist-info/direct_url.json"):
            origin = json.loads(file.read_bytes())
            if origin.get("dir_info", {}).get("editable"):
                found.add(path_of(origin["url"]))
        for file in (*site.glob("*.pth"), *site.glob("*.egg-link")):
            lines = os.fsdecode(file.read_bytes()).splitlines()
            found.update(Path(line.strip()) for line in lines if line.startswith("/"))
    roots = {root for root in found if root.is_dir() and not any(map(root.is_relative_to, copied))}
    return sorted(root for root in roots if not roots.intersection(root.parents))


def _repoint(site: Path, copies: Mapping[Path, Path]) -> None:
    """Make path files and import hooks name the copies."""
    hooks = [file for file in site.glob("*.py") if re.search("editable|finder", file.name)]
    moves = {os.fsencode(old): os.fsencode(new) for old, new in copies.items()}
    for file in (*site.glob("*.pth"), *site.glob("*.egg-link")):
        _replace_paths(file, moves)
    # In a hook, paths stand in string literals, perhaps escaped.
    literal_moves = {
        spell(str(old))[1:-1].encode(): ascii(str(new))[1:-1].replace("'", "\\x27").encode()
        for old, new in copies.items()
        for spell in (repr, ascii)
    }
    for file in hooks:
        _replace_paths(file, literal_moves)


def _replace_paths(file: Path, moves: Mapping[bytes, bytes]) -> None:
    longest_first = b"|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
    whole_path = b"(" + longest_first + b")(?=[/'\"\r\n]|$)"
    content = re.sub(whole_path, lambda found: moves[found[1]], file.read_bytes())
    file.unlink()  # It may be a link.
    file.write_bytes(content)


def _library_folders(sources: Path, copies: Mapping[Path, Path]) -> Iterator[str]:
    """The copies of the live folders that binaries name as places to find libraries."""
    for binary in sources.rglob("*.so*"):
        if not (binary.is_file() and binary.stat().st_size):
            continue
        with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            for old, new in copies.items():
                search_path_entry = re.escape(os.fsencode(old)) + rb"(/[^:\0]*)?[:\0]"
                for subfolder in set(re.findall(search_path_entry, data)):
                    folder = Path(str(new) + os.fsdecode(subfolder))
                    if os.path.isdir(folder) and any(folder.glob("lib*.so*")):
                        yield str(folder)

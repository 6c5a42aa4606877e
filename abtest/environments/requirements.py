"""Pip requirements, from specs and files. Local folders are copied, so they cannot change later."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from abtest.environments import managed
from abtest.errors import AbtestError
from abtest.system import limits
from abtest.system.files import read_text
from abtest.system.home import home
from abtest.system.listener import Listener

REQUIREMENT_FILES = (".txt", ".in", ".lock")
_ARCHIVES = (".whl", ".tar.gz", ".zip")
_DEEPEST_INCLUDE = 20


def project_name(line: str) -> str | None:
    try:
        return canonicalize_name(Requirement(line).name)
    except InvalidRequirement:
        wheel = re.search(r"([^/]+?)-[^/]+\.whl$", line)
        return canonicalize_name(wheel[1]) if wheel else None


def without_versions(lines: Sequence[str]) -> tuple[str, ...]:
    """Extras and markers stay."""
    requirements = list(map(Requirement, lines))
    for requirement in requirements:
        requirement.specifier = SpecifierSet()
    return tuple(dict.fromkeys(map(str, requirements)))


def split_specs(text: str) -> list[str]:
    """`numpy>=1,<2 scipy` and `numpy >= 1, scipy` are two specs each."""
    if os.path.exists(os.path.expanduser(text)) or (project_name(text) and re.search("[;@]", text)):
        return [text]
    tight = re.sub(r"\s*([<>=!~]=?|,)\s*(?![/\w]*/)", r"\1", text.strip())
    specs = [spec for spec in re.split(r"\s+|,(?=[A-Za-z])(?![^\[]*\])", tight) if spec]
    if not specs or any(spec.startswith("-") for spec in specs):
        raise AbtestError(f"Expected packages such as numpy==2.2.6, got {text!r}.")
    return specs


def looks_like_path(spec: str) -> bool:
    if re.search(r"://|::", spec) or spec.startswith("-"):
        return False
    return (
        os.sep in spec
        or spec.startswith((".", "~"))
        or spec.endswith(_ARCHIVES + REQUIREMENT_FILES)
    )


def path_of(file_url: str) -> Path:
    return Path(unquote(urlsplit(file_url).path))


def read_specs(specs: Sequence[str], folder: Path) -> list[str]:
    """The lines of one requirements file that stands for all of `specs`."""
    lines = []
    for spec in specs:
        if spec.endswith(REQUIREMENT_FILES) and looks_like_path(spec):
            lines += read_requirements(folder / os.path.expanduser(spec))
        elif not (looks_like_path(spec) or project_name(spec) or "://" in spec):
            hint = " pip writes == for a version." if re.search(r"\w=\d", spec) else ""
            raise AbtestError(f"{spec!r} is not a valid pip requirement.{hint}")
        else:
            lines.append(_requirement(spec, folder))
    return lines


def read_requirements(path: Path, depth: int = 0, seen: list[Path] | None = None) -> list[str]:
    return read_lines(read_text(path).replace("\\\n", " ").splitlines(), path, depth, seen)


def read_lines(
    raw_lines: Sequence[str], path: Path, depth: int = 0, seen: list[Path] | None = None
) -> list[str]:
    """`seen` gathers the files that are read on the way."""
    seen = [] if seen is None else seen
    seen.append(path)
    if len(seen) > limits.INCLUDED_FILES:
        raise AbtestError(
            f"{seen[0]} includes more files than the limit of {limits.INCLUDED_FILES:,}."
        )
    if depth > _DEEPEST_INCLUDE:
        raise AbtestError(f"{path} includes itself.")
    lines = []
    for raw in raw_lines:
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
        option = re.fullmatch(
            r"(-[rcef]|--requirement|--constraint|--editable|--find-links)[= ]*(.+)", line
        )
        kind, value = "", line
        if option:
            kind = option[1].lstrip("-")[0]  # Each long name starts with its short one.
            value = option[2].strip("\"'")
        local = path.parent / os.path.expanduser(value)
        if kind == "r" and "://" not in value:
            lines += read_requirements(local, depth + 1, seen)
        elif kind == "c" and "://" not in value:
            lines.append(f"-c {frozen_copy(local).as_uri()}")
        elif kind == "f" and "://" not in value:
            lines.append(f"-f {local.absolute().as_uri()}")
        elif line:
            lines.append(_requirement(value if kind == "e" else line, path.parent))
    return lines


def _requirement(spec: str, folder: Path) -> str:
    named = re.fullmatch(r"([^@\s]+\s*@\s*)?(file://\S+)(\s+;.*)?", spec)
    if named:
        name, url, marker = named.groups("")
        return name + frozen_copy(path_of(url)).as_uri() + marker
    if not looks_like_path(spec):
        return spec
    location, bracket, extras = spec.rpartition("[") if spec.endswith("]") else (spec, "", "")
    return frozen_copy(folder / os.path.expanduser(location)).as_uri() + bracket + extras


def frozen_copy(path: Path) -> Path:
    """A copy named after its content. Building it leaves nothing in the user's folder."""
    path = path.resolve()
    if not path.exists():
        raise AbtestError(f"{path} does not exist.")
    if any(path.is_relative_to((home() / cache).resolve()) for cache in ("sources", "builds")):
        return path
    if path.is_dir() and not any((path / name).exists() for name in ("pyproject.toml", "setup.py")):
        raise AbtestError(f"{path} cannot be installed: it has no pyproject.toml or setup.py.")
    files = sorted(_project_files(path)) if path.is_dir() else [path]
    content = hashlib.sha256()
    for file in files:
        with file.open("rb") as data:
            content.update(os.fsencode(file.relative_to(path.parent)))
            content.update(hashlib.file_digest(data, "sha256").digest())
    copy = home() / "sources" / content.hexdigest()[:12]
    with managed.locked(copy, Listener()):
        if not copy.exists():
            partial = copy.with_name(f"{copy.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            for file in files:
                target = partial / file.relative_to(path.parent)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, target)
            if (path / ".git").is_dir():  # Many projects take their version from it.
                shutil.copytree(path / ".git", partial / path.name / ".git")
            partial.rename(copy)
    return copy / path.name


def _project_files(root: Path) -> Iterator[Path]:
    for entry in root.iterdir():
        made = entry.name in ("build", "dist") and not (root / "__init__.py").exists()
        cache = re.fullmatch(r"\.git|\.tox|__pycache__|\..*_cache|.*\.egg-info", entry.name)
        if entry.is_file() and not cache:
            yield entry
        elif entry.is_dir() and not (made or cache or entry.is_symlink() or _is_environment(entry)):
            yield from _project_files(entry)


def _is_environment(folder: Path) -> bool:
    return folder == home().resolve() or any(
        (folder / marker).exists() for marker in ("pyvenv.cfg", "conda-meta")
    )


def specs_under_test(sides: Sequence[Sequence[str]], same_source: bool) -> set[str]:
    """All but those that two sides ask for alike, from the same index or channels."""
    specs = [set(side) for side in sides]
    alike = set.intersection(*specs) if same_source and len(specs) > 1 else set()
    return set.union(*specs) - alike

"""What a project's benchmarks need installed, out of the packages that the project declares.

A module's name alone never picks a package from an index, where anyone may have taken that name.
"""

import ast
import contextlib
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from abtest.environments.project import Project
from abtest.project.declared import declared_sets, tox_sets
from abtest.workloads.foreign import ASV_CONFIGS, asv_settings, foreign_suite

# The likeliest first. Each is tried as a word in the name of a group, an extra or a file.
_SETS_FOR_BENCHMARKS = ("codspeed", "bench", "perf", "pytest", "test", "dev")
# Such sets also hold tools that no benchmark runs, some of them large.
_TOOLS = re.compile(
    r"asv|tox|nox|pre-commit|mypy.*|pyright|ruff|black|flake8.*|pylint|isort|sphinx.*|types-.*"
    r"|towncrier|twine|build|cibuildwheel|virtualenv|py-rattler|coverage|covdefaults|cython"
    r"|pytest-(cov|xdist|mpl|randomly|typing|mypy.*|run-parallel|timeout|sugar)"
)
_PACKAGE_OF = {
    "attr": "attrs", "bs4": "beautifulsoup4", "bson": "pymongo", "cv2": "opencv-python",
    "dateutil": "python-dateutil", "pil": "pillow", "skimage": "scikit-image",
    "sklearn": "scikit-learn", "yaml": "pyyaml",
}  # fmt: skip
_RUNNERS = {"pytest", "asv-runner"}


@dataclass(frozen=True)
class Needs:
    requirements: tuple[str, ...]
    origins: tuple[str, ...]
    """Where the project declares them."""


def needs_of(project: Project, suites: Sequence[Path], top: Path) -> Needs:
    """`top` is the folder above which no suite has helpers."""
    sets, in_tox = declared_sets(project), tox_sets(project)
    found: dict[str, list[Requirement]] = {}
    imported: set[str] = set()
    for path in suites:
        suite = foreign_suite(path)
        if path.name in ASV_CONFIGS:
            found[path.name] = list(_matrix(asv_settings(path)))
        if suite and suite.kind == "pytest_benchmark":
            imported.add("pytest")
            found |= _set_for_tests(sets) or _set_for_tests(in_tox)
        if suite:
            start = suite.root / suite.only if suite.kind != "asv" else suite.root
            imported |= _imported_from(start, top)
    wanted = {_PACKAGE_OF.get(name, name) for name in map(canonicalize_name, imported)}
    wanted -= {project.name}
    found = {
        origin: [r for r in each if _name(r) in wanted or not _TOOLS.fullmatch(_name(r))]
        for origin, each in found.items()
    }
    smallest_first = sorted(sets.items(), key=lambda item: len(item[1]))
    for origin, requirements in (*smallest_first, *in_tox.items()):
        lacking = wanted - {_name(each) for chosen in found.values() for each in chosen}
        found[origin] = [*found.get(origin, ()), *(r for r in requirements if _name(r) in lacking)]
    chosen = [each for requirements in found.values() for each in requirements]
    runners = sorted((wanted & _RUNNERS) - set(map(_name, chosen)))
    lines = dict.fromkeys([*map(str, chosen), *runners])
    return Needs(tuple(lines), tuple(origin for origin in found if found[origin]))


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _set_for_tests(sets: Mapping[str, list[Requirement]]) -> dict[str, list[Requirement]]:
    """Plugins and fixtures are not imported by name, so the project's own list is taken whole."""
    for word in _SETS_FOR_BENCHMARKS:
        named = [origin for origin in sets if word in origin.lower()]
        runs_pytest = [o for o in named if any(_name(r).startswith("pytest") for r in sets[o])]
        if runs_pytest:
            origin = min(runs_pytest, key=len)  # "test" before "test-extras".
            return {origin: sets[origin]}
    return {}


def _matrix(settings: Mapping[str, object]) -> Iterator[Requirement]:
    """Without its versions: they keep asv's history comparable, and are often years old."""
    matrix = settings.get("matrix")
    if not isinstance(matrix, dict):
        return
    is_nested = not {"req", "env", "env_nobuild"}.isdisjoint(matrix)
    for name, versions in (matrix.get("req", {}) if is_nested else matrix).items():
        if versions is not None and versions != [None]:  # null means that it is left out.
            with contextlib.suppress(InvalidRequirement):
                yield Requirement(Requirement(name.removeprefix("pip+")).name)


def _imported_from(start: Path, top: Path) -> set[str]:
    """By a suite's files, the conftest.py above them, and the helpers that those import."""
    folders = [folder for folder in start.parents if folder.is_relative_to(top)]
    waiting = list(start.rglob("*.py")) if start.is_dir() else [start]
    waiting += [folder / name for folder in folders for name in ("conftest.py", "__init__.py")]
    seen: set[Path] = set()
    modules = set()
    while waiting:
        if (file := waiting.pop()) in seen or not file.is_file():
            continue
        seen.add(file)
        for level, module in _imports(file):
            places = file.parents[level - 1 : level] if level else (file.parent, *folders)
            helpers = [each for each in _files_of(module, places) if each.is_file()]
            waiting += helpers
            if not (helpers or level):
                modules.add(module.partition(".")[0])
    return modules - sys.stdlib_module_names


def _files_of(module: str, places: Iterable[Path]) -> Iterator[Path]:
    for place in places:
        for part in module.split("."):
            yield place / f"{part}.py"
            yield (place := place / part) / "__init__.py"


def _imports(file: Path) -> Iterator[tuple[int, str]]:
    """Each with its number of leading dots."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # It is for a later Python than abtest's, or its case will show the error.
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from ((0, alias.name) for alias in names)
            case ast.ImportFrom(module, names, level):
                yield from ((level, f"{module or ''}.{a.name}".lstrip(".")) for a in names)
            case ast.Call(ast.Attribute(attr="importorskip"), [ast.Constant(str(name)), *_]):
                yield 0, name

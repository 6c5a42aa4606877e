"""The packages that a project declares besides its dependencies, in whichever way it does."""

import ast
import contextlib
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from abtest.environments.project import Project, table_in

_REQUIREMENT_FILE = re.compile(r"(.*/)?(requirements?/[^/]*|[^/]*requirements[^/]*)\.txt")
_DEEPEST_FOLDER, _DEEPEST_INCLUDE = 2, 10


def declared_sets(project: Project) -> dict[str, list[Requirement]]:
    """By a name that says where each is from, such as "the extra test"."""
    reader = _Reader(project)
    sets = {f"the group {name}": reader.group(name) for name in reader.groups}
    sets |= {f"the extra {name}": reader.extra(name) for name in reader.extras}
    sets |= {
        f"the group {name}": reader.lines(names) for name, names in _tools_groups(project).items()
    }
    files = filter(_REQUIREMENT_FILE.fullmatch, sorted(project.paths))
    sets |= {path: reader.file(path) for path in files if path.count("/") <= _DEEPEST_FOLDER}
    return {name: list(requirements) for name, requirements in sets.items()}


def tox_sets(project: Project) -> dict[str, list[Requirement]]:
    """Often a part of what an environment installs, or pins of old versions: a last resort."""
    reader = _Reader(project)
    return {
        f"the tox environment {name}": list(reader.listing(lines, ""))
        for name, lines in _tox_environments(project).items()
    }


def _tools_groups(project: Project) -> dict[str, list[Any]]:
    """From before groups were a standard. Of Poetry's the names alone, as its versions differ."""
    groups: dict[str, Any] = {"dev": project.table("tool", "uv").get("dev-dependencies")}
    if older := project.table("tool", "poetry", "dev-dependencies"):
        groups["dev"] = list(older)
    for name in project.table("tool", "poetry", "group"):
        groups[name] = list(project.table("tool", "poetry", "group", name, "dependencies"))
    for name in project.table("tool", "hatch", "envs"):
        groups[name] = project.table("tool", "hatch", "envs", name).get("dependencies")
    return _lists(groups | project.table("tool", "pdm", "dev-dependencies"))


def _tox_environments(project: Project) -> dict[str, list[Any]]:
    """Their `deps`. A line that holds for some factors alone is no requirement, and is left out."""
    found: dict[str, Any] = {}
    for ini in (project.setup_cfg, project.ini("tox.ini")):
        for section in ini.sections():
            if section.partition(":")[0] == "testenv":
                deps = ini.get(section, "deps", fallback="").replace("{toxinidir}/", "")
                found[section.rpartition(":")[2]] = deps.splitlines()
    for settings in (project.table("tool", "tox"), project.toml("tox.toml")):
        tables = {"testenv": table_in(settings, "env_run_base"), **table_in(settings, "env")}
        found |= {
            name: table["deps"] for name, table in tables.items() if "deps" in table_in(table)
        }
    return _lists(found)


def _extras_in_setup(source: str) -> dict[str, list[Any]]:
    """Those that setup.py writes out, in the call or in a variable, since it is not to be run."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    assigned = {
        ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)
    }
    passed = {node.arg: node.value for node in nodes if isinstance(node, ast.keyword)}

    def resolved(node: ast.expr) -> ast.expr:
        return assigned.get(node.id, node) if isinstance(node, ast.Name) else node

    def texts(node: ast.expr, depth: int = 0) -> list[Any]:
        """Of lists and their sums. A string anywhere else may be no package's name."""
        match resolved(node):
            case ast.List(items):
                return [item.value for item in items if isinstance(item, ast.Constant)]
            case ast.BinOp(left, ast.Add(), right) if depth < _DEEPEST_INCLUDE:
                return [*texts(left, depth + 1), *texts(right, depth + 1)]
        return []

    extras = {"tests": texts(passed["tests_require"])} if "tests_require" in passed else {}
    if "extras_require" in passed and isinstance(
        table := resolved(passed["extras_require"]), ast.Dict
    ):
        for key, value in zip(table.keys, table.values, strict=True):
            if isinstance(key, ast.Constant):
                extras[str(key.value)] = texts(value)
    return _lists(extras)


class _Reader:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.groups = _lists(project.table("dependency-groups"))
        self.extras = _extras_in_setup(project.text("setup.py"))
        self.extras |= _lists(project.table("project", "optional-dependencies"))
        if project.setup_cfg.has_section("options.extras_require"):
            stated = project.setup_cfg.items("options.extras_require")
            self.extras |= _lists({name: lines.splitlines() for name, lines in stated})

    def group(self, name: str, depth: int = 0) -> Iterator[Requirement]:
        for item in self.groups.get(canonicalize_name(name), ()):
            if not isinstance(item, dict):
                yield from self.lines([item], depth)
            elif depth < _DEEPEST_INCLUDE:
                yield from self.group(str(item.get("include-group")), depth + 1)

    def extra(self, name: str, depth: int = 0) -> Iterator[Requirement]:
        return self.lines(self.extras.get(canonicalize_name(name), ()), depth)

    def file(self, path: str, depth: int = 0) -> Iterator[Requirement]:
        lines = self._project.text(path).replace("\\\n", " ").splitlines()
        return self.listing(lines, posixpath.dirname(path), depth)

    def listing(self, lines: Iterable[Any], folder: str, depth: int = 0) -> Iterator[Requirement]:
        """The lines of a requirements file in `folder`."""
        for raw in lines:
            line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", str(raw)).strip()
            included = re.fullmatch(r"(-r|--requirement)[= ]*(.+)", line)
            own_extras = re.fullmatch(r"(-e *)?\.(\[.*\])", line)
            if included and depth < _DEEPEST_INCLUDE:
                beside = posixpath.join(folder, included[2])
                yield from self.file(posixpath.normpath(beside), depth + 1)
            else:
                yield from self.lines([self._project.name + own_extras[2] if own_extras else line])

    def lines(self, lines: Iterable[Any], depth: int = 0) -> Iterator[Requirement]:
        """Options, paths and addresses are left out: only an index is to supply packages."""
        for line in lines:
            with contextlib.suppress(InvalidRequirement):
                requirement = Requirement(str(line))
                if canonicalize_name(requirement.name) != self._project.name:
                    yield from () if requirement.url else (requirement,)
                elif depth < _DEEPEST_INCLUDE:
                    for extra in sorted(requirement.extras):
                        yield from self.extra(extra, depth + 1)


def _lists(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {canonicalize_name(k): items for k, items in table.items() if isinstance(items, list)}

"""Guess from names which benchmarks reach the code that a change touches.

It follows who mentions whom, a few steps up from the changed functions. Nothing is run, so it can
err either way, and it decides only the order and the depth of the measuring.
"""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from abtest.environments.git import GitError
from abtest.environments.project import Project, is_for_tests
from abtest.model.case import Case

# Further up, common names such as `get` have led to everything.
_MOST_STEPS = 4
_MOST_NAMES = 300
_SHORTEST_WORD = 4
_HUNK = re.compile(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@(.*)", re.MULTILINE)
_SOURCE = re.compile(r"\.(py|pyx|pxd|c|cc|cpp|h|hpp|rs)$")


@dataclass(frozen=True)
class _Definition:
    name: str
    """What a caller writes: for `__init__` and its like, the class."""
    lines: range
    mentions: frozenset[str]


class Reach:
    def __init__(self, ref: Project, new: Project) -> None:
        self._ref, self._new = ref, new
        self._definitions = functools.cache(self._read)
        self._benchmarks: set[tuple[str, str]] = set()
        """The stem of a file, and a function in it."""
        changed = new.repository.changed_paths(ref.commit, new.commit)
        sources = [path for path in changed if _SOURCE.search(path) and path in new.paths]
        self._names: set[str] = set()
        for path in sources:
            names = set(self._changed_in(path))
            if is_for_tests(path):
                self._benchmarks |= {(PurePosixPath(path).stem, name) for name in names}
            else:
                self._names |= names
        self._follow_callers()

    def includes(self, case: Case) -> bool:
        words = re.findall(r"\w+", case.workload)
        if words and any((stem, words[-1]) in self._benchmarks for stem in words):
            return True
        # A suite file has its code in the case, and a parameter may name the function to call.
        own_code = "" if case.host else case.stmt
        return not self._names.isdisjoint(
            re.findall(r"\w+", f"{own_code} {[*case.params.values()]}")
        )

    def _changed_in(self, path: str) -> Iterator[str]:
        commits = self._ref.commit, self._new.commit
        diff = self._new.repository.git(
            "diff-tree", "-p", "-U0", *commits, "--", f":(literal){path}"
        )
        for start, count, heading in _HUNK.findall(diff):
            lines = range(int(start), int(start) + max(1, int(count or 1)))
            if path.endswith(".py"):
                around = (d for d in self._definitions(path) if set(d.lines).intersection(lines))
                yield from (definition.name for definition in around)
            elif function := re.search(r"(\w+)\s*[(:]", heading):
                # In C, the method `getall` is a function such as `multidict_getall`.
                parts = function[1].split("_")
                endings = ("_".join(parts[first:]) for first in range(len(parts)))
                yield from (ending for ending in endings if len(ending) >= _SHORTEST_WORD)

    def _follow_callers(self) -> None:
        latest = set(self._names)
        for _ in range(_MOST_STEPS):
            callers = set()
            for path in self._files_mentioning(latest):
                found = {d.name for d in self._definitions(path) if d.mentions & latest}
                if is_for_tests(path):
                    self._benchmarks |= {(PurePosixPath(path).stem, name) for name in found}
                else:
                    callers |= found
            latest = callers - self._names
            if len(latest) > _MOST_NAMES:
                return
            self._names |= latest

    def _files_mentioning(self, names: set[str]) -> list[str]:
        patterns = [word for name in sorted(names) for word in ("-e", name)]
        if not patterns:
            return []
        try:
            found = self._new.repository.git(
                "grep", "-lzwF", *patterns, self._new.commit, "--", "*.py"
            )
        except GitError:  # That is how it says that nothing matches.
            return []
        paths = (line.partition(":")[2] for line in found.split("\0") if line)
        return [path for path in paths if not is_for_tests(path) or self._may_hold_benchmarks(path)]

    def _may_hold_benchmarks(self, path: str) -> bool:
        return bool(re.search("bench|asv|perf", path, re.IGNORECASE))

    def _read(self, path: str) -> list[_Definition]:
        try:
            return list(_definitions_in(ast.parse(self._new.text(path)).body, owner=""))
        except (SyntaxError, ValueError):
            return []


def _definitions_in(body: list[ast.stmt], owner: str) -> Iterator[_Definition]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _definitions_in(node.body, node.name)
            continue
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            names = [owner if owner and node.name.startswith("__") else node.name]
        else:
            stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store))
            names = [n.id for n in stored if isinstance(n, ast.Name) and n.id != "__all__"]
        mentions = {getattr(n, "id", None) or getattr(n, "attr", "") for n in ast.walk(node)}
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        yield from (_Definition(name, lines, frozenset(mentions)) for name in names)

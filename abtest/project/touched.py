"""The names of the native functions that a diff changes. They are read from its layout."""

import re
from collections.abc import Iterator, Sequence

from abtest.environments.project import Project, is_for_tests

# In a clone without blobs, each file is a download.
_MOST_FILES = 200
_NATIVE_SOURCE = re.compile(r"\.(pyx|pxd|pxi|c|cc|cpp|cxx|h|hpp|cu|cuh|rs)(\.(src|in|tp))?$")
_HUNK = re.compile(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_CALL_OR_HEAD = re.compile(r"(\w+)\s*(?:<[^()]*>)?\(")
_STATEMENT = re.compile(r"\W*(if|elif|else|for|while|switch|match|with|return|catch|except)\b")


def touched_native_functions(ref: Project, new: Project) -> frozenset[str]:
    changed = new.repository.changed_paths(ref.commit, new.commit)
    sources = [p for p in changed if _NATIVE_SOURCE.search(p) and not is_for_tests(p)]
    names: set[str] = set()
    for path in sources if len(sources) <= _MOST_FILES else ():
        diff = new.repository.git(
            "diff-tree", "-p", "-U0", ref.commit, new.commit, "--", f":(literal){path}"
        )
        lines = new.text(path).split("\n")
        for start, count in _HUNK.findall(diff):
            first = max(0, int(start) - 1)
            for number in range(first, min(len(lines), first + max(1, int(count or 1)))):
                names.update(functions_around(lines, number))
    return frozenset(names)


def functions_around(lines: Sequence[str], number: int) -> Iterator[str]:
    """Each line above that is indented less opens a block, which may be a function."""
    if not lines[number].strip():
        return
    depth = _indent(lines[number])
    for line in (lines[above] for above in range(number - 1, -1, -1)):
        text = line.strip()
        if not depth:
            return
        # A brace or the end of a signature may have a line to itself, below the function's name.
        if _indent(line) >= depth or not text or text.startswith(("{", ")", "}", "#", "/", "*")):
            continue
        if re.fullmatch(r"\w+:", text) and not _STATEMENT.match(text):
            continue  # A label.
        depth = _indent(line)
        if not _STATEMENT.match(text) and (head := _CALL_OR_HEAD.search(text)):
            yield head[1]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

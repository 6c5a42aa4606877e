"""A PR's changes as edits to installed files, for a comparison that compiles nothing."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from abtest.environments.git import git_variables
from abtest.environments.project import Project, is_for_tests
from abtest.environments.recipes import load_recipe
from abtest.environments.wheel_patch import Content
from abtest.errors import AbtestError
from abtest.model.records import NEW, REF

_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|cu|cuh|hip|mm?|metal|pyx|pxd|pxi|rs|f|f90|s|cmake|in|src|tp)$"
    r"|(^|/)(setup\.py|CMakeLists\.txt|meson\.build|Cargo\.(toml|lock)|\.gitmodules)$",
    re.IGNORECASE,
)
_NEVER_BUILT = re.compile(r"(\.|docs?/|examples?/)|(.*/)?(conftest|noxfile|test_\w+)\.py$")
_NOT_RUN = (".md", ".rst", ".pyi", ".pyi.in")
_FILES_NAMED = 6

Edits = Mapping[str, Mapping[str, Content]]
"""For each side, what a path of the repository is to hold."""


class DoesNotFit(AbtestError):
    pass


def listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _FILES_NAMED} more" if len(paths) > _FILES_NAMED else ""
    return ", ".join(paths[:_FILES_NAMED]) + more


class Change:
    """The files that differ between two commits, by what each bears on."""

    def __init__(self, ref: Project, new: Project) -> None:
        self.ref, self.new = ref, new
        changed = ref.repository.changed_paths(ref.commit, new.commit)
        paths = [path for path in changed if not self._is_beside_the_product(path)]
        self.compiled = list(filter(self._reaches_a_binary, paths))
        self.installed = [p for p in paths if p not in self.compiled and self.package_of(p)]

    def package_of(self, path: str) -> str | None:
        return self.new.package_of(path) or self.ref.package_of(path)

    def _is_beside_the_product(self, path: str) -> bool:
        if path.endswith(_NOT_RUN) or _NEVER_BUILT.match(path):
            return True
        # Within a package such a folder may be the product's own, as torch/utils/benchmark is.
        is_inside = self.package_of(path) and not re.search("/tests?/", path)
        return is_for_tests(path) and not is_inside

    def _reaches_a_binary(self, path: str) -> bool:
        if self.new.is_pytorch:
            # Inductor's templates and headers are read when it runs.
            is_inductors = path.startswith("torch/_inductor/")
            return not (is_inductors or load_recipe("pytorch-cpu").needs_no_compiling([path]))
        may_generate_code = path.endswith(".py") and not self.package_of(path)
        is_submodule = self._contents(path) == (None, None)
        return bool(_COMPILED.search(path)) or may_generate_code or is_submodule

    def _contents(self, path: str) -> tuple[Content, Content]:
        ref, new = (side.repository.content(side.commit, path) for side in (self.ref, self.new))
        return ref, new

    def edits(self, installed: Callable[[str], Content]) -> Edits:
        """What makes one copy lack the change and another hold it, whichever it does now."""
        edits: dict[str, dict[str, Content]] = {REF: {}, NEW: {}}
        misfits = []
        for path in self.installed:
            now, (before, after) = installed(path), self._contents(path)
            is_shipped = now is not None or PurePosixPath(path).suffix == ".py"
            if not is_shipped and before is not None:
                continue
            try:
                sides = {REF: _merged(now, after, before), NEW: _merged(now, before, after)}
            except DoesNotFit:
                misfits.append(path)
                continue
            for side, content in sides.items():
                if content != now:
                    edits[side][path] = content
        if misfits:
            raise DoesNotFit(f"the PR's changes do not fit its {listed(misfits)}")
        if not (edits[REF] or edits[NEW]):
            raise DoesNotFit("the PR changes no file that it has installed")
        return edits


def _merged(installed: Content, start: Content, end: Content) -> Content:
    """`installed` with the change from `start` to `end`, which it may hold already."""
    if installed in (start, end):
        return end
    if installed is None:
        raise DoesNotFit
    if start is None or end is None:
        # The file is added or removed, and this copy of it is from some other commit.
        return None if end is None else installed
    with tempfile.TemporaryDirectory() as scratch:
        files = {"installed": installed, "start": start, "end": end}
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", *files]
        merge = subprocess.run(command, cwd=scratch, env=git_variables(), capture_output=True)
    if merge.returncode:
        raise DoesNotFit
    return merge.stdout

"""What a commit says of its own project. Nothing of it is run to find out."""

import configparser
import contextlib
import re
from datetime import date
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from abtest.environments.git import Repository
from abtest.errors import AbtestError
from abtest.system.files import parse_toml

_FOR_TESTS = re.compile(r"(\w+_)?(tests?|testsuite|bench(mark)?(s|es|ing)?)|asv\w*|perf", re.I)
_PYTHON_IN_SETUP = re.compile(r"""python_requires\s*=\s*["']([^"'{}]+)["']""")
_NAME_IN_SETUP = re.compile(r"""\bname\s*=\s*["']([\w.-]+)["']""")


def is_for_tests(path: str) -> bool:
    """Whether it lies in a folder of tests or benchmarks, at any depth."""
    return any(map(_FOR_TESTS.fullmatch, PurePosixPath(path).parent.parts))


def table_in(document: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


class Project:
    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository, self.commit = repository, commit

    @cached_property
    def paths(self) -> frozenset[str]:
        listing = self.repository.git("ls-tree", "-rz", "--name-only", self.commit)
        return frozenset(filter(None, listing.split("\0")))

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        content = self.repository.content(self.commit, path) if path in self.paths else None
        return (content or b"").decode("utf-8-sig", "replace")

    @cached_property
    def date(self) -> date:
        day = self.repository.git("log", "-1", "--no-show-signature", "--format=%cs", self.commit)
        return date.fromisoformat(day)

    @property
    def is_pytorch(self) -> bool:
        return any(path.startswith(("aten/", "torch/csrc/")) for path in self.paths)

    def table(self, *keys: str) -> dict[str, Any]:
        """From pyproject.toml. Empty if it is not there."""
        return table_in(self._pyproject, *keys)

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        return self.toml("pyproject.toml")

    def toml(self, path: str) -> dict[str, Any]:
        # A file that cannot be read is left to the build, whose error says more.
        with contextlib.suppress(AbtestError):
            return parse_toml(self.text(path), path)
        return {}

    @cached_property
    def setup_cfg(self) -> configparser.RawConfigParser:
        return self.ini("setup.cfg")

    def ini(self, path: str) -> configparser.RawConfigParser:
        parser = configparser.RawConfigParser(strict=False)
        with contextlib.suppress(configparser.Error):
            parser.read_string(self.text(path))
        return parser

    @cached_property
    def name(self) -> str:
        """Empty if only running setup.py would tell."""
        in_setup = _NAME_IN_SETUP.search(self.text("setup.py"))
        stated = (
            self.table("project").get("name")
            or self.table("tool", "poetry").get("name")
            or self.setup_cfg.get("metadata", "name", fallback="")
            or (in_setup[1] if in_setup else "")
        )
        return canonicalize_name(str(stated))

    @cached_property
    def requires_python(self) -> SpecifierSet:
        in_setup = _PYTHON_IN_SETUP.search(self.text("setup.py"))
        stated = (
            self.table("project").get("requires-python")
            or self.table("tool", "poetry", "dependencies").get("python")
            or self.setup_cfg.get("options", "python_requires", fallback="")
            or (in_setup[1] if in_setup else "")
        )
        try:
            return SpecifierSet(str(stated).replace("^", ">="))  # Poetry's ^3.9 ends at 4.
        except InvalidSpecifier:
            return SpecifierSet()

    @cached_property
    def packages(self) -> list[str]:
        """The folders and modules that it installs, as far as its layout shows."""
        found = []
        for path in map(PurePosixPath, self.paths):
            is_package = path.name == "__init__.py"
            place = path.parent if is_package else path
            is_named_so = path.suffix == ".py" and canonicalize_name(path.stem) == self.name
            at_the_top = str(place.parent) in (".", "src", "lib", "python") and place.name
            has_no_parent = f"{place.parent}/__init__.py" not in self.paths
            if (is_package or is_named_so) and at_the_top and has_no_parent:
                found.append(str(place))
        return sorted(place for place in found if not is_for_tests(f"{place}/__init__.py"))

    def package_of(self, path: str) -> str | None:
        return next((p for p in self.packages if path == p or path.startswith(f"{p}/")), None)

"""Tests that were inside their package, and reach it by `from ... import`.

A PR's benchmarks are run from a copy that lacks the package's own modules, so such tests have to
be attached to the package that this side installed.
"""

from __future__ import annotations

import importlib.util
import re
import sys
from pathlib import Path

_RELATIVE_IMPORT = re.compile(rb"^\s*from (\.+)", re.MULTILINE)


def attach_to_installed_package(path: Path) -> bool:
    """Whether the tests around `path` needed it, and now have it."""
    tests = _outermost_package(path if path.is_dir() else path.parent)
    if not (tests and _imports_from_above(tests) and (package := _installed_name(tests.parent))):
        return False
    name = f"{package}.{tests.name}"
    spec = importlib.util.spec_from_file_location(name, tests / "__init__.py")
    assert spec and spec.loader
    if getattr(sys.modules.get(name), "__file__", None) != spec.origin:
        parent = importlib.import_module(package)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(parent, tests.name, module)
    return True


def _outermost_package(folder: Path) -> Path | None:
    found = None
    while (folder / "__init__.py").is_file():
        found, folder = folder, folder.parent
    return found


def _imports_from_above(package: Path) -> bool:
    return any(
        len(dots) > len(file.relative_to(package).parts)
        for file in package.rglob("*.py")
        for dots in _RELATIVE_IMPORT.findall(file.read_bytes())
    )


def _installed_name(folder: Path) -> str | None:
    """The package that `folder` stood for, such as `numpy.core`."""
    for top in (folder, *folder.parents):
        spec = importlib.util.find_spec(top.name) if top.name.isidentifier() else None
        if spec and spec.origin and spec.submodule_search_locations:
            inner = folder.relative_to(top).parts
            if Path(spec.origin).parent.joinpath(*inner).is_dir():
                return ".".join([top.name, *inner])
    return None

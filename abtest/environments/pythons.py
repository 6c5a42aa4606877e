"""Which Python to build a commit with, and where one is installed."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from abtest.errors import AbtestError

OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_OWN_VERSION = Version(".".join(map(str, sys.version_info[:3])))
_OLDEST_MINOR, _YEAR_OF_OLDEST = 9, 2020  # The worker's. Each October has brought the next.


@functools.cache
def installed_pythons() -> dict[Version, str]:
    """Those that uv finds, and pyenv's, whose shims hide all but the selected ones."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "python", "list", "--only-installed", "--output-format", "json"]
    listing = subprocess.run(command, capture_output=True, cwd="/")
    found = {
        entry["version"]: entry["path"]
        for entry in json.loads(listing.stdout or "[]")
        if (entry["implementation"], entry["variant"]) == ("cpython", "default")
    }
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    found |= {file.parents[1].name: str(file) for file in pyenv.glob("versions/3.*/bin/python")}
    pythons = {}
    for name, path in found.items():
        try:
            pythons[Version(name)] = path
        except InvalidVersion:
            continue
    return {version: path for version, path in pythons.items() if not version.is_prerelease}


def interpreter_for(python: str) -> str:
    """A path, unless uv will have to download it. It would rather download than look further."""
    if python == OWN_PYTHON:
        return sys.executable
    if os.sep in python:
        return python
    matching = [v for v in installed_pythons() if f"{v}.".startswith(f"{python}.")]
    return installed_pythons()[max(matching)] if matching else python


def python_for(wanted: Sequence[SpecifierSet], day: date | None) -> str:
    """One that each commit allows. `day` is that of their packages, if it is not today."""
    # A Python has few wheels before the end of the year in which it came out.
    newest_minor = _OLDEST_MINOR + (day or date.today()).year - 1 - _YEAR_OF_OLDEST

    def fits(version: Version) -> bool:
        return version.minor >= _OLDEST_MINOR and all(version in each for each in wanted)

    def is_of_its_time(version: Version) -> bool:
        return day is None or version.minor <= max(_OLDEST_MINOR, newest_minor)

    if fits(_OWN_VERSION) and is_of_its_time(_OWN_VERSION):
        return OWN_PYTHON
    # Each minor version stands for its latest installed release.
    latest = {version.minor: version for version in sorted(installed_pythons())}
    usable = sorted(filter(fits, latest.values()))
    # A late release of each, since a project may rule out the first ones.
    every = (Version(f"3.{minor}.99") for minor in range(_OLDEST_MINOR, newest_minor + 3))
    usable = usable or list(filter(fits, every))[:1]
    if not usable:
        stated = " and ".join(dict.fromkeys(map(str, wanted)))
        raise AbtestError(f"The project needs Python {stated}, and abtest 3.9 or later.")
    return f"3.{max(filter(is_of_its_time, usable), default=usable[0]).minor}"

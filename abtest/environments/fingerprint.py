"""What each side really is, how the sides differ, and whether one has changed."""

import filecmp
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from abtest.environments.environment import Environment
from abtest.errors import AbtestError
from abtest.model.results import Difference
from abtest.system.files import content_digest, digest
from abtest.system.harmless import SECRET_NAME
from abtest.system.privacy import HIDDEN, credentials_in, shown_variables

_CODE_SUFFIXES = (".py", ".so", ".dylib")
_INSTALLED = ("site-packages", "dist-packages")
_WORKER_CODE = str(Path(__file__).parent.parent / "worker")

Description = Mapping[str, Any]


class Fingerprint:
    """Built from what a worker reports after importing what the workloads import."""

    def __init__(
        self, environment: Environment, seen: Description, variables: Mapping[str, str]
    ) -> None:
        self.variables = variables
        self._digests: dict[str, str] = {}
        self._sites = [folder for folder in seen["search_path"] if folder.endswith(_INSTALLED)]
        files = {file for file in seen["loaded"] if not file.startswith(_WORKER_CODE)}
        self.indirect: Mapping[str, str] = seen["indirect"]
        """Where the modules are that the imported ones import."""
        imported = [module["location"] for module in seen["imports"].values()]
        for location in [*imported, *self.indirect.values()]:
            if not _is_installed(location):
                files.update(_code_files(location))
        self._files = sorted(filter(os.path.isfile, files))
        _check_frozen(environment, self._files)
        self._state = self._read_state()
        self.description: Description = {
            "name": environment.name,
            "kind": environment.kind,
            "executable": str(environment.python),
            "prefix": str(environment.prefix),
            "commit": environment.commit,
            **{
                key: seen[key]
                for key in ("python", "implementation", "imports", "build", "packages")
            },
            "conda_packages": conda_packages(environment),
            "variables": shown_variables(variables),
            "stamp": hashlib.sha256(ascii(self._state).encode()).hexdigest()[:16],
        }

    @cached_property
    def identity(self) -> str:
        """The same for the same build in any place, whatever the workloads are."""
        # A value that is not shown still tells one environment from another, unless it is a key.
        variables = {
            name: HIDDEN if SECRET_NAME.search(name) or any(credentials_in(value)) else value
            for name, value in self.variables.items()
        }
        return digest(portable_facts({**self.description, "variables": variables}))

    def own_code(self, modules: Iterable[str]) -> dict[str, str]:
        """Digests of those that have no version to go by, and of what they may import."""
        imports = self.description["imports"]
        places = {name: imports[name]["location"] for name in modules if name in imports}
        if all(map(_is_installed, places.values())):
            return {}
        return {
            name: self._digest(place)
            for name, place in [*places.items(), *self.indirect.items()]
            if not _is_installed(place)
        }

    def imported_code(self) -> dict[str, str]:
        """A digest of each imported package, since two builds can share a version."""
        imports = self.description["imports"]
        installed = {name: self._digest(seen["location"]) for name, seen in imports.items()}
        return self.own_code(imports) | installed

    def _digest(self, place: str) -> str:
        if place not in self._digests:
            self._digests[place] = digest(sorted(map(self._portable_digest, _code_files(place))))
        return self._digests[place]

    def _portable_digest(self, file: str) -> str:
        """conda writes its own path into some files. It also names each build."""
        if not (self.description["conda_packages"] and _is_installed(file)):
            return content_digest(file)
        if not file.endswith(".py"):
            return str(os.path.getsize(file))
        # Latin-1 gives each byte a character, so that any file has a digest.
        return digest(Path(file).read_text("latin-1").replace(self.description["prefix"], ""))

    def changed(self) -> str | None:
        """A file that is no longer as it was."""
        now = self._read_state()
        return next((path for path, state in self._state.items() if now[path] != state), None)

    def _read_state(self) -> dict[str, Any]:
        state: dict[str, Any] = {file: _file_state(file) for file in self._files}
        for site in self._sites:
            entries = sorted(os.listdir(site)) if os.path.isdir(site) else []
            records = [entry for entry in entries if entry.endswith(".dist-info")]
            state[site] = [
                (name, _file_state(os.path.join(site, name, "RECORD"))) for name in records
            ]
        return state


def portable_facts(about: Description) -> dict[str, Any]:
    return {
        **{key: about[key] for key in ("python", "implementation", "commit")},
        **{name: seen["version"] for name, seen in about["imports"].items() if "code" in about},
        **{key: value for key, value in about["build"].items() if key.startswith("torch")},
        **{f"package {name}": version for name, version in about["packages"].items()},
        **{f"conda package {name}": build for name, build in about["conda_packages"].items()},
        **{f"${name}": value for name, value in about["variables"].items()},
        **{f"the code of {name}": code for name, code in about.get("code", {}).items()},
    }


def _is_installed(location: str) -> bool:
    return any(part in _INSTALLED for part in Path(location).parts)


def _check_frozen(environment: Environment, files: Sequence[str]) -> None:
    if not environment.frozen_from:
        return
    for file in map(Path, files):
        live = any(file.is_relative_to(folder) for folder in environment.frozen_from)
        if live and not file.is_relative_to(environment.prefix.resolve()):
            raise AbtestError(
                f"The snapshot {environment.name} still loads {file} from the live tree, so it is "
                "not frozen. Build that side from a commit instead, with git:REV."
            )


def _file_state(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _code_files(location: str) -> Iterator[str]:
    if os.path.isfile(location):
        yield location
    for folder, subfolders, names in os.walk(location):
        subfolders[:] = [
            name for name in subfolders if name.isidentifier() and name != "__pycache__"
        ]
        yield from (os.path.join(folder, name) for name in names if name.endswith(_CODE_SUFFIXES))


def conda_packages(environment: Environment) -> dict[str, str]:
    records = (environment.prefix / "conda-meta").glob("*-*-*.json")
    parts = sorted(record.stem.rsplit("-", 2) for record in records)
    return {name: f"{version} {build}" for name, version, build in parts}


def compare_sides(
    ref: Fingerprint, new: Fingerprint, shared_folders: Sequence[Path]
) -> tuple[list[Difference], list[str]]:
    """What differs, most telling first, and warnings where the sides are too alike."""
    found = _stated_differences(ref, new)
    shared = []
    for name, module in ref.description["imports"].items():
        if name in found or name not in new.description["imports"]:
            continue
        ref_place, new_place = module["location"], new.description["imports"][name]["location"]
        if ref_place == new_place:
            if not any(
                Path(ref_place).is_relative_to(folder.resolve()) for folder in shared_folders
            ):
                shared.append(f"Both sides import {name} from the same place, {ref_place}.")
        elif not _same_code(ref_place, new_place):
            found = {name: Difference(f"the files of {name}", ref_place, new_place), **found}
    libtorch = ref.description["build"].get("libtorch")
    if "torch" in found and libtorch and libtorch == new.description["build"].get("libtorch"):
        shared.append(f"Both sides load {libtorch}: check LD_LIBRARY_PATH.")
    differences = list(found.values()) or _indirect_differences(ref, new)
    if not differences:
        return [], ["Both sides are the same build, so any change is noise."]
    same_place = ref.description["prefix"] == new.description["prefix"]
    return differences, [] if same_place else shared


def _stated_differences(ref: Fingerprint, new: Fingerprint) -> dict[str, Difference]:
    """In versions, build settings and variables."""
    found: dict[str, Difference] = {}
    for left, right in zip(_facts(ref.description), _facts(new.description), strict=True):
        for what in left | right:
            if left.get(what) != right.get(what):
                found.setdefault(what, Difference(what, left.get(what), right.get(what)))
    for name in ref.variables.keys() | new.variables.keys():
        if ref.variables.get(name) != new.variables.get(name):
            shown = (side.description["variables"].get(name) for side in (ref, new))
            found[f"${name}"] = Difference(f"${name}", *shown)
    return found


def _indirect_differences(ref: Fingerprint, new: Fingerprint) -> list[Difference]:
    return [
        Difference(f"the files of {name}", ref.indirect[name], new.indirect[name])
        for name in sorted(ref.indirect.keys() & new.indirect.keys())
        if not _same_code(ref.indirect[name], new.indirect[name])
    ]


def _facts(description: Description) -> list[dict[str, str | None]]:
    packages = description["packages"]
    imports = {
        name: module["version"] or packages.get(name)
        for name, module in description["imports"].items()
    }
    build = {
        key: str(value)
        for key, value in description["build"].items()
        if key not in ("libtorch", "CUDA works")
    }
    python = {"Python": description["python"], "implementation": description["implementation"]}
    commit = {"commit": description["commit"]}
    return [imports, commit, python, build, packages, description["conda_packages"]]


def _same_code(ref: str, new: str) -> bool:
    if ref == new:
        return True
    ref_names, new_names = (
        sorted(os.path.relpath(file, root) for file in _code_files(root)) for root in (ref, new)
    )
    if ref_names != new_names:
        return False
    for name in ref_names:
        left, right = (os.path.normpath(os.path.join(root, name)) for root in (ref, new))
        if not os.path.samefile(left, right) and not filecmp.cmp(left, right, shallow=False):
            return False
    return True

"""Two copies of one environment: one without a PR's Python changes, and one with them."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from abtest.environments import managed, venvs
from abtest.environments.activation import activated_variables
from abtest.environments.commands import Log
from abtest.environments.environment import Environment
from abtest.environments.laid_over import Change, DoesNotFit, Edits, listed
from abtest.environments.snapshot import copy_whole
from abtest.environments.sources import Source
from abtest.environments.wheel_patch import Content
from abtest.model.records import NEW, REF, SIDES
from abtest.system.files import digest
from abtest.system.listener import Listener

# It imports none of them, so it takes no longer for torch.
_LOCATE = """
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in specs.items() if spec and spec.origin}))
"""


@dataclass(frozen=True)
class Binaries:
    """Where the compiled code may come from."""

    place: Environment | Source
    about: str
    """For the report."""


@dataclass(frozen=True)
class Prebuilt:
    change: Change
    choices: Sequence[Binaries]
    """The best first. A wheel may have left its index."""
    extras: tuple[str, ...] = ()
    """Further pip requirements, for both copies."""


class _Installed:
    """The files of the changed packages, as an environment has them."""

    def __init__(self, environment: Environment, change: Change) -> None:
        self._change = change
        packages = {str(change.package_of(path)) for path in change.installed}
        names = {package: PurePosixPath(package).stem for package in packages}
        asked = subprocess.run(
            [environment.python, "-c", _LOCATE, *names.values()],
            env=activated_variables(environment),
            cwd="/",
            capture_output=True,
        )
        origins = json.loads(asked.stdout or "{}")
        if absent := sorted(set(names.values()) - origins.keys()):
            raise DoesNotFit(f"it has no {listed(absent)}")
        self.places = {
            package: origin if package.endswith(".py") else origin.parent
            for package, name in names.items()
            for origin in [Path(origins[name]).parent.resolve() / Path(origins[name]).name]
        }

    def file(self, path: str) -> Path:
        package = str(self._change.package_of(path))
        return self.places[package] / PurePosixPath(path).relative_to(package)

    def content(self, path: str) -> Content:
        file = self.file(path)
        if file.suffix == ".py" and any(file.parent.glob(f"{file.stem}.*so")):
            raise DoesNotFit(f"it has {path} in compiled form")
        return file.read_bytes() if file.is_file() else None

    def state(self) -> list[tuple[str, int, int]]:
        """It differs after a new install or a rebuild."""
        files = (f for place in self.places.values() for f in (place, *place.rglob("*")))
        code = sorted(file for file in files if file.suffix in (".py", ".so") and file.exists())
        return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in code]


def lay_over(
    base: Environment, prebuilt: Prebuilt, may_build: bool, listener: Listener
) -> tuple[dict[str, Environment], Edits]:
    """Both sides are copies, so that they differ in nothing else. May raise DoesNotFit."""
    installed = _Installed(base, prebuilt.change)
    edits = prebuilt.change.edits(installed.content)
    same_for_both = digest(base.prefix, installed.state(), venvs.installed_pins(base))
    environments = {}
    for side in SIDES:
        name = f"{base.name} {'with' if side == NEW else 'without'} the PR"
        files = {installed.file(path): content for path, content in edits[side].items()}

        def create(prefix: Path, files: Mapping[Path, Content] = files) -> dict[str, Any]:
            return _patched_copy(base, prefix, files, prebuilt.extras, listener)

        folder = f"patched-{digest(same_for_both, prebuilt.extras, edits[side])}"
        record = managed.ensure(folder, name, create, listener, may_build)
        environments[side] = record.environment(name)
    return environments, edits


def what_is_compared(binaries: Binaries, edits: Edits) -> str:
    paths = sorted({*edits[REF], *edits[NEW]})
    how = "laid over it for the new side"
    if edits[REF]:
        how = "undone for the ref side, since it holds them"
    return (
        f"Neither commit was built. Both sides are {binaries.about}, with the PR's changes to "
        f"{listed(paths)} {how}."
    )


def _patched_copy(
    base: Environment,
    prefix: Path,
    files: Mapping[Path, Content],
    extras: Sequence[str],
    listener: Listener,
) -> dict[str, Any]:
    copies, fields = copy_whole(base, prefix, listener, link=True)
    if extras:
        request = venvs.PipRequest(tuple(extras), venvs.python_of(base) or "")
        venvs.install(prefix, request, None, Log(base.name, listener))
    real_copies = {folder.resolve(): copy for folder, copy in copies.items()}
    for file, content in files.items():
        folder = next((parent for parent in file.parents if parent in real_copies), None)
        if folder is None:
            raise DoesNotFit(f"it imports {file} from outside its own folders")
        copy = real_copies[folder] / file.relative_to(folder)
        # The copy is a link to the original, which must stay as it is.
        for stale in (copy, *copy.parent.glob(f"__pycache__/{copy.stem}.*.pyc")):
            stale.unlink(missing_ok=True)
        if content is not None:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    # The original's locks would make it again without the edits.
    for lock in (prefix / managed.LOCKS).glob("*"):
        lock.unlink()
    return fields

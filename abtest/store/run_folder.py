"""A run's folder: enough to report the run again, or to continue it. See docs/runs.md."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock

from abtest.errors import AbtestError
from abtest.model.case import Case
from abtest.model.findings import Finding
from abtest.model.profiles import Profile
from abtest.model.reasons import Reason, reasons_from_json, reasons_to_json
from abtest.model.records import Record, record_from_json, record_to_json
from abtest.store.old_reasons import record_with_codes, stop_with_code
from abtest.system.files import write_whole
from abtest.system.home import home
from abtest.system.serial import from_data, to_data

FORMAT = 6

MANIFEST, CASES, SAMPLES, ENDING = "run.json", "cases.jsonl", "samples.jsonl", "ending.json"
REPORT, JSON, CSV, PICKLE = "report.txt", "results.json", "results.csv", "measurements.pkl"
FINDINGS, PROFILES, REPRODUCERS = "findings.json", "profiles.json", "reproducers"
_OWN_FILES = (
    MANIFEST, CASES, SAMPLES, ENDING, REPORT, JSON, CSV, PICKLE, FINDINGS, PROFILES, REPRODUCERS,
    "locks",
)  # fmt: skip
_LOCK = ".lock"
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Manifest:
    abtest: str
    started: str
    working_folder: str
    options: Mapping[str, Any]
    machine: Mapping[str, Any]
    environments: Mapping[str, Mapping[str, Any]]
    differences: Sequence[Mapping[str, Any]]
    warnings: Sequence[str]
    shortfalls: Sequence[str]
    hunted: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True)
class Ending:
    """How the latest sitting ended. One that was killed is left as interrupted."""

    interrupted: bool = True
    stopped: Reason | None = None
    elapsed_s: float = 0.0
    lane_s: float = 0.0
    """How long CPU lanes were busy, start-up aside."""
    warnings: Sequence[str] = ()
    """What came up while it ran."""


def check_usable(path: Path | None) -> None:
    """Fail now if a new run could not be stored at `path`."""
    taken = [name for name in _OWN_FILES if os.path.lexists(path / name)] if path else []
    if path and taken and not _never_began(path):
        hint = f"continue it with --resume {path}, or " if MANIFEST in taken else ""
        raise AbtestError(f"{path} already holds {taken[0]}: {hint}choose another --out.")
    folder = (path or home() / "runs").absolute()
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise AbtestError(f"Cannot write the run to {folder}: {error.strerror}.") from error


def _never_began(path: Path) -> bool:
    """Whether a run was killed while it made this folder, before it measured anything."""
    ours = (path / _LOCK).exists() and (path / SAMPLES).is_file()
    return ours and not (path / MANIFEST).exists() and not (path / SAMPLES).stat().st_size


@contextmanager
def held(folder: Path, create: bool = False) -> Iterator[None]:
    """Keep any other abtest from adding to it."""
    lock = filelock.FileLock(folder / _LOCK, timeout=0)
    try:
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise AbtestError(f"Another abtest is still running in {folder}.") from error
    except OSError as error:
        raise AbtestError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _append_whole(path: Path, data: bytes) -> None:
    """Or half a record could end up in the middle of the file, once there is room again."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            with suppress(OSError):
                file.truncate(size)
            raise


def _read_record(data: Mapping[str, Any], cases: Mapping[str, Case]) -> Record:
    if (case_id := data["case_id"]) not in cases:
        raise ValueError(f"case {case_id} is not in {CASES}")
    return record_from_json(record_with_codes(data, cases[case_id]))


def cases_text(cases: Sequence[Case]) -> str:
    return "".join(json.dumps(case.to_json()) + "\n" for case in cases)


def new_name() -> str:
    """Such names sort by time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def check_format(folder: Path, version: int, newest: int) -> None:
    if version > newest:
        raise AbtestError(
            f"{folder} has format {version}, and this abtest reads up to {newest}. "
            "Upgrade abtest to open it."
        )


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    @classmethod
    @contextmanager
    def created(
        cls,
        path: Path | None,
        manifest: Manifest,
        cases: Sequence[Case],
        locks: Mapping[str, Sequence[Path]],
    ) -> Iterator["RunFolder"]:
        """And held."""
        folder = cls(path or home() / "runs" / new_name())
        with held(folder.path, create=True):
            check_usable(folder.path)
            folder._begin(manifest, cases, locks)
            yield folder

    def _begin(
        self, manifest: Manifest, cases: Sequence[Case], locks: Mapping[str, Sequence[Path]]
    ) -> None:
        path = self.path
        try:
            (path / SAMPLES).touch()
            for side, files in locks.items():
                for file in files:
                    (path / "locks" / side).mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, path / "locks" / side)
        except OSError as error:
            raise AbtestError(f"Cannot write the run to {path}: {error.strerror}.") from error
        write_whole(path / CASES, cases_text(cases))
        # Last, so that a folder with a manifest is whole.
        self._write_manifest(manifest)

    def _write_manifest(self, manifest: Manifest) -> None:
        text = json.dumps({"format": FORMAT, **to_data(manifest)}, indent=1)
        write_whole(self.path / MANIFEST, text)

    def manifest(self) -> Manifest:
        if not (self.path / MANIFEST).is_file():
            why = f"it has no {MANIFEST}" if self.path.exists() else "it does not exist"
            if _never_began(self.path):
                why = "its run ended before it measured anything, so start it again"
            raise AbtestError(f"{self.path} is not a run folder: {why}.")
        with self._reading(MANIFEST) as path:
            data = json.loads(path.read_bytes())
            check_format(self.path, data.pop("format"), FORMAT)
            return from_data(Manifest, data)

    def cases(self) -> list[Case]:
        with self._reading(CASES) as path, path.open("rb") as lines:
            return [Case.from_json(json.loads(line)) for line in lines]

    def records(self, cases: Sequence[Case]) -> Iterator[Record]:
        """A last line that a death cut short is passed over."""
        known = {case.id: case for case in cases}
        with self._reading(SAMPLES) as path, path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.endswith(b"\n"):
                        yield _read_record(json.loads(line), known)
                except _DAMAGE as error:
                    raise AbtestError(f"{path}, line {number}, is damaged: {error}.") from error

    def ending(self) -> Ending:
        with self._reading(ENDING) as path:
            if not path.exists():
                return Ending()
            data = json.loads(path.read_bytes())
            stopped = reasons_from_json(stop_with_code(data.get("stopped")))
            return from_data(Ending, data | {"stopped": stopped})

    def write_ending(self, ending: Ending) -> None:
        write_whole(self.path / ENDING, json.dumps(reasons_to_json(to_data(ending))))

    def findings(self) -> list[Finding] | None:
        """None if the run did not get as far as looking for any."""
        with self._reading(FINDINGS) as path:
            if not path.exists():
                return None
            return [Finding.from_json(finding) for finding in json.loads(path.read_bytes())]

    def write_findings(self, findings: Sequence[Finding]) -> None:
        write_whole(self.path / FINDINGS, json.dumps([finding.to_json() for finding in findings]))

    def profiles(self) -> list[Profile]:
        with self._reading(PROFILES) as path:
            return from_data(list[Profile], json.loads(path.read_bytes())) if path.exists() else []

    def write_profiles(self, profiles: Sequence[Profile]) -> None:
        write_whole(self.path / PROFILES, json.dumps(to_data(list(profiles))))

    def write_reproducer(self, name: str, script: str) -> str:
        (self.path / REPRODUCERS).mkdir(exist_ok=True)
        write_whole(self.path / REPRODUCERS / f"{name}.py", script)
        return f"{REPRODUCERS}/{name}.py"

    def ready_for_more(self, rules: Mapping[str, Any]) -> None:
        """Drop a torn last record. An older release could not read what this one will add."""
        manifest = self.manifest()
        self._write_manifest(replace(manifest, options={**manifest.options, **rules}))
        for name in (FINDINGS, PROFILES):  # More samples may change them.
            (self.path / name).unlink(missing_ok=True)
        with self._reading(SAMPLES) as path:
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)

    def append(self, record: Record) -> None:
        line = json.dumps(record_to_json(record), separators=(",", ":")) + "\n"
        try:
            _append_whole(self.path / SAMPLES, line.encode())
        except OSError as error:
            raise AbtestError(
                f"Cannot add to {self.path / SAMPLES}: {error.strerror}. What was measured so far "
                f"is kept: continue with --resume {self.path}."
            ) from error

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            if (self.path / name).is_char_device():  # It might never end.
                raise ValueError("it is not a file")
            yield self.path / name
        except OSError as error:
            raise AbtestError(f"Cannot read {self.path / name}: {error.strerror}.") from error
        except _DAMAGE as error:
            raise AbtestError(f"{self.path / name} is damaged: {error}.") from error

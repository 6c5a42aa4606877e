"""Parent processes: interpreters that have done the slow imports, and fork workers."""

import os
import random
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.lanes import valgrind
from abtest.lanes.cpus import pin
from abtest.lanes.interface import WorkerFault
from abtest.lanes.link import Cancellation, Died, Link
from abtest.model.case import PytestFiles
from abtest.system.privacy import secrets_in

PROTOCOL = 1
START_TIMEOUT_S = 120.0
_TESTS = "<tests>"
"""Stands for a launch's `tests` among the modules that are unfit to preload."""
_BOOT = Path(__file__).parent.parent / "worker" / "boot.py"


@dataclass(frozen=True)
class Launch:
    """How to start one side's interpreter."""

    name: str
    python: Path
    variables: Mapping[str, str]
    paths: Sequence[Path] = ()
    preload: Sequence[str] = ()
    folder: Path | None = None
    dumps: Path | None = None
    """If set, it runs under Valgrind, and the counts are written below this folder."""
    tests: PytestFiles | None = None
    """What a parent collects after its imports."""
    added: Sequence[str] = ()
    """Those of `variables` that only workers get, and not a whole process that they time."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """The folders that are elsewhere on this machine than the cases say."""
    given: Sequence[Mapping[str, str]] = ()
    """The variables that the user set, on either side. Their values stay out of errors."""


class _UnfitToPreload(Exception):
    """Importing this module failed, or left threads that a fork would lose."""

    def __init__(self, module: str) -> None:
        super().__init__(module)
        self.module = module


class Parent:
    def __init__(
        self, launch: Launch, hash_seed: int, unfit: set[str], cancellation: Cancellation
    ) -> None:
        self.secrets = secrets_in(launch.variables, *launch.given)
        self.moved = launch.moved
        self.single_use = False
        """It ends with its one worker."""
        self.slowdown = valgrind.SLOWDOWN if launch.dumps else 1
        """What its timeouts are multiplied by, and its workers'."""
        command, dumps = [str(launch.python), str(_BOOT)], None
        # One hash seed for both sides of a pair: they build the same sets and dicts.
        variables = {"PYTHONHASHSEED": str(hash_seed), **launch.variables}
        if launch.dumps:
            dumps = tempfile.mkdtemp(dir=launch.dumps)
            command = [*valgrind.command(dumps), *command]
            variables = valgrind.with_variables(variables, hash_seed)
        self._lock = threading.Lock()
        self._link = link = Link(cancellation)
        channel, stderr, lifeline = link.far_ends
        try:
            self._process = subprocess.Popen(
                [*command, str(channel)],
                env=variables,
                cwd=launch.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                pass_fds=(channel, lifeline),
                start_new_session=True,
            )
        except OSError as error:
            link.close()
            raise AbtestError(f"Cannot start {launch.python}: {error.strerror}.") from error
        try:
            link.attach(self._process.pid)
            self._greet(launch, dumps, hash_seed)
            began = time.monotonic()
            for module in launch.preload:
                if unfit.isdisjoint({module, module.partition(":")[0]}):
                    self._preload(module, {"op": "preload", "module": module})
            if launch.tests and _TESTS not in unfit:
                self._preload(_TESTS, {"op": "collect", **vars(launch.tests)})
            self.import_s = time.monotonic() - began
            link.ignore_cancellation()
        except BaseException:
            self.close()
            raise

    def _greet(self, launch: Launch, dumps: str | None, seed: int) -> None:
        paths = [str(path) for path in launch.paths]
        added = [*launch.added, *({"PYTHONHASHSEED"} - launch.variables.keys())]
        counting = {"dumps": dumps, "seed": seed} if dumps else None
        self._link.send({"op": "hello", "paths": paths, "added": added, "counting": counting})
        try:
            protocol = self._link.receive(START_TIMEOUT_S).get("protocol")
        except (Died, WorkerFault) as error:
            said = self._link.last_words(self.secrets) or str(error) or "it ended at once"
            problem = "does not start under Valgrind" if dumps else "is not a working Python 3.9+"
            raise AbtestError(f"{launch.name} {problem}: {said}") from error
        if protocol != PROTOCOL:
            raise AbtestError("abtest's own files changed during the run.")

    def _preload(self, module: str, request: dict[str, Any]) -> None:
        self._link.send(request)
        try:
            fit = self._link.receive(START_TIMEOUT_S * self.slowdown)["ok"]
        except (Died, WorkerFault):
            fit = False
        if not fit:
            raise _UnfitToPreload(module)

    def fork(
        self,
        link: Link,
        cpus: Sequence[int],
        variables: Mapping[str, str],
        plain: Mapping[str, Any] | None,
    ) -> None:
        with self._lock:
            # The fork then runs on the lane that waits for it, and the worker is born pinned.
            pin(self._process.pid, cpus)
            request = {"op": "fork", "variables": dict(variables), "plain": plain}
            self._link.send(request, link.far_ends)
            link.attach(self._link.receive(START_TIMEOUT_S)["pid"])

    def reap(self, pid: int) -> int | None:
        """A dead worker's exit code, or minus its signal."""
        with self._lock:
            if self._process.returncode is not None:
                return None
            self._link.send({"op": "reap", "pid": pid})
            try:
                return int(self._link.receive(START_TIMEOUT_S)["status"])
            except (Died, WorkerFault):
                return None

    def close(self) -> None:
        self._link.kill()
        with self._lock:
            self._process.wait()
            self._link.close()


def new_seed() -> int:
    return int.from_bytes(os.urandom(3)) + 1


class ParentPool:
    """Numbered pairs of parents, started when first needed and shared by a device's lanes."""

    def __init__(self, launches: Mapping[str, Launch], cancellation: Cancellation) -> None:
        self._launches, self._cancellation = launches, cancellation
        self._unfit: dict[str, set[str]] = {side: set() for side in launches}
        self._pairs: dict[int, dict[str, Parent]] = {}
        self._locks: dict[int, threading.Lock] = {}
        self._dead: list[Parent] = []
        self._retired: set[int] = set()
        self._starters: list[ThreadPoolExecutor] = []

    def pair(self, number: int, cpus: Sequence[int]) -> Mapping[str, Parent]:
        """Pair `number`, started on `cpus` if it is not running."""
        with self._locks.setdefault(number, threading.Lock()):
            pair = self._pairs.setdefault(number, {})
            missing = [side for side in self._launches if side not in pair]
            if missing and number not in self._retired:
                random.shuffle(missing)
                hash_seed = self._hash_seed(number, new_seed())
                with ThreadPoolExecutor(len(missing)) as threads:
                    starts = [
                        threads.submit(self._start, pair, side, hash_seed, cpus) for side in missing
                    ]
                for start in starts:
                    start.result()
            return dict(pair)

    def bare(self, side: str, number: int, seed: int) -> Parent:
        """A new interpreter that has imported nothing, for one worker."""
        launch = replace(self._launches[side], preload=(), tests=None)
        parent = Parent(launch, self._hash_seed(number, seed), set(), self._cancellation)
        parent.single_use = True
        return parent

    def start_ahead(self, numbers: Sequence[int], cpus: Sequence[int]) -> None:
        """Start pairs in the background. An error shows again when the pair is needed."""
        numbers = [number for number in numbers if number not in self._locks]
        if not numbers:
            return
        threads = ThreadPoolExecutor(max(1, len(cpus) // 2))
        self._starters.append(threads)
        for number in numbers:
            self._locks.setdefault(number, threading.Lock())
            threads.submit(self.pair, number, cpus)
        threads.shutdown(wait=False)

    def discard(self, number: int, side: str, parent: Parent) -> None:
        """Forget a parent that died, so that the next `pair` replaces it."""
        with self._locks[number]:
            if self._pairs[number].get(side) is parent:
                self._dead.append(self._pairs[number].pop(side))

    @property
    def first_number(self) -> int:
        """The lowest from which on no pair has been retired."""
        return max(self._retired, default=-1) + 1

    def retire(self, number: int) -> None:
        with self._locks.setdefault(number, threading.Lock()):
            self._retired.add(number)
            for parent in self._pairs.pop(number, {}).values():
                parent.close()

    def close(self) -> int:
        """End every pair so far. Returns the next free number."""
        for starter in self._starters:
            starter.shutdown(cancel_futures=True)
        for number in list(self._pairs):
            self.retire(number)
        while self._dead:
            self._dead.pop().close()
        return max(self._locks, default=-1) + 1

    def _hash_seed(self, number: int, drawn: int) -> int:
        """A count of instructions depends on it, and is to come out the same in the next run."""
        is_counted = any(launch.dumps for launch in self._launches.values())
        return number + 1 if is_counted else drawn

    def _start(
        self, pair: dict[str, Parent], side: str, hash_seed: int, cpus: Sequence[int]
    ) -> None:
        pin(0, cpus)
        while side not in pair:
            try:
                pair[side] = Parent(
                    self._launches[side], hash_seed, self._unfit[side], self._cancellation
                )
            except _UnfitToPreload as unfit:
                # Each worker will import it for itself, and a failure then costs only its cases.
                self._unfit[side].add(unfit.module)

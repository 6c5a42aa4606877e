"""Which cores and GPUs other abtest runs are timing on, told by lock files that all can see."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from abtest.lanes import cpus
from abtest.lanes.gpus import Gpu

_TURN_WITHIN_S = 1.0  # A run that was suspended in its turn must not hold up the others.


def core_name(cpu: int) -> str:
    return f"core-{min(cpus.siblings(cpu))}"


def gpu_name(gpu: Gpu) -> str:
    return gpu.uuid.replace("/", "-")


class Claims:
    """The first run holds NAME, and any that join it hold NAME.guests. Death lets go of both."""

    def __init__(self) -> None:
        # Not under $TMPDIR or $ABTEST_HOME, which differ from job to job.
        self._folder = Path(os.environ.get("ABTEST_CLAIMS") or "/tmp/abtest-claims")
        self._hosted: dict[str, int] = {}
        """Each name that this run came to first, and the descriptor that holds its lock."""
        self._joined: dict[str, int] = {}

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """For looking and then claiming, with no other run in between."""
        patience_s = _TURN_WITHIN_S if self.usable else 0.0
        deadline = time.monotonic() + patience_s
        while (held := self._locked("turn", fcntl.LOCK_EX | fcntl.LOCK_NB)) is None:
            if time.monotonic() > deadline:
                break
            time.sleep(0.005)
        try:
            yield
        finally:
            if held is not None:
                os.close(held)

    @cached_property
    def usable(self) -> bool:
        if (file := self._opened("turn")) is None:
            return False
        os.close(file)
        return True

    def is_free(self, name: str) -> bool:
        return not self.is_shared(name) and (name in self._hosted or not self._is_held(name))

    def is_shared(self, name: str) -> bool:
        return self._is_held(name if name in self._joined else f"{name}.guests")

    def hold(self, names: Iterable[str]) -> None:
        """In place of what was held."""
        self.release()
        for name in names:
            if (held := self._locked(name, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                self._hosted[name] = held
            elif (held := self._locked(f"{name}.guests", fcntl.LOCK_SH)) is not None:
                self._joined[name] = held

    def release(self) -> None:
        for held in (self._hosted, self._joined):
            while held:
                os.close(held.popitem()[1])

    def _is_held(self, name: str) -> bool:
        if (file := self._opened(name)) is None:
            return False
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        finally:
            os.close(file)
        return False

    def _locked(self, name: str, how: int) -> int | None:
        if (file := self._opened(name)) is not None:
            with contextlib.suppress(OSError):
                fcntl.flock(file, how)
                return file
            os.close(file)
        return None

    def _opened(self, name: str) -> int | None:
        """None where the folder cannot be used: measuring matters more."""
        path = self._folder / name
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True)
            self._folder.chmod(0o1777)
        with contextlib.suppress(OSError):
            made = os.open(path, os.O_CREAT | os.O_EXCL)
            os.fchmod(made, 0o444)
            return made
        with contextlib.suppress(OSError):
            return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        return None

"""Results that outlive a command, in one JSON file that can be copied to another machine."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic, TypeVar

import filelock

from abtest.errors import AbtestError
from abtest.store.run_folder import check_format
from abtest.system.files import write_whole
from abtest.system.home import home

FORMAT = 1
T = TypeVar("T")


class Cache(Generic[T]):
    """One list in the file. Its entries are dataclasses with a `key`."""

    def __init__(self, path: Path | None, section: str, make: Callable[..., T]) -> None:
        self.path = (path or home() / "cache" / f"{section}.json").resolve()
        self._section, self._make = section, make

    def entries(self) -> list[T]:
        try:
            return [self._make(**entry) for entry in self._read().get(self._section, ())]
        except TypeError as error:
            raise AbtestError(f"{self.path} is damaged: {error}.") from error

    def put(self, entries: Iterable[T]) -> None:
        """With none, this checks that the file can be written."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.path.with_name(f".{self.path.name}.lock")):
                by_key: dict[str, dict[str, Any]] = {}
                for each in map(vars, (*self.entries(), *entries)):
                    by_key.pop(each["key"], None)  # So that the newest come last.
                    by_key[each["key"]] = each
                document = self._read() | {"format": FORMAT, self._section: [*by_key.values()]}
                write_whole(self.path, json.dumps(document))
        except OSError as error:
            raise AbtestError(f"Cannot write {self.path}: {error.strerror}.") from error

    def _read(self) -> dict[str, Any]:
        try:
            document = json.loads(self.path.read_bytes() or b'{"format": 1}')
            check_format(self.path, document["format"], FORMAT)
            return dict(document)
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise AbtestError(f"Cannot read {self.path}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise AbtestError(f"{self.path} is not an abtest cache, or is damaged.") from error

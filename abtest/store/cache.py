"""Results that outlive a command, in one JSON file that can be copied to another machine."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Generic, TypeVar

import filelock

from abtest.errors import AbtestError
from abtest.model.reasons import reasons_from_json, reasons_to_json
from abtest.store.run_folder import check_format
from abtest.system.files import read_bytes, write_whole
from abtest.system.home import home
from abtest.system.serial import from_data, to_data

FORMAT = 3
"""Format 1 holds each reason as text alone. Before 3, a tuning's candidates have no `stages`."""
T = TypeVar("T")


class Cache(Generic[T]):
    """One list in the file. Its entries are dataclasses with a `key`."""

    def __init__(
        self,
        path: Path | None,
        section: str,
        kind: type[T],
        migrated: Callable[[T], T] = lambda entry: entry,
    ) -> None:
        """`migrated` brings an entry of any format up to date."""
        self.path = (path or home() / "cache" / f"{section}.json").resolve()
        self._section, self._kind, self._migrated = section, kind, migrated

    def entries(self) -> list[T]:
        try:
            stored = reasons_from_json(self._read().get(self._section, ()))
            return [self._migrated(from_data(self._kind, entry)) for entry in stored]
        except (ValueError, TypeError, KeyError) as error:
            raise AbtestError(f"{self.path} is damaged: {error}.") from error

    def put(self, entries: Iterable[T]) -> None:
        """With none, this checks that the file can be written."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.path.with_name(f".{self.path.name}.lock")):
                by_key: dict[str, dict[str, Any]] = {}
                for entry in map(to_data, (*self.entries(), *entries)):
                    by_key.pop(entry["key"], None)  # So that the newest come last.
                    by_key[entry["key"]] = reasons_to_json(entry)
                document = self._read() | {"format": FORMAT, self._section: [*by_key.values()]}
                write_whole(self.path, json.dumps(document))
        except OSError as error:
            raise AbtestError(f"Cannot write {self.path}: {error.strerror}.") from error

    def _read(self) -> dict[str, Any]:
        try:
            content = read_bytes(self.path)
            if not content:  # As `mktemp` leaves it.
                return {}
            document = json.loads(content)
            check_format(self.path, document["format"], FORMAT)
            return dict(document)
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise AbtestError(f"Cannot read {self.path}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise AbtestError(f"{self.path} is not an abtest cache, or is damaged.") from error

"""A bisection's folder: its settings, what would not build, and a run folder for each step."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.store.run_folder import check_format
from abtest.system.files import digest, read_bytes, write_whole
from abtest.system.serial import from_data, to_data

FORMAT = 1
STATE, JSON = "bisect.json", "results.json"


@dataclass
class BisectionFolder:
    path: Path
    options: Mapping[str, Any]
    versions: Sequence[str]
    """Commits or environments, from good to bad."""
    skipped: dict[str, str] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path) -> "BisectionFolder":
        try:
            data = json.loads(read_bytes(path / STATE))
            check_format(path, data.pop("format"), FORMAT)
            return from_data(cls, data | {"path": path.absolute()})
        except FileNotFoundError as error:
            raise AbtestError(f"{path} is not a bisection's folder: it has no {STATE}.") from error
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise AbtestError(f"{path / STATE} is damaged: {error}.") from error

    def save(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        data = {"format": FORMAT, **to_data(self)}
        del data["path"]  # The folder may be moved.
        write_whole(self.path / STATE, json.dumps(data, indent=1))

    def step(self, old: str, new: str, *purpose: object) -> Path:
        name = f"{self._label(old)}-{self._label(new)}-{digest(*purpose)[:6]}"
        return self.path / "steps" / name

    def _label(self, version: str) -> str:
        if version in self.versions:
            return f"{self.versions.index(version):04}"
        return digest(version)[:6]

"""A bisection's folder: its settings, what would not build, and a run folder for each step."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.store.run_folder import check_format
from abtest.system.files import digest, write_whole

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
            data = json.loads((path / STATE).read_bytes())
            check_format(path, data.pop("format"), FORMAT)
            return cls(path.absolute(), **data)
        except FileNotFoundError as error:
            raise AbtestError(f"{path} is not a bisection's folder: it has no {STATE}.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise AbtestError(f"{path / STATE} is damaged: {error}.") from error

    def save(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        data = {"format": FORMAT} | {k: v for k, v in vars(self).items() if k != "path"}
        write_whole(self.path / STATE, json.dumps(data, indent=1))

    def step(self, old: str, new: str, *purpose: object) -> Path:
        ends = (
            f"{self.versions.index(each):04}" if each in self.versions else digest(each)[:6]
            for each in (old, new)
        )
        return self.path / "steps" / f"{'-'.join(ends)}-{digest(*purpose)[:6]}"

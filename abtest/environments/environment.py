"""A Python environment that is ready to run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Environment:
    name: str
    """What reports call it: the user's own spelling, with no credentials in it."""
    python: Path
    """Absolute, with links left unresolved: a venv is found through the link's own place."""
    prefix: Path
    kind: Literal["conda", "venv", "interpreter"]
    locks: tuple[Path, ...] = ()
    """Files from which it can be rebuilt. Each run keeps a copy."""
    commit: str | None = None
    """The commit that abtest built it from."""
    frozen_from: tuple[Path, ...] = ()
    """For a snapshot: the live folders that it copied, and so must never load from."""
    library_path: tuple[Path, ...] = ()
    """For a snapshot: its copies of the folders in which its binaries look for libraries."""

    @classmethod
    def around(cls, python: Path, name: str) -> "Environment":
        """The environment that an interpreter belongs to."""
        prefix = python.parent.parent
        if (prefix / "pyvenv.cfg").is_file():
            return cls(name, python, prefix, "venv")
        for real in (python, python.resolve()):
            if (real.parent.parent / "conda-meta").is_dir():
                return cls(name, real, real.parent.parent, "conda")
        return cls(name, python, prefix, "interpreter")

    def site_folders(self) -> list[Path]:
        found = self.prefix.glob("lib*/python3*/site-packages")
        return list(dict.fromkeys(folder.resolve() for folder in sorted(found)))

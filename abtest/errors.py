"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class AbtestError(Exception):
    """Bad usage or input, or nothing can be measured."""


class Stopped(AbtestError):
    """A run cannot go on, and has no answer that can be trusted. Its argument is a `Reason`."""


class EnvironmentNotMade(AbtestError):
    """An installer or a build failed, or its source is gone."""


class BuildError(EnvironmentNotMade):
    """One side's environment could not be built."""

    def __init__(self, message: str, side: str | None = None) -> None:
        super().__init__(message)
        self.side = side


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to follow an "unknown name" message: the nearest valid name, or all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    if nearest:
        return f" Did you mean {nearest[0]!r}?"
    return f" Known: {', '.join(names)}." if 0 < len(names) <= 12 else ""

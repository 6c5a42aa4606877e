"""How this side was started, before any import or any earlier case could change it."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence


class Origin:
    def __init__(self, variables: Mapping[str, str], paths: Sequence[str]) -> None:
        self.variables, self.folder = dict(variables), os.getcwd()
        self.paths = list(paths)
        """To import from, after the environment's own."""


_remembered: list[Origin] = []


def remember(paths: Sequence[str], added: Sequence[str]) -> None:
    """`added` names the variables that abtest has set to steady a worker. A user has none."""
    variables = {name: value for name, value in os.environ.items() if name not in added}
    _remembered.append(Origin(variables, paths))


def origin() -> Origin:
    """A reproducer has no parent to remember one, and goes by its own."""
    return _remembered[0] if _remembered else Origin(os.environ, sys.path[1:])

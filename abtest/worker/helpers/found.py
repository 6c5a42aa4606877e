"""How a benchmark that was found in someone's suite is described to the coordinator."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
import types
from typing import Any


def label(value: Any) -> Any:
    """A parameter as plain data that is the same in every process."""
    if value is None or type(value) in (bool, int, float):
        return value
    text = getattr(value, "__name__", None) if callable(value) else None
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", str(text or value)).split())[:100]


def libraries(module: types.ModuleType, suite_folder: str) -> list[str]:
    """The installed packages that a module imports."""
    names = set()
    for value in vars(module).values():
        if isinstance(value, types.ModuleType):
            names.add(str(value.__name__))
        elif callable(value):
            names.add(str(getattr(value, "__module__", "")))
    found = []
    for name in sorted({name.partition(".")[0] for name in names}):
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        standard = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
        if file and not standard and not file.startswith(os.path.join(suite_folder, "")):
            found.append(name)
    return found

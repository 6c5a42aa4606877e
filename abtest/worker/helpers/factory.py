"""Tell the coordinator which arguments a model's factory takes."""

from __future__ import annotations

import inspect
from typing import Any

from .model import resolve


def discover(module: str, factory: str, dry_run: bool) -> dict[str, Any]:
    parameters = inspect.signature(resolve(module, factory)).parameters.values()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return {
        "names": [name for name in named if name != "device"],
        "takes_any": any(p.kind == p.VAR_KEYWORD for p in parameters),
    }

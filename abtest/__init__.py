"""A/B performance-regression harness for two Python environments."""

import importlib
from typing import TYPE_CHECKING, Any

from abtest.version import __version__ as __version__

if TYPE_CHECKING:
    from abtest.api import *  # noqa: F403


def _public() -> dict[str, Any]:
    # On first use, so that `abtest --help` imports next to nothing.
    api = importlib.import_module("abtest.api")
    return {name: value for name, value in vars(api).items() if not name.startswith("_")}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted([*_public(), "__version__"])
    if name.startswith("_") or name not in _public():
        raise AttributeError(f"module 'abtest' has no attribute {name!r}")
    return _public()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_public()})

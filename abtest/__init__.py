"""A/B performance-regression harness for two Python environments."""

from typing import TYPE_CHECKING, Any

from abtest.version import __version__

if TYPE_CHECKING:
    from abtest.api import bisect, compare, hunt, load
    from abtest.errors import AbtestError
    from abtest.results import Result

__all__ = ["AbtestError", "Result", "__version__", "bisect", "compare", "hunt", "load"]

_MODULES = {
    **dict.fromkeys(("compare", "load", "hunt", "bisect"), "api"),
    "AbtestError": "errors",
    "Result": "results",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `abtest --help` imports next to nothing.
    if name not in _MODULES:
        raise AttributeError(f"module 'abtest' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(f"abtest.{_MODULES[name]}"), name)

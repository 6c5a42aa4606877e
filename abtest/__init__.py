"""A/B performance-regression harness for two Python environments."""

from typing import TYPE_CHECKING, Any

from abtest.version import __version__

if TYPE_CHECKING:
    from abtest.api import (
        backends,
        best_options,
        bisect,
        compare,
        history,
        hunt,
        load,
        nightly,
        select,
        tune,
    )
    from abtest.errors import AbtestError
    from abtest.model.results import Result

__all__ = [
    "AbtestError", "Result", "__version__", "backends", "best_options", "bisect", "compare",
    "history", "hunt", "load", "nightly", "select", "tune",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    # On first use, so that `abtest --help` imports next to nothing.
    if name not in __all__:
        raise AttributeError(f"module 'abtest' has no attribute {name!r}")
    import importlib

    module = {"AbtestError": "errors", "Result": "model.results"}.get(name, "api")
    return getattr(importlib.import_module(f"abtest.{module}"), name)

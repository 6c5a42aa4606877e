"""Find and run the files of PyTorch's `operator_benchmark`, through that suite's own modules."""

from __future__ import annotations

import functools
import importlib
import os
import sys
import types
from collections.abc import Iterator
from typing import Any, Callable

import torch

from .found import label
from .seeds import reseed

_registered: dict[str, list[Any]] = {}
"""For each module, what it gave the suite: configurations, a class, and how to run it."""


def _tests_of(root: str, module: str) -> list[Any]:
    if root not in sys.path:
        sys.path.append(root)
    # The suite imports this extension, which only its TorchScript mode calls.
    sys.modules.setdefault("benchmark_cpp_extension", types.ModuleType("benchmark_cpp_extension"))
    if module not in _registered:
        everything = importlib.import_module("benchmark_core").BENCHMARK_TESTER
        known = len(everything)
        reseed()
        importlib.import_module(module)
        _registered[module] = everything[known:]
    return _registered[module]


def _built(test: Any, config: Any) -> Iterator[Any]:
    """One case, or for a backward pass one for all inputs and one for each."""
    reseed()
    build = importlib.import_module("benchmark_core")._build_test
    return (case for _, case in build([config], *test[1:]))


def _modules(root: str, only: str) -> list[str]:
    start = os.path.join(root, only or "pt")
    files = [start]
    if os.path.isdir(start):
        names = sorted(name for name in os.listdir(start) if name.endswith("_test.py"))
        files = [os.path.join(start, name) for name in names]
    return [os.path.relpath(file, root)[: -len(".py")].replace(os.sep, ".") for file in files]


def discover(root: str, only: str, tag: str) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for module in _modules(root, only):
        try:
            tests = _tests_of(root, module)
        except Exception:
            # Its one case meets the same error, and reports it.
            cases: list[Any] = [({}, [root, module, 0, 0, 0])]
            found[module] = {"name": module, "cases": cases, "broken": True}
            continue
        for number, test in enumerate(tests):
            for name, params, place in _cases(test, tag):
                name = f"{module}.{name}"
                entry = found.setdefault(name, {"name": name, "libraries": ["torch"], "cases": []})
                entry["cases"].append((params, [root, module, number, *place]))
    return list(found.values())


def _cases(test: Any, tag: str) -> Iterator[tuple[str, dict[str, Any], list[int]]]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for index, config in enumerate(test[0]):
        values = {key: label(value) for part in config for key, value in part.items()}
        own_tag = values.pop("tags", None)
        if tag not in (own_tag, "all") or values.pop("device", device) != device:
            continue
        try:
            built = [(c.op_bench.module_name(), c.test_config) for c in _built(test, config)]
        except Exception:
            yield test[1].__name__, values, [index, 0]  # Its case meets the same error.
            continue
        for variant, (name, about) in enumerate(built):
            inputs = {"gradient_of": variant or "all"} if len(built) > 1 else {}
            yield (
                f"{name}_backward" if about.run_backward else name,
                values | inputs,
                [index, variant],
            )


def host(
    root: str, module: str, number: int, index: int, variant: int, serve: Callable[..., None]
) -> None:
    test = _tests_of(root, module)[number]
    built = list(_built(test, list(test[0])[index]))
    if not built:
        raise NotImplementedError("the suite leaves this configuration out here")
    case = built[variant]
    call = case.op_bench.forward_impl
    if case.test_config.run_backward:
        call = functools.partial(call().mean().backward, retain_graph=True)
    serve({"call": call, "args": (), "kwargs": {}}, None)

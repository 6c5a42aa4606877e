"""The built-in workloads, as suite files. A name up to its first dot is a collection."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError, suggestion
from abtest.options import DEFAULT_OPS
from abtest.workloads.tables.files import read_tables, suite_files
from abtest.workloads.tables.workload import read_workload
from abtest.workloads.workload import Workload

_CI_OPS = (
    *("sum", "sort", "add", "gelu", "matmul", "index_select", "layer_norm", "conv2d"),
    *("attention", "rfft", "cast", "tiny_add"),
)
_CI_CASES, _CI_MAX_NUMEL = 3, 2**16


@functools.cache
def _entries() -> list[tuple[str, dict[str, Any]]]:
    """Each workload's collection and its table."""
    return [
        (file.name.partition(".")[0], table)
        for file in suite_files(Path(__file__).parent)
        for _, table in read_tables(file)
    ]


def tables() -> dict[str, dict[str, Any]]:
    return {table["name"]: table for _, table in _entries()}


@functools.cache
def catalog() -> dict[str, Workload]:
    return {
        table["name"]: replace(read_workload(table), collection=collection_name)
        for collection_name, table in _entries()
    }


@functools.cache
def collections() -> dict[str, list[Workload]]:
    found: dict[str, list[Workload]] = {}
    for workload in catalog().values():
        found.setdefault(workload.collection, []).append(workload)
    small = [replace(built_in(op), cases=_CI_CASES, max_numel=_CI_MAX_NUMEL) for op in _CI_OPS]
    # These compile for minutes, so they run only when they are named.
    eager = [workload for workload in catalog().values() if workload.collection != "compiled"]
    return found | {
        "default": [built_in(op) for op in DEFAULT_OPS],
        "ci": small,
        "torch": [workload for workload in eager if workload.collection != "numpy"],
        "all": eager,
    }


def built_in(name: str) -> Workload:
    bare = name.lower().removeprefix("torch.").replace("numpy.", "np.").replace("-", "_")
    if bare not in catalog():
        hint = suggestion(bare, catalog()) or " `abtest list` shows them."
        if bare in collections():
            hint = f" It is a collection: use --op-collection {bare}."
        raise AbtestError(f"Unknown op {name!r}.{hint}")
    return catalog()[bare]


def _as_collection(name: str) -> str:
    return name.lower().replace("-", "_").replace(" ", "_").replace("ization", "isation")


def is_collection(name: str) -> bool:
    return _as_collection(name) in collections()


def collection(name: str) -> list[Workload]:
    if (bare := _as_collection(name)) not in collections():
        hint = suggestion(bare, collections()) or " `abtest list` shows them."
        raise AbtestError(f"Unknown collection {name!r}.{hint}")
    return collections()[bare]

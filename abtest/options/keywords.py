"""The types of the Python functions' keywords, so that an editor can complete them.

A command puts its own together from these, and they are its flags too. None means the default.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

Name = str | None
Names = str | Sequence[str] | None
Place = str | os.PathLike[str] | None
Places = Place | Sequence[str | os.PathLike[str]]
Number = float | str | None
"""Also as it is typed on a command line, such as "5%" or "32Mi"."""
Numbers = Number | Sequence[float | str]
Switch = bool | None
Table = Mapping[str, Any] | Names
"""A mapping, or `NAME=VALUE` items."""


class MeasuringKeywords(TypedDict, total=False):
    """Those of every command that measures."""

    ref_var: Table
    path: Places
    repo: Place
    recipe: Place | Mapping[str, Any]
    with_: Places
    ref_index: Name
    python: Name
    build: Switch
    suite: Places
    keyword: Name
    param: Table
    seed: Number
    dtype: Names
    max_numel: Number
    threads: Numbers
    device: Names
    num_gpus: Number
    gpus: Numbers
    cpus: Numbers
    max_memory: Number
    threshold: Number
    alpha: Number
    min_calls: Number
    cache: Name
    timeout: Number
    stretch: Number
    warmup: Number
    iter: Number
    budget: Number
    json: Place
    quiet: Switch


class ComparingKeywords(MeasuringKeywords, total=False):
    """Those of the commands that can compare two environments."""

    new_var: Table
    new_index: Name
    op: Names
    op_collection: Names
    setup: Names
    stmt: Names
    ref_setup: Names
    new_setup: Names
    ref_stmt: Names
    new_stmt: Names
    restore: Names
    import_: Names
    command: Names
    allow: Names
    metric: Names
    fail_on: Names
    out: Place


class PullRequestKeywords(TypedDict, total=False):
    pr: int | Name
    base: Name
    prebuilt: Place


class ExecutionKeywords(TypedDict, total=False):
    """What `backends` settles for itself."""

    mode: Names
    isolate: Switch
    cudagraph: Switch


class HardwareKeywords(TypedDict, total=False):
    """What only whole runs can use."""

    ray: Name
    gpu_lockdown: Switch


class CheckKeywords(TypedDict, total=False):
    check: Switch
    rtol: Number
    atol: Number


class ReportKeywords(TypedDict, total=False):
    """Those of the commands whose answer is a run's report."""

    strict: Switch
    csv: Place
    markdown: Place
    junit: Place
    html: Place
    plot: Place
    speedscope: Place
    pytorch_benchmark: Place
    bencher: Place
    github_benchmark: Place
    label: Table
    columns: Names


class EvolutionKeywords(TypedDict, total=False):
    pop_size: Number
    generations: Number
    crossover_rate: Number
    mutation_rate: Number
    elites: Number

"""`abtest list`"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from abtest.model.records import NEW
from abtest.options.flags import Given
from abtest.report.formats import printable
from abtest.terminal.display import console_for, print_lines
from abtest.workloads.catalog import built_in, catalog, collection, collections, is_collection
from abtest.workloads.params import Choice, Derived, Fixed, Param, Range
from abtest.workloads.suite import read_suite
from abtest.workloads.workload import Workload


def main(parsed: argparse.Namespace, given: Given) -> int:
    names = [name for word in parsed.names for name in word.split(",") if name]
    workloads = [workload for name in names for workload in _named(name)]
    if parsed.json:
        print(json.dumps([_about(workload) for workload in workloads or catalog().values()]))
    else:
        width = console_for(sys.stdout).width
        print_lines(_in_full(workloads) if workloads else _overview(width), sys.stdout)
    return 0


def _named(name: str) -> Sequence[Workload]:
    if Path(name).is_file() or "/" in name:
        return read_suite(Path(name))
    return collection(name) if is_collection(name) else [built_in(name)]


def _overview(width: int) -> Iterator[Text]:
    groups, indent = collections(), max(map(len, collections())) + 2
    for name, workloads in groups.items():
        words = [workload.name for workload in workloads]
        if name in ("torch", "all"):
            words = ["all", str(len(words))]
        if name == "torch":
            words += ["but", "numpy"]
        line = Text(name.ljust(indent), "bold")
        for word in words:
            if line.cell_len + len(word) > width:
                yield line
                line = Text(" " * indent)
            line.append(f"{word} ", "not bold")
        line.rstrip()
        yield line
    yield Text()
    yield Text("Run them with --op or --op-collection. `abtest list NAME` shows parameters.", "dim")


def _in_full(workloads: Sequence[Workload]) -> Iterator[Text]:
    for workload in workloads:
        yield Text.assemble((printable(workload.name), "bold"), f"  {printable(workload.stmt)}")
        about = _about(workload)
        facts = [(f"{NEW} {part}", code) for part, code in workload.side_code.get(NEW, {}).items()]
        facts += [*about["params"].items(), ("--mode", ", ".join(about["modes"]))]
        if workload.metrics:
            label = "metrics" if workload.timed else "metrics, and no time"
            facts.append((label, ", ".join(about["metrics"])))
        for name, values in facts:
            yield Text(printable(f"    {name}: {values}"))


def _about(workload: Workload) -> dict[str, Any]:
    return {
        "name": workload.name,
        "collection": workload.collection or None,
        "stmt": workload.stmt,
        "new_stmt": workload.on(NEW).stmt,
        "timed": workload.timed,
        "metrics": [metric.name for metric in workload.metrics],
        "modes": workload.modes,
        "params": {k: _values(p) for k, p in workload.params.items() if not k.startswith("_")},
    }


def _values(param: Param) -> str:
    param = param.given if isinstance(param, Fixed) else param
    if isinstance(param, Choice):
        rare = [str(value) for value in param.values if value not in param.usual]
        return ", ".join(map(str, param.usual)) + (f"; if asked, {', '.join(rare)}" if rare else "")
    if isinstance(param, Range):
        span = f"{param.low.source} to {param.high.source}"
        return f"{span}, on a log scale" if param.log else span
    return f"computed as {param.expression.source}" if isinstance(param, Derived) else "fuzzed"

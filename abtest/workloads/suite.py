"""Read a user's suite, whose workloads may build on the catalog's. See docs/suites.md."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.options import values
from abtest.workloads import catalog
from abtest.workloads.located import located
from abtest.workloads.params import in_place_of
from abtest.workloads.tables.files import merged, read_tables, suite_files
from abtest.workloads.tables.sides import STATEMENT_KEYS
from abtest.workloads.tables.workload import read_workload
from abtest.workloads.workload import Workload


def read_suite(path: Path) -> list[Workload]:
    """The workloads in a file, or in every suite file of a folder."""
    if path.is_dir():
        if not (files := suite_files(path)):
            raise AbtestError(f"{path} holds no suite (.toml) file.")
        return [workload for file in files for workload in read_suite(file)]
    workloads = []
    for place, table in read_tables(path):
        with located(place):
            read = _from_op if "op" in table else read_workload
            workloads.append(read(table, path.absolute().parent))
    return workloads


def _from_op(overrides: Mapping[str, Any], folder: Path) -> Workload:
    """A built-in workload, with the suite's keys over the catalog's."""
    with located("op"):
        base = catalog.built_in(values.name(overrides["op"]))
    table = merged(catalog.tables()[base.name], overrides)
    if overrides.keys() & STATEMENT_KEYS and "exact" not in overrides:
        table["exact"] = False  # That was said of the built-in statement.
    workload = read_workload(table, folder)
    fixed = tuple(name for name in overrides.get("params", ()) if name in base.params)
    params = {name: in_place_of(base.params[name], workload.params[name]) for name in fixed}
    return replace(workload, params={**workload.params, **params}, fixed=fixed)

"""JSON and CSV for the commands whose answer is not a run."""

import json
from typing import Any, Protocol

from abtest.options.groups import ExportOptions
from abtest.report.exports import rows_as_csv, write_target


class Data(Protocol):
    def to_json(self) -> dict[str, Any]: ...


def write_data(data: Data, exports: ExportOptions) -> None:
    if exports.json:
        write_target("json", exports.json, json.dumps(data.to_json(), indent=1) + "\n")
    if exports.csv and hasattr(data, "rows"):
        write_target("csv", exports.csv, rows_as_csv(data.rows()))

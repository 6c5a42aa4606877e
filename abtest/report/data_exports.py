"""JSON and CSV for the commands whose answer is not a run."""

import json
from typing import Any, Protocol

from abtest.options import Options
from abtest.report import exports


class Data(Protocol):
    def to_json(self) -> dict[str, Any]: ...


def write_data(data: Data, options: Options) -> None:
    if options.json:
        exports.write_target("json", options.json, json.dumps(data.to_json(), indent=1) + "\n")
    if options.csv and hasattr(data, "rows"):
        exports.write_target("csv", options.csv, exports.rows_as_csv(data.rows()))

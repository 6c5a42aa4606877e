"""A night's exports."""

import json

from abtest.nights import Night
from abtest.options import Options
from abtest.report import exports
from abtest.report.nights import as_json
from abtest.trends import History


def write_night(night: Night, options: Options) -> None:
    """JSON and Markdown tell of the night. The others are of the comparison with the baseline."""
    if options.json:
        exports.write_target("json", options.json, as_json(night))
    if run := night.drift or night.step:
        exports.write_targets(run, options.without(("json", "markdown")))


def write_history(history: History, options: Options) -> None:
    if options.json:
        exports.write_target("json", options.json, json.dumps(history.to_json()) + "\n")

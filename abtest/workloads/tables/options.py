"""Read one entry of a workload's `options` table."""

import itertools
import json
from collections.abc import Mapping
from typing import Any

from abtest.workloads.tables.keys import checked_table
from abtest.workloads.tables.params import is_log_scale

_KEYS = ("choices", "min", "max", "step", "scale", "default")
_MOST_VALUES = 4096


def read_option(raw: Any) -> tuple[list[Any], Any]:
    """Its values and its default."""
    table = checked_table(raw, _KEYS) if isinstance(raw, Mapping) else {"choices": raw}
    choices = table["choices"] if "choices" in table else _range(table)
    if not isinstance(choices, list) or not choices:
        raise ValueError("expected a list with at least one choice")
    default = table.get("default", choices[0])
    try:
        choices = list({json.dumps(value): value for value in (*choices, default)}.values())
    except TypeError as error:
        raise ValueError("dates and times cannot be options; put them in quotes") from error
    if all(isinstance(value, int | float) for value in choices):
        choices.sort()  # A mutation takes a near one.
    return choices, default


def _range(table: Mapping[str, Any]) -> list[Any]:
    if not {"min", "max"} <= table.keys():
        raise ValueError("expected a list, `choices`, or `min` and `max`")
    log = is_log_scale(table)
    low, high = table["min"], table["max"]
    step = table.get("step", 2 if log else 1)
    if not all(type(number) in (int, float) for number in (low, high, step)) or not low <= high:
        raise ValueError("min, max and step must be numbers, and min not above max")
    never_rises = (step <= 1 or low <= 0) if log else step <= 0
    if never_rises:
        raise ValueError("with this min and step, the values would never reach max")
    endless = (round(low * step**n if log else low + step * n, 12) for n in itertools.count())
    within = itertools.takewhile(lambda value: value <= high, endless)
    found = list(itertools.islice(within, _MOST_VALUES + 1))
    if len(found) > _MOST_VALUES:
        raise ValueError(f'it has over {_MOST_VALUES:,} values: give a `step`, or scale = "log"')
    return found

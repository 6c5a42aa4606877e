"""Read one entry of a workload's `options` table."""

import itertools
import json
from collections.abc import Mapping
from typing import Any

from abtest.options import values

KEYS = ("choices", "min", "max", "step", "scale", "default")
_MOST_VALUES = 4096


def read_option(table: Mapping[str, Any]) -> tuple[list[Any], Any]:
    """Its values and its default. Numbers are put in order, since a mutation takes a near one."""
    choices = table["choices"] if "choices" in table else _range(table)
    if not isinstance(choices, list) or not choices:
        raise ValueError("expected a list with at least one choice")
    default = table.get("default", choices[0])
    try:
        choices = list({json.dumps(value): value for value in (*choices, default)}.values())
    except TypeError as error:
        raise ValueError("dates and times cannot be options; put them in quotes") from error
    return sorted(choices) if all(isinstance(v, int | float) for v in choices) else choices, default


def _range(table: Mapping[str, Any]) -> list[Any]:
    if not {"min", "max"} <= table.keys():
        raise ValueError("expected a list, `choices`, or `min` and `max`")
    doubles = values.one_of("linear", "log")(table.get("scale", "linear")) == "log"
    low, high, step = table["min"], table["max"], table.get("step", 2 if doubles else 1)
    if not all(type(each) in (int, float) for each in (low, high, step)) or not low <= high:
        raise ValueError("min, max and step must be numbers, and min not above max")
    if step <= doubles or (doubles and low <= 0):
        raise ValueError("with this min and step, the values would never reach max")
    every = (round(low * step**n if doubles else low + step * n, 12) for n in itertools.count())
    within = itertools.takewhile(lambda value: value <= high, every)
    if len(found := list(itertools.islice(within, _MOST_VALUES + 1))) > _MOST_VALUES:
        raise ValueError(f'it has over {_MOST_VALUES:,} values: give a `step`, or scale = "log"')
    return found

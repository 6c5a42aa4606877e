"""What release 581c8fc offered, as `record.py` wrote it down, and what of it is lost today."""

from functools import cache
from pathlib import Path

import yaml

FOLDER = Path(__file__).parent / "offered"


@cache
def offered(topic):
    return yaml.safe_load((FOLDER / f"{topic}.yml").read_text("utf-8"))


def lost(released, today, place=""):
    """A line for each thing that today lacks. It may have more keys, and more items in a list.

    A released None promises only that the key is there.
    """
    if isinstance(released, dict) and isinstance(today, dict):
        lines = []
        for key, value in released.items():
            if key in today:
                lines += lost(value, today[key], f"{place}/{key}")
            else:
                lines.append(f"{place}/{key} is gone")
        return lines
    if isinstance(released, list) and isinstance(today, list):
        return [f"{place}: {item} is gone" for item in released if item not in today]
    if released is None or released == today:
        return []
    return [f"{place} was {released!r}, and is {today!r}"]

"""Results as files for other programs."""

import csv
import io
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

from abtest.errors import AbtestError
from abtest.files import write_whole
from abtest.options import Options
from abtest.results import Result

STANDARD_OUTPUT = Path("-")


def as_json(result: Result) -> str:
    """A line for each case: easy to search and to diff, and quick to write."""
    data = result.to_json()
    cases = ",\n".join(f"  {json.dumps(case)}" for case in data.pop("cases"))
    return json.dumps(data, indent=1).removesuffix("\n}") + f',\n "cases": [\n{cases}\n ]\n}}\n'


def as_csv(result: Result) -> str:
    rows = result.rows()
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value)
    # A spreadsheet would run such text as a formula.
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if is_formula else value


_FORMATS: Mapping[str, Callable[[Result], str]] = {"json": as_json, "csv": as_csv}


def targets(options: Options) -> dict[str, Path]:
    return {name: path for name in _FORMATS if (path := getattr(options, name))}


def check_targets(options: Options) -> None:
    """Fail now, not after the measuring."""
    paths = targets(options)
    if len({path.absolute() for path in paths.values()}) < len(paths):
        raise AbtestError("--json and --csv cannot go to the same place.")
    for name, path in paths.items():
        in_run_folder = options.out and path.absolute().parent == options.out.absolute()
        if path == STANDARD_OUTPUT or (in_run_folder and not os.path.exists(path.parent)):
            continue
        try:
            if path.is_file() or path.is_dir():
                path.open("a").close()
            if not _is_stream(path):
                tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise AbtestError(f"--{name}: cannot write {path}: {error.strerror}.") from error


def _is_stream(path: Path) -> bool:
    """A device, pipe or link, which must be written through and never replaced."""
    return path.is_symlink() or (path.exists() and not path.is_file())


def discard_output(stream: IO[str]) -> None:
    """For a pipe whose reader has gone."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def write_targets(result: Result, options: Options) -> None:
    for name, path in targets(options).items():
        write_target(name, path, _FORMATS[name](result))


def write_target(name: str, path: Path, text: str) -> None:
    if path == STANDARD_OUTPUT:
        try:
            print(text, end="", flush=True)
        except BrokenPipeError:
            discard_output(sys.stdout)
    elif not _is_stream(path):
        write_whole(path, text)
    else:
        try:
            path.write_text(text, "utf-8", "backslashreplace")
        except OSError as error:
            raise AbtestError(f"--{name}: cannot write {path}: {error.strerror}.") from error

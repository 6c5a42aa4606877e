"""JSON and CSV, and where each export goes."""

import csv
import io
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from abtest.errors import AbtestError
from abtest.model.results import Result
from abtest.options.flags import flag_of
from abtest.options.groups import ExportOptions
from abtest.report import trackers
from abtest.report.html.run_page import as_html
from abtest.report.junit import as_junit
from abtest.report.markdown import as_markdown
from abtest.report.plot import as_picture
from abtest.report.speedscope import as_speedscope
from abtest.system.files import write_whole

STANDARD_OUTPUT = Path("-")


def as_json(result: Result) -> str:
    """A line for each case: easy to search and to diff, and quick to write."""
    data = result.to_json()
    cases = ",\n".join(f"  {json.dumps(case)}" for case in data.pop("cases"))
    return json.dumps(data, indent=1).removesuffix("\n}") + f',\n "cases": [\n{cases}\n ]\n}}\n'


def as_csv(result: Result) -> str:
    return rows_as_csv(result.rows())


def rows_as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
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


_FORMATS: Mapping[str, Callable[[Result], str]] = {
    "json": as_json,
    "csv": as_csv,
    "markdown": as_markdown,
    "junit": as_junit,
    "html": as_html,
    "speedscope": as_speedscope,
    "pytorch_benchmark": trackers.as_pytorch_benchmark,
    "bencher": trackers.as_bencher,
    "github_benchmark": trackers.as_github_benchmark,
}


def _picture_format(path: Path) -> str:
    suffix = ".svg" if path == STANDARD_OUTPUT else path.suffix.lower()
    if suffix not in (".png", ".svg"):
        raise AbtestError(f"--plot: {path} must end in .png or .svg.")
    return suffix[1:]


def _check_names(exports: ExportOptions) -> None:
    taken: dict[str, str] = {}
    for name, path in exports.targets.items():
        if (other := taken.setdefault(os.path.realpath(path), name)) != name:
            raise AbtestError(f"{flag_of(other)} and {flag_of(name)} cannot go to the same place.")
    if exports.plot:
        _picture_format(exports.plot)


def _unwritable(name: str, path: Path, error: OSError) -> AbtestError:
    return AbtestError(f"{flag_of(name)}: cannot write {path}: {error.strerror}.")


def check_targets(exports: ExportOptions, run_folder: Path | None = None) -> None:
    """Fail now, not after the measuring. The run's folder may not have been made yet."""
    _check_names(exports)
    for name, path in exports.targets.items():
        in_run_folder = run_folder and path.absolute().parent == run_folder.absolute()
        if path == STANDARD_OUTPUT or (in_run_folder and not os.path.exists(path.parent)):
            continue
        try:
            if path.is_file() or path.is_dir():
                path.open("a").close()
            if not _is_stream(path):
                tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise _unwritable(name, path, error) from error


def _is_stream(path: Path) -> bool:
    """A device, pipe or link, which must be written through and never replaced."""
    return path.is_symlink() or (path.exists() and not path.is_file())


def discard_output(stream: IO[str]) -> None:
    """For a pipe whose reader has gone."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def write_targets(result: Result, exports: ExportOptions) -> None:
    _check_names(exports)
    failures = []
    for name, path in exports.targets.items():
        try:
            if name == "plot":
                write_target(name, path, as_picture(result, _picture_format(path)))
            else:
                write_target(name, path, _FORMATS[name](result))
        except (AbtestError, OSError) as error:  # The others may have room.
            failures.append(str(error))
    if failures:
        raise AbtestError(" ".join(failures))


def _print(data: bytes) -> None:
    """As UTF-8 whatever the locale, because that is what the files declare."""
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data.decode())
    sys.stdout.flush()


def write_target(name: str, path: Path, text: str | bytes) -> None:
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    if path == STANDARD_OUTPUT:
        try:
            _print(data)
        except BrokenPipeError:
            discard_output(sys.stdout)
    elif not _is_stream(path):
        write_whole(path, data)
    else:
        try:
            path.write_bytes(data)
        except OSError as error:
            raise _unwritable(name, path, error) from error

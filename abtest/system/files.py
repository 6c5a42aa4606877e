"""Reading people's files and writing our own."""

import hashlib
import json
import os
import tomllib
from pathlib import Path
from typing import Any

import webencodings

from abtest.errors import AbtestError

MAX_TEXT_BYTES = 16 * 2**20
MAX_NESTING = 32


def read_text(path: Path) -> str:
    """The text of a file that a person saved: UTF-8, or what its byte-order mark says."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise AbtestError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_TEXT_BYTES:
        raise AbtestError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB.")
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AbtestError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_number(literal: str) -> float:
    """People write 1e6 for a size, and 1.0 when they mean a float."""
    number = float(literal)
    is_size = "e" in literal.lower() and number.is_integer() and abs(number) < 2**63
    return int(number) if is_size else number


def _check_nesting(value: Any, levels_left: int) -> None:
    if isinstance(value, dict | list):
        if not levels_left:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, levels_left - 1)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(read_text(path), parse_float=read_number)
        _check_nesting(document, MAX_NESTING)
        return document
    except tomllib.TOMLDecodeError as error:
        raise AbtestError(f"{path} is not valid TOML: {error}.") from error
    except RecursionError as error:
        raise AbtestError(
            f"{path} is nested too deeply: the limit is {MAX_NESTING} levels."
        ) from error


def digest(*parts: Any) -> str:
    """A short key for plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:12]


def content_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a reader never sees half of it."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise AbtestError(f"Cannot write {path}: {error.strerror}.") from error

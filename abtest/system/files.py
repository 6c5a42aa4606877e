"""Reading people's files and writing our own."""

import hashlib
import json
import os
import re
import stat
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import webencodings

from abtest.errors import AbtestError
from abtest.system import limits

# tomllib takes a time and a memory that grow with the square of a dotted key's parts.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{limits.NESTING}}}", re.MULTILINE)


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """Without `most`, a file may have any size, as one that abtest wrote may. Raises OSError."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            most = min(most or limits.STREAM_BYTES, limits.STREAM_BYTES)
            if len(data := file.read(most + 1)) <= most:
                return data
        elif most is None or status.st_size <= most:
            return file.read()
    raise AbtestError(f"{path} is larger than the limit of {limits.in_words(most)}.")


def read_text(path: Path, most: int = limits.TEXT_BYTES) -> str:
    """The text of a file that a person saved: UTF-8, or what its byte-order mark says."""
    try:
        data = read_bytes(path, most)
    except OSError as error:
        raise AbtestError(f"Cannot read {path}: {error.strerror}.") from error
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
    return parse_toml(read_text(path), str(path))


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        document = tomllib.loads(text, parse_float=read_number)
        _check_nesting(document, limits.NESTING)
        return document
    except ValueError as error:
        raise AbtestError(f"{name} is not valid TOML: {error}.") from error
    except RecursionError as error:
        raise AbtestError(
            f"{name} is nested too deeply: the limit is {limits.NESTING} levels."
        ) from error


def moved_paths(text: str, moved: Mapping[str, str]) -> str:
    """With each of the `moved` folders in its new place, in a path, a list of them, or code."""
    if not moved:
        return text
    whole_path = rf"(?<![\w./-])({'|'.join(map(re.escape, moved))})(?=[/:'\"]|$)"
    return re.sub(whole_path, lambda found: moved[found[1]], text)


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

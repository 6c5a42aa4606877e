"""Read a value as people type it, on the command line or in TOML. Bad ones raise ValueError."""

import ast
import contextlib
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from abtest.errors import suggestion
from abtest.system import limits

T = TypeVar("T")
Reader = Callable[[Any], T]

_SIZE_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
# No "i8" or "f16": NumPy counts those in bytes.
_DTYPE_ALIASES = {
    "fp16": "float16",
    "half": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "f32": "float32",
    "fp64": "float64",
    "f64": "float64",
    "double": "float64",
    "i32": "int32",
    "i64": "int64",
    "long": "int64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | Path):
        raise ValueError(f"expected text, got {value!r}")
    return str(value)


def name(value: Any) -> str:
    if not (stripped := text(value).strip()):
        raise ValueError("expected a name, got nothing")
    return stripped


def path(value: Any) -> Path:
    return Path(name(value)).expanduser()


def python_version(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"3\.\d+(\.\d+)?", value.strip()):
        raise ValueError(f'expected a version such as "3.12", in quotes in TOML, got {value!r}')
    return value.strip()


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, got {value!r}")
    return value


def number(value: Any) -> float:
    try:
        parsed = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise ValueError(f"expected a number, got {value!r}")
    return parsed


def positive(value: Any) -> float:
    if (parsed := number(value)) <= 0:
        raise ValueError(f"expected a number above 0, got {value!r}")
    return parsed


def not_negative(value: Any) -> float:
    if (parsed := number(value)) < 0:
        raise ValueError(f"expected a number from 0 up, got {value!r}")
    return parsed


def percent(value: Any) -> float:
    return positive(value.strip().removesuffix("%") if isinstance(value, str) else value)


def percents(value: Any) -> tuple[float, ...]:
    """A list of percentages, or `none`."""
    words = listed(name)([str(item) for item in _items(value)])
    return () if words in (("none",), ("0",)) else many(percent)(words)


def probability(value: Any) -> float:
    if not 0 < (parsed := number(value)) < 1:
        raise ValueError(f"expected a number between 0 and 1, got {value!r}")
    return parsed


def share(value: Any) -> float:
    """From 0 to 1, or a percentage: `0.8`, `80%` and `80` are the same."""
    is_percent = isinstance(value, str) and value.strip().endswith("%")
    parsed = not_negative(value.strip().removesuffix("%") if is_percent else value)
    if (parsed := parsed / 100 if is_percent or parsed > 1 else parsed) > 1:
        raise ValueError(f"expected a share from 0 to 1, or a percentage, got {value!r}")
    return parsed


def whole(value: Any) -> int:
    """A whole number from 0 up, also as `1e6`, `64Ki` or `2GiB`."""
    if type(value) is int and value >= 0:
        return value
    match = re.fullmatch(r"([\d._]+(?:e\+?\d+)?)\s*([kmg]i?)?b?", str(value).strip().lower())
    if match and match[1].isdigit():
        return int(match[1]) * _SIZE_UNITS[match[2] or ""]
    if match and (parsed := number(match[1]) * _SIZE_UNITS[match[2] or ""]).is_integer():
        return int(parsed)
    raise ValueError(f"expected a whole number from 0 up, got {value!r}")


def count(value: Any) -> int:
    if (parsed := whole(value)) < 1:
        raise ValueError(f"expected 1 or more, got {value!r}")
    return parsed


def count_of_cases(value: Any) -> int:
    if (parsed := count(value)) > limits.CASES:
        raise ValueError(f"{value} is more than the limit of {limits.CASES:,}")
    return parsed


def dtype(value: Any) -> str:
    """The canonical spelling of `FP32`, `torch.float32` and the like."""
    bare = re.sub(r"^(torch|numpy|np)\.", "", name(value).lower())
    return _DTYPE_ALIASES.get(bare, bare)


def one_of(*known: str, **aliases: str) -> Reader[str]:
    def read(value: Any) -> str:
        word = name(value).lower()
        if (word := aliases.get(word, word)) not in known:
            raise ValueError(f"unknown value {value!r}.{suggestion(word, known)}".rstrip("."))
        return word

    return read


device = one_of("cpu", "cuda", gpu="cuda")
MODES = ("fwd", "bwd", "fwd_bwd")
mode = one_of(*MODES, forward="fwd", backward="bwd", **{"fwd-bwd": "fwd_bwd"})


def _items(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if several else [value]


def many(read: Reader[T]) -> Reader[tuple[T, ...]]:
    """One value or a list of them, without repeats."""
    return lambda value: tuple(dict.fromkeys(read(item) for item in _items(value)))


def listed(read: Reader[T]) -> Reader[tuple[T, ...]]:
    """Like `many`, and commas separate too."""

    def read_all(value: Any) -> tuple[T, ...]:
        parts = [part for item in _items(value) for part in text(item).split(",") if part.strip()]
        if _items(value) and not parts:
            raise ValueError("expected a list, got nothing")
        return many(read)(parts)

    return read_all


def lines(value: Any) -> str:
    """Code, whole or as a list of lines."""
    return "\n".join(text(item) for item in _items(value))


def cores(value: Any) -> tuple[int, ...]:
    """A list as taskset reads it: `0,2-7,8-15:2`."""
    found: set[int] = set()
    for part in listed(name)(value):
        match = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5})(?::([1-9]\d*))?)?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"expected cores such as 0,2-7, got {part!r}")
        found.update(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return tuple(sorted(found))


def literal(word: str) -> Any:
    """A number, list or switch as typed on a command line. Anything else is text."""
    word = word.strip()
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    if re.fullmatch(r"\d+([x×]\d+)+", word):
        return [int(size) for size in re.split("[x×]", word)]
    if re.fullmatch(r"\d+(\.\d+)?(e\+?\d+|[kmg]i?)", word.lower()):
        with contextlib.suppress(ValueError):
            return whole(word)
    try:
        return json.loads(json.dumps(ast.literal_eval(word)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return word


def as_code(value: Any) -> str:
    """Python for plain data, infinity and NaN included."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_code, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {as_code(item)}" for key, item in value.items()) + "}"
    odd = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if odd else repr(value)


def parameters(value: Any) -> dict[str, Any]:
    """As a table, or as `NAME=VALUE` items."""
    if isinstance(value, Mapping):
        try:
            return dict(json.loads(json.dumps(value)))
        except TypeError as error:
            raise ValueError(f"expected plain data, got {value!r}") from error
    return {key.strip(): literal(word) for key, word in variables(value).items()}


def settings(value: Any) -> tuple[dict[str, Any], ...]:
    """Several sets of parameters, each a table or `A=1,B=2`."""
    return tuple(
        parameters(item if isinstance(item, Mapping) else re.split(r",\s*(?=\w+\s*=)", text(item)))
        for item in _items(value)
    )


def web_address(value: Any) -> str:
    # The address is itself a secret, so the message does not repeat it.
    if not isinstance(value, str) or not re.fullmatch(r"https?://[^\s/]+\S*", value.strip()):
        raise ValueError("expected an address that starts with https:// or http://")
    return value.strip()


def variables(value: Any) -> dict[str, str]:
    """Environment variables, as a table or as `NAME=VALUE` items."""
    items = [f"{k}={text(v)}" for k, v in value.items()] if isinstance(value, Mapping) else value
    found = {}
    for item in many(text)(items):
        key, equals, setting = item.partition("=")
        if not equals or not key or "\0" in item:
            # Not repeated whole, since it may be a secret that has lost its name.
            raise ValueError(f"expected NAME=VALUE, got {item[:4] + '…' * (len(item) > 4)!r}")
        found[key] = setting
    return found

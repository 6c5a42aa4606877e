"""Read the Chrome trace that `torch.profiler` exports with `record_shapes=True`."""

import gzip
import json
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.workloads.recorded.call import Call, Unreadable, tensor

MAX_TRACE_BYTES = 2**30
_DTYPES = {
    "float": "float32",
    "double": "float64",
    "c10::Half": "float16",
    "bool": "bool",
    "c10::BFloat16": "bfloat16",
    "long int": "int64",
    "long": "int64",
    "long long": "int64",
    "int": "int32",
    "short int": "int16",
    "short": "int16",
    "signed char": "int8",
    "unsigned char": "uint8",
    "__int64": "int64",
    "c10::complex<float>": "complex64",
    "c10::complex<double>": "complex128",
}
_WORDS = {"True": True, "False": False, "None": None}
_KEYS = ("Input type", "Input Dims", "Input Strides", "Concrete Inputs")


def read_trace(path: Path) -> list[Call]:
    counts = Counter(
        json.dumps([event["name"], *map(_details(event).get, _KEYS)])
        for event in _top_level(_events(path))
    )
    calls = [(count, json.loads(key)) for key, count in counts.items()]
    if calls and all(shapes is None for _, (_, _, shapes, _, _) in calls):
        raise AbtestError(f"{path} has no shapes: profile with record_shapes=True.")
    uses = {
        dtype: sum(count * key.count(f'"{kind}"') for key, count in counts.items())
        for kind, dtype in _DTYPES.items()
        if dtype in ("float32", "float16", "bfloat16")
    }
    return [_call(count, max(uses, key=uses.__getitem__), *own) for count, own in calls]


def _details(event: Mapping[str, Any]) -> Mapping[str, Any]:
    return details if isinstance(details := event.get("args"), dict) else {}


def _events(path: Path) -> list[Any]:
    try:
        with path.open("rb") as plain:
            zipped = plain.peek(2)[:2] == b"\x1f\x8b"
            data = (gzip.GzipFile(fileobj=plain) if zipped else plain).read(MAX_TRACE_BYTES + 1)
        if len(data) > MAX_TRACE_BYTES:
            raise AbtestError(f"{path} is larger than the limit of 1 GiB: profile fewer steps.")
        # torch writes stack frames and names unescaped.
        document = json.loads(data.decode(json.detect_encoding(data), "replace"), strict=False)
    except (OSError, EOFError, zlib.error) as error:
        raise AbtestError(
            f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}."
        ) from error
    except (ValueError, RecursionError) as error:
        raise AbtestError(f"{path} is not valid JSON: {error}.") from error
    events = document.get("traceEvents") if isinstance(document, dict) else document
    if not isinstance(events, list):
        raise AbtestError(f"{path} is not a Chrome trace: it has no traceEvents.")
    return events


def _top_level(events: list[Any]) -> Iterator[Mapping[str, Any]]:
    """ATen ops that no other one called. Timing the inner ones too would count them twice."""
    threads = defaultdict(list)
    for event in events:
        match event:
            case {"ph": "X", "name": str(name), "ts": int() | float(), "dur": int() | float()} if (
                name.startswith("aten::")
                and str(event.get("cat", "cpu_op")).lower() in ("cpu_op", "operator")
            ):
                threads[str(event.get("pid")), str(event.get("tid"))].append(event)
    for own in threads.values():
        busy_until = -math.inf
        for event in sorted(own, key=lambda event: (event["ts"], -event["dur"])):
            # By its middle, since both ends are rounded.
            if event["ts"] + event["dur"] / 2 > busy_until:
                busy_until = event["ts"] + event["dur"]
                yield event


def _call(count: int, usual: str, name: str, kinds: Any, *columns: Any) -> Call:
    op = f"aten.{name.removeprefix('aten::')}"
    try:
        if not re.fullmatch(r"aten\.[A-Za-z_]\w*", op, re.ASCII):
            raise Unreadable("it is not an ATen operator")
        kinds = kinds or []
        filled = [column or [None] * len(kinds) for column in columns]
        args = [_argument(usual, *own) for own in zip(kinds, *filled, strict=True)]
        return Call(op, count, None, args)
    except Unreadable as error:
        return Call(op, count, problem=str(error))
    except (ValueError, TypeError, AttributeError, LookupError):
        return Call(op, count, problem="its arguments cannot be read")


def _argument(usual: str, kind: str, shape: Any, strides: Any, concrete: Any) -> Any:
    if kind in _DTYPES:
        return tensor(shape, _DTYPES[kind], strides)
    if kind == "TensorList":
        if not shape or not all(isinstance(each, list) for each in shape):
            raise Unreadable("the trace does not record the tensors in a list")
        # Their dtype is not recorded.
        pairs = zip(shape, strides or [None] * len(shape), strict=True)
        return [tensor(own_shape, usual, own_strides) for own_shape, own_strides in pairs]
    if kind in ("Scalar", "ScalarList"):
        if concrete is None:
            raise Unreadable(
                "the trace has no values for scalars: record it with torch 2.1 or later"
            )
        if not concrete:
            raise Unreadable("the trace leaves out the value of an argument")
        items = [_scalar(word) for word in concrete.strip("[]").split(",") if word.strip()]
        return items if kind == "ScalarList" else items[0]
    if kind:
        raise Unreadable(f"an argument of the kind {kind} cannot be rebuilt")
    return None


def _scalar(word: str) -> Any:
    word = word.strip()
    if word in _WORDS:
        return _WORDS[word]
    return int(word) if re.fullmatch(r"-?\d+", word) else float(word)

"""Read the Chrome trace that `torch.profiler` exports with `record_shapes=True`."""

import gzip
import io
import json
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import webencodings

from abtest.errors import AbtestError
from abtest.model.case import TensorSpec
from abtest.system import limits
from abtest.system.files import read_bytes
from abtest.workloads.recorded.call import Call, Unreadable, tensor

_GZIP_STEP_BYTES = 8 * limits.MIB
_GZIP_MAGIC = b"\x1f\x8b"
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
_ARITHMETIC = re.compile(r"aten\.(add|r?sub|mul|div|true_divide|floor_divide|remainder|fmod)_?")
# A trace has only the type of such a number. With 0 or 1, an operator could take a shortcut.
_STAND_INS = {"float64": 1.5, "int64": 3}
_KEYS = ("Input type", "Input Dims", "Input Strides", "Concrete Inputs")


def read_trace(path: Path) -> list[Call]:
    # As JSON, since lists cannot be counted.
    counts = Counter(
        json.dumps([event["name"], *map(_details(event).get, _KEYS)])
        for event in _top_level(_events(path))
    )
    calls = [(count, json.loads(key)) for key, count in counts.items()]
    if calls and all(shapes is None for _, (_, _, shapes, _, _) in calls):
        raise AbtestError(f"{path} has no shapes: profile with record_shapes=True.")
    usual_dtype = _commonest_float(counts)
    return [_call(count, usual_dtype, *fields) for count, fields in calls]


def _commonest_float(counts: Mapping[str, int]) -> str:
    """`counts` says how often each call, as JSON, was made."""

    def uses(kind: str) -> int:
        return sum(count * call.count(f'"{kind}"') for call, count in counts.items())

    return _DTYPES[max(("float", "c10::Half", "c10::BFloat16"), key=uses)]


def _details(event: Mapping[str, Any]) -> Mapping[str, Any]:
    details = event.get("args")
    return details if isinstance(details, dict) else {}


def _unpacked(packed: bytes, path: Path) -> bytes:
    """Measured first, so that one which is too large takes no memory."""
    stated = int.from_bytes(packed[-4:], "little")  # Its size less any 4 GiB, if it is whole.
    source, size = io.BytesIO(packed), 0
    with gzip.GzipFile(fileobj=source) as stream:
        while size < (size := stream.seek(size + _GZIP_STEP_BYTES)):
            if size > limits.GZIP_ANY_RATIO_BYTES and (
                size > limits.GZIP_RATIO * source.tell() or max(size, stated) > limits.TRACE_BYTES
            ):
                raise AbtestError(
                    f"{path} unpacks to more than the limit: at most {limits.GZIP_RATIO} times its "
                    f"size, and {limits.in_words(limits.TRACE_BYTES)}."
                )
    return gzip.decompress(packed)


def _events(path: Path) -> list[Any]:
    try:
        if (data := read_bytes(path, limits.TRACE_BYTES)).startswith(_GZIP_MAGIC):
            data = _unpacked(data, path)
        # torch writes stack frames and names unescaped.
        document = json.loads(webencodings.decode(data, "utf-8", "replace")[0], strict=False)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise AbtestError(f"Cannot read {path}: {reason}.") from error
    except (ValueError, RecursionError) as error:
        raise AbtestError(f"{path} is not valid JSON: {error}.") from error
    events = document.get("traceEvents") if isinstance(document, dict) else document
    if not isinstance(events, list):
        raise AbtestError(f"{path} is not a Chrome trace: it has no traceEvents.")
    return events


def _top_level(events: list[Any]) -> Iterator[Mapping[str, Any]]:
    """ATen ops that no other one called. Timing the inner ones too would count them twice."""
    threads = defaultdict(list)
    for event in filter(_is_aten_op, events):
        threads[str(event.get("pid")), str(event.get("tid"))].append(event)
    for thread_events in threads.values():
        busy_until = -math.inf
        for event in sorted(thread_events, key=lambda event: (event["ts"], -event["dur"])):
            # By its middle, since both ends are rounded.
            if event["ts"] + event["dur"] / 2 > busy_until:
                busy_until = event["ts"] + event["dur"]
                yield event


def _is_aten_op(event: Any) -> bool:
    match event:
        case {"ph": "X", "name": str(name), "ts": int() | float(), "dur": int() | float()}:
            category = str(event.get("cat", "cpu_op")).lower()
            return name.startswith("aten::") and category in ("cpu_op", "operator")
    return False


def _call(count: int, usual_dtype: str, name: str, kinds: Any, *columns: Any) -> Call:
    op = f"aten.{name.removeprefix('aten::')}"
    try:
        if not re.fullmatch(r"aten\.[A-Za-z_]\w*", op, re.ASCII):
            raise Unreadable("it is not an ATen operator")
        kinds = kinds or []
        filled = [column or [None] * len(kinds) for column in columns]
        args = [_argument(usual_dtype, *row) for row in zip(kinds, *filled, strict=True)]
        if _ARITHMETIC.fullmatch(op) and len(args) > 1 and _is_wrapped_number(args[1]):
            args[1] = _STAND_INS[args[1].dtype]
        return Call(op, count, None, args)
    except Unreadable as error:
        return Call(op, count, problem=str(error))
    except (ValueError, TypeError, AttributeError, LookupError):
        return Call(op, count, problem="its arguments cannot be read")


def _is_wrapped_number(argument: Any) -> bool:
    """torch wraps the 2 of `x * 2` in a tensor. A real tensor there would take another kernel."""
    return isinstance(argument, TensorSpec) and not argument.shape and argument.dtype in _STAND_INS


def _argument(usual_dtype: str, kind: str, shape: Any, strides: Any, concrete: Any) -> Any:
    if kind in _DTYPES:
        return tensor(shape, _DTYPES[kind], strides)
    if kind == "TensorList":
        if not shape or not all(isinstance(item_shape, list) for item_shape in shape):
            raise Unreadable("the trace does not record the tensors in a list")
        # Their dtype is not recorded.
        items = zip(shape, strides or [None] * len(shape), strict=True)
        return [tensor(item_shape, usual_dtype, item_strides) for item_shape, item_strides in items]
    if kind in ("Scalar", "ScalarList"):
        if concrete is None:
            raise Unreadable(
                "the trace has no values for scalars: record it with torch 2.1 or later"
            )
        if not concrete:
            raise Unreadable("the trace leaves out the value of an argument")
        scalars = [_scalar(word) for word in concrete.strip("[]").split(",") if word.strip()]
        return scalars if kind == "ScalarList" else scalars[0]
    if kind:
        raise Unreadable(f"an argument of the kind {kind} cannot be rebuilt")
    return None


def _scalar(word: str) -> Any:
    word = word.strip()
    if word in _WORDS:
        return _WORDS[word]
    return int(word) if re.fullmatch(r"-?\d+", word) else float(word)

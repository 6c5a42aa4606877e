"""Take any value apart into arrays, floats and text, so that two processes can compare it."""

from __future__ import annotations

import array
import ctypes
import dataclasses
import decimal
import fractions
import functools
import sys
import types
import zlib
from collections import deque
from collections.abc import Mapping
from typing import Any

_DEEPEST = 32
_MOST_REPEATS = 20_000  # A graph has too many paths to walk them all.
_MOST_HELD = 1000
_WORDS_AT_ONCE = 2**24
_EXACT = (int, str, bytes, bytearray, range, decimal.Decimal, fractions.Fraction)


class Flat:
    """`arrays` are compared within a tolerance, and `text`, which holds all the rest, exactly."""

    def __init__(self) -> None:
        self.arrays: list[tuple[str, Any]] = []
        self.text: list[str] = []
        self.values = 0
        self._floats = array.array("d")
        self._open: set[int] = set()
        self._seen: dict[int, Any] = {}
        self._repeats = 0

    def add(self, value: Any, path: str) -> None:
        if isinstance(value, float):
            if not self._floats:
                self.arrays.append((path, self._floats))
            self._floats.append(value)
            self.values += 1
        elif isinstance(value, _EXACT):
            self.text.append(_exact_text(value))
            self.values += 1
        elif value is None:
            self.text.append("None")
        elif id(value) not in self._open and len(self._open) < _DEEPEST:
            self._repeats += id(value) in self._seen
            if self._repeats > _MOST_REPEATS:
                raise ValueError("it refers to its own parts too often")
            if isinstance(value, (dict, list)) or hasattr(value, "__dict__"):
                self._seen[id(value)] = value
            self._open.add(id(value))
            self._add_compound(value, path)
            self._open.remove(id(value))

    def _add_compound(self, value: Any, path: str) -> None:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if torch and isinstance(value, torch.Tensor):
            self._add_tensor(value, path)
        elif numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
            self._add_array(value, path)
        elif isinstance(value, complex):
            self.add((value.real, value.imag), path)
        elif isinstance(value, Mapping):
            self.text.append(f"{{{len(value)}")
            self.values += not value
            for key in sorted(value, key=str):
                self.add(key, path)
                self.add(value[key], f"{path}[{key!r}]")
        elif isinstance(value, (set, frozenset)):
            self.add(sorted(value, key=str), path)
        elif isinstance(value, (list, tuple, deque, array.array)):
            self.text.append(f"[{len(value)}")
            self.values += not value
            for index, item in enumerate(value):
                self.add(item, path if type(item) in (int, float) else f"{path}[{index}]")
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            self.add({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, path)
        elif numpy and hasattr(type(value), "__array__"):
            self._add_array(numpy.asarray(value), path)
        else:
            self.add_other(value, path)

    def add_other(self, value: Any, path: str) -> None:
        """An object of an unknown kind is passed over."""

    def _add_tensor(self, tensor: Any, path: str) -> None:
        if tensor.is_nested:
            self.add(tensor.unbind(), path)
        elif "sparse" in str(tensor.layout):
            entries = tensor.detach().to_sparse_coo().coalesce()
            self.add((tuple(tensor.shape), entries.indices(), entries.values()), path)
        elif tensor.is_meta:
            self.add((tuple(tensor.shape), str(tensor.dtype)), path)
        else:
            plain = tensor.dequantize() if tensor.is_quantized else tensor
            self.arrays.append((path, plain.to_dense() if plain.is_mkldnn else plain))
            self.values += 1

    def _add_array(self, value: Any, path: str) -> None:
        numpy, dtype = sys.modules["numpy"], value.dtype
        if hasattr(value, "filled"):
            self.add((numpy.ma.getmaskarray(value), value.filled()), path)
        elif dtype.names:
            self.add({name: value[name] for name in dtype.names}, path)
        # Releases differ in whether they give these or Python's own numbers.
        elif dtype.kind not in "biufc" or (not value.shape and dtype.name in ("int64", "bool")):
            self.add((value.astype(str) if dtype.kind in "mM" else value).tolist(), path)
        else:
            # A long double's padding holds whatever was in memory.
            usual = {"g": "float64", "G": "complex128"}.get(dtype.char, dtype.name)
            self.arrays.append((path, numpy.asarray(value, usual)))
            self.values += 1


class FlatInputs(Flat):
    """Also finds the data that a model, an object or a function of the case's own holds."""

    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__()
        self.has_model = False
        self._names = names

    def add_other(self, value: Any, path: str) -> None:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.nn.Module):
            self.has_model = True
            self.add([*value.parameters(), *value.buffers()], path)
        elif isinstance(value, functools.partial):
            self.add((value.args, value.keywords), path)
        elif isinstance(value, types.MethodType):
            self.add(value.__self__, path)
        elif isinstance(value, types.FunctionType):
            own = value.__globals__ is self._names
            used = [self._names.get(name) for name in value.__code__.co_names if own]
            self._add_arrays_among([*used, *map(_contents, value.__closure__ or ())], path)
        elif not isinstance(value, (type, types.ModuleType)):
            held = getattr(value, "__dict__", {}).items()
            self._add_arrays_among([item for name, item in held if name[:1] != "_"], path)

    def _add_arrays_among(self, values: list[Any], path: str, levels: int = 2) -> None:
        # The rest may be a side's own business, such as a version or a process id.
        for value in values:
            if hasattr(type(value), "__array__") or hasattr(type(value), "state_dict"):
                self.add(value, path)
            elif levels and isinstance(value, (list, tuple, dict)) and len(value) <= _MOST_HELD:
                items = value.values() if isinstance(value, dict) else value
                self._add_arrays_among(list(items), path, levels - 1)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _exact_text(value: Any) -> str:
    if isinstance(value, int):
        return hex(value) if abs(value) > 2**64 else str(int(value))
    if isinstance(value, (bytes, bytearray)):
        return ascii(bytes(value))
    return ascii(str(value) if isinstance(value, str) else value)


def describe_array(value: Any) -> tuple[str, list[int]]:
    """Its dtype and shape."""
    if isinstance(value, array.array):
        return "float64", [len(value)]
    return str(value.dtype).replace("torch.", ""), list(value.shape)


class Bytes:
    """An array's elements in row-major order, as `view`, for as long as this object lives."""

    def __init__(self, value: Any) -> None:
        if isinstance(value, array.array):
            self.view = memoryview(value).cast("B")
        elif hasattr(value, "data_ptr"):
            self._kept = dense = _dense(value).cpu()
            size = dense.numel() * dense.element_size()
            self.view = memoryview((ctypes.c_char * size).from_address(dense.data_ptr()))
        else:
            self.view = memoryview(value.ravel().view("uint8"))


def _dense(tensor: Any) -> Any:
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    if dense.numel() and not dense.data_ptr():
        raise ValueError(f"a {type(tensor).__name__} has no memory of its own")
    return dense


def checksum(value: Any) -> int:
    if not getattr(value, "is_cuda", False):
        data = Bytes(value)
        return zlib.crc32(data.view)
    # On the GPU, since copying a large result back takes longer than timing it.
    torch, dense = sys.modules["torch"], _dense(value)
    word = {1: torch.int8, 2: torch.int16}.get(dense.element_size(), torch.int32)
    total = 0
    for part in dense.as_strided([dense.numel()], [1]).view(word).split(_WORDS_AT_ONCE):
        odd = torch.arange(1, 2 * len(part) + 1, 2, device=part.device)
        total = (total * 31 + int(odd.mul_(odd).mul_(part).sum())) % 2**64
    return total

"""Take numbers, containers and arrays apart into named parts, which two processes can compare."""

from __future__ import annotations

import array
import contextlib
import decimal
import enum
import fractions
import hashlib
import math
import sys
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

# A part's role. engine/outputs/parts.py says what follows from each.
VALUE, PRIVATE, OPTIONAL, LAYOUT, UNREAD = "value", "private", "optional", "layout", "unread"

MOST_FIELDS = 16
"""Up to this many floats in a row are a record, each with its own scale. More are a vector."""
_DEEPEST = 100
_MOST_REPEATS = 20_000  # A graph has too many paths to walk them all.
_LONGEST_SHOWN = 4096
_EXACT = (int, str, bytes, bytearray, range, decimal.Decimal, fractions.Fraction, type(None))
_PLAIN_EXACT = frozenset({*_EXACT, bool})
_PLAIN_CONTAINERS = frozenset({list, tuple, dict, set, frozenset})
_ORDERED_SETS: Any = (Sequence, type(OrderedDict().keys()), type(OrderedDict().items()))


class Flat:
    """Floats and `arrays` are compared within a tolerance, and every other part exactly."""

    def __init__(self) -> None:
        self.parts: list[tuple[str, str, bool, str]] = []
        """Each one's path, its role, whether it is a float or a complex number, and its text."""
        self.arrays: list[tuple[str, Any]] = []
        """Each has a part of the same path."""
        self._role = VALUE
        self._open: dict[int, str] = {}
        self._seen: dict[int, Any] = {}
        self._repeats = 0

    def add(self, value: Any, path: str) -> None:
        if type(value) is float:
            self.parts.append((path, self._role, True, repr(value)))
        elif type(value) in _PLAIN_EXACT:
            self.note(path, _exact_text(value))
        elif id(value) in self._open:
            self.note(path, f"a reference to {self._open[id(value)]}")
        elif len(self._open) >= _DEEPEST:
            self.note(path, "nested too deeply", UNREAD)
        else:
            self._count_repeats(value)
            self._open[id(value)] = path
            try:
                if not self._add_known(value, path):
                    self.add_other(value, path)
                elif type(value) not in _PLAIN_CONTAINERS:
                    self.add_extras(value, path)
            finally:
                del self._open[id(value)]

    def add_other(self, value: Any, path: str) -> None:
        """For what is neither a number, a container nor an array."""
        self.note(path, f"a {type(value).__name__}", UNREAD)

    def add_extras(self, value: Any, path: str) -> None:
        """For what a subclass of one of those holds besides."""

    def note(self, path: str, text: str, role: str = VALUE) -> None:
        if self._role != VALUE and role != UNREAD:
            role = self._role
        self.parts.append((path, role, False, text))

    @contextlib.contextmanager
    def privately(self) -> Iterator[None]:
        """What is added meanwhile is an object's own business, which a release may change."""
        earlier, self._role = self._role, PRIVATE
        try:
            yield
        finally:
            self._role = earlier

    def _count_repeats(self, value: Any) -> None:
        if isinstance(value, enum.Enum):
            return  # Every row of a long table may hold the same member.
        if id(value) in self._seen:
            self._repeats += 1
        if self._repeats > _MOST_REPEATS:
            raise RecursionError("it refers to its own parts too often")
        if isinstance(value, (dict, list)) or hasattr(value, "__dict__"):
            self._seen[id(value)] = value

    def _add_known(self, value: Any, path: str) -> bool:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if isinstance(value, (list, tuple, deque, array.array)):
            self._add_sequence(value, path)
        elif isinstance(value, float):
            self.add(float(value), path)
        elif isinstance(value, complex):
            self.parts.append((path, self._role, True, repr(complex(value))))
        elif isinstance(value, _EXACT):
            self.note(path, _exact_text(value))
        elif isinstance(value, getattr(torch, "Tensor", ())):
            self._add_tensor(value, path)
        elif isinstance(value, (getattr(numpy, "ndarray", ()), getattr(numpy, "generic", ()))):
            self._add_numpy(value, path)
        elif isinstance(value, Mapping) and not hasattr(value, "tocoo"):  # Not a sparse matrix.
            self._add_mapping(value, path)
        elif isinstance(value, Set):
            if isinstance(value, _ORDERED_SETS):
                self._note_order(map(self._rank, value), path)
            self._add_sequence(sorted(value, key=self._rank), path, "{}")
        else:
            return False
        return True

    def _add_sequence(self, items: Sequence[Any], path: str, brackets: str = "[]") -> None:
        """Exact items are written into the sequence's own part, which is many times faster."""
        kinds = set(map(type, items))
        if len(items) > MOST_FIELDS and all(issubclass(kind, float) for kind in kinds):
            self.note(path, f"{brackets[0]}{len(items)} floats{brackets[1]}")
            self.arrays.append((path, array.array("d", items)))
            if kinds != {float}:
                for index, item in enumerate(items):
                    self.add_extras(item, f"{path}[{index}]")
            return
        if kinds <= {str} or (kinds == {int} and max(map(abs, items)) <= 2**64):
            self.note(path, f"{brackets[0]}{ascii(list(items))[1:-1]}{brackets[1]}")
            return
        texts, others = [], []
        for index, item in enumerate(items):
            plain = _as_exact(item)
            texts.append(_exact_text(plain) if isinstance(plain, _EXACT) else "...")
            if type(plain) not in _PLAIN_EXACT:
                others.append((index, item))
        self.note(path, f"{brackets[0]}{', '.join(texts)}{brackets[1]}")
        for index, item in others:
            add_rest = self.add_extras if isinstance(item, _EXACT) else self.add
            add_rest(item, f"{path}[{index}]")

    def _add_mapping(self, mapping: Mapping[Any, Any], path: str) -> None:
        # By `items`, since a multidict has several values for one key.
        items = [(self._rank(key), key, item) for key, item in mapping.items()]
        if isinstance(mapping, OrderedDict) or hasattr(mapping, "getall"):
            self._note_order((rank for rank, _, _ in items), path)
        items.sort(key=lambda entry: entry[0])
        self._add_sequence([key for _, key, _ in items], f"{path}.keys()", "{}")
        self.note(path, "a mapping")
        for index, (rank, key, item) in enumerate(items):
            is_named = isinstance(_as_exact(key), _EXACT)
            self.add(item, f"{path}[{rank[0]}]" if is_named else f"{path}.values()[{index}]")

    def _note_order(self, ranks: Iterable[tuple[str, Any]], path: str) -> None:
        # Rounded, since the keys themselves are compared within a tolerance.
        keys = (text + "".join(f"{complex(*n):.9g}" for n in numbers) for text, numbers in ranks)
        self.note(f"the order of {path}", ", ".join(keys), OPTIONAL)

    def _rank(self, value: Any) -> tuple[str, list[tuple[float, float]]]:
        """What keys are sorted by: the same in every process, and after a change of rounding."""
        if isinstance(plain := _as_exact(value), _EXACT):
            return _exact_text(plain), []
        flat = self.fresh()
        flat._open = dict.fromkeys(self._open, "")
        flat.add(value, "")
        numbers = [complex(text) for _, _, is_float, text in flat.parts if is_float]
        texts = [text for _, _, is_float, text in flat.parts if not is_float]
        points = [(number.real, number.imag) for number in numbers]
        return " ".join(texts), [point for point in points if not any(map(math.isnan, point))]

    def fresh(self) -> Flat:
        """An empty one that reads objects as this one does."""
        return Flat()

    def _add_array(self, value: Any, path: str) -> None:
        self.note(path, "an array")
        self.arrays.append((path, value))

    def _add_tensor(self, tensor: Any, path: str) -> None:
        if tensor.is_nested:
            self.add(tensor.unbind(), path)
        elif "sparse" in str(tensor.layout):
            entries = tensor.detach().to_sparse_coo().coalesce()
            self.note(path, f"a sparse tensor of shape {list(tensor.shape)}")
            self._add_array(entries.indices(), f"{path}.indices()")
            self._add_array(entries.values(), f"{path}.values()")
        elif tensor.is_meta:
            self.note(path, f"a meta tensor of {tensor.dtype} and shape {list(tensor.shape)}")
        elif tensor.is_quantized:
            self.note(f"{path}.dtype", str(tensor.dtype))
            self._add_array(tensor.dequantize(), path)
        else:
            self._add_array(tensor.to_dense() if tensor.is_mkldnn else tensor, path)

    def _add_numpy(self, value: Any, path: str) -> None:
        numpy, dtype = sys.modules["numpy"], value.dtype
        if hasattr(value, "filled"):
            self.add(numpy.ma.getmaskarray(value), f"{path}.mask")
            self._add_numpy(numpy.asarray(value.filled(numpy.zeros((), dtype))), path)
        elif dtype.names:
            self.note(path, f"records of {', '.join(dtype.names)}")
            for name in dtype.names:
                self.add(value[name], f"{path}[{name!r}]")
        elif dtype.kind in "mM":
            self.note(f"{path}.dtype", dtype.name)
            self.add(value.astype("int64") if value.shape else str(value), path)
        elif dtype.kind not in "biufc" or _as_exact(value) is not value:
            if value.ndim > 1:
                self.note(f"{path}.shape", str(list(value.shape)), OPTIONAL)
            self.add(value.tolist(), path)
        else:
            # A long double's padding holds whatever was in memory.
            usual = {"g": "float64", "G": "complex128"}.get(dtype.char, dtype.name)
            self._add_array(numpy.asarray(value, usual), path)


def _as_exact(value: Any) -> Any:
    """Releases of numpy differ in whether they give its scalars or Python's own."""
    if type(value).__module__ != "numpy" or getattr(value, "shape", None) != ():
        return value
    is_exact = value.dtype.kind in "SU" or value.dtype.name in ("int64", "bool")
    return value.item() if is_exact else value


def _exact_text(value: Any) -> str:
    if isinstance(value, str):
        return ascii(str.__str__(value))
    if isinstance(value, int) and not isinstance(value, bool):
        return hex(value) if abs(value) > 2**64 else str(int(value))
    if isinstance(value, (bytes, bytearray)):
        if len(value) > _LONGEST_SHOWN:
            return f"{len(value):,} bytes with the hash {hashlib.sha1(value).hexdigest()[:16]}"
        return ascii(bytes(value))
    return ascii(value)

"""Each kind of value matches an equal one, and differs from another, wherever it lies."""

import array
import ast
import collections
import dataclasses
import datetime as dt
import enum
import io
import ipaddress
import re
import threading
import types
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.engine.outputs.in_process import outcome

Colour = enum.Enum("Colour", "RED GREEN")
Level = enum.IntEnum("Level", "LOW HIGH")
Rank = enum.IntEnum("Rank", "FIRST")
Access = enum.Flag("Access", "READ WRITE RUN")
Point = collections.namedtuple("Point", "x y")
Size = collections.namedtuple("Size", "width height")


class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Other(Plain): ...


class Slotted:
    __slots__ = ("__hidden", "never_set", "shown")

    def __init__(self, shown):
        self.shown, self.__hidden = shown, 0


class Tagged(list):
    def __init__(self, tag):
        self.tag = tag


class Length(float):
    def __init__(self, number):
        self.unit = "m"


def lengths(unit):
    items = [Length(1) for _ in range(20)]
    items[-1].unit = unit
    return items


def caused_by(code):
    error = ValueError("a")
    error.__cause__ = OSError(code)
    return error


class Labelled:
    def __init__(self, unit):
        self.unit = unit

    def __array__(self, dtype=None, copy=None):
        return np.ones(3)


class Multi(collections.abc.Mapping):
    def __init__(self, *pairs):
        self._pairs = pairs

    def items(self):
        return self._pairs

    getall = __getitem__ = __iter__ = __len__ = None


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    value: object


def ring(value):
    first = Plain(value=0)
    first.next = Plain(value=value, next=first)
    return first


def chain(value):
    for _ in range(60):
        value = Plain(next=value)
    return value


def frame(values=(1.0, 2.0), **how):
    return pd.DataFrame({"a": values}, **how)


# Each gives one value for 0, and another for 1.
KINDS = {
    "enum": lambda n: list(Colour)[n],
    "enum of the same number": lambda n: (Level.LOW, Rank.FIRST)[n],
    "flags": lambda n: Access.READ | (Access.WRITE, Access.RUN)[n],
    "date": lambda n: dt.date(2020, 1, 1 + n),
    "datetime": lambda n: dt.datetime(2020, 1, 1, microsecond=n),
    "zone": lambda n: dt.datetime(2020, 1, 1, tzinfo=(None, dt.UTC)[n]),
    "time": lambda n: dt.time(n),
    "timedelta": lambda n: dt.timedelta(microseconds=n),
    "decimal": lambda n: Decimal(1) + Decimal("1e-25") * n,
    "fraction": lambda n: Fraction(1, 10**30 + n),
    "complex": lambda n: 1 + n * 1j,
    "big int": lambda n: 10**5000 + n,
    "bool": lambda n: (1, True)[n],
    "nan": lambda n: (float("nan"), 0.0)[n],
    "infinity": lambda n: (float("inf"), -float("inf"))[n],
    "bytes": lambda n: bytes(10**5) + bytes([n]),
    "memoryview": lambda n: memoryview(bytes([n])),
    "array.array": lambda n: array.array("i", [n]),
    "buffer": lambda n: io.StringIO(str(n)),
    "path": lambda n: Path(f"a/{n}"),
    "uuid": lambda n: uuid.UUID(int=n),
    "address": lambda n: ipaddress.ip_address(n),
    "pattern": lambda n: re.compile("a", n * re.I),
    "match": lambda n: re.search("a", ("ab", "ba")[n]),
    "slice": lambda n: slice(n),
    "range": lambda n: range(n),
    "class": lambda n: (int, str)[n],
    "exception": lambda n: (KeyError, ValueError)[n]("a"),
    "object": lambda n: Plain(value=n),
    "object's class": lambda n: (Plain, Other)[n](value=1),
    "private object": lambda n: Plain(_value=n),
    "namespace": lambda n: types.SimpleNamespace(value=n),
    "slots": Slotted,
    "dataclass": Record,
    "namedtuple's fields": lambda n: (Point, Size)[n](1, 2),
    "subclass": Tagged,
    "cycle": ring,
    "chain": chain,
    "set": lambda n: {1, "a", Record(n), 0.5},
    "objects as keys": lambda n: {Plain(key=0): n, Plain(key=1): 1 - n},
    "deque": lambda n: collections.deque([n, 1 - n]),
    "dict's values": lambda n: {"a": n}.values(),
    "order": lambda n: collections.OrderedDict.fromkeys(("ab", "ba")[n]),
    "order of a view": lambda n: collections.OrderedDict.fromkeys(("ab", "ba")[n]).items(),
    "deque's limit": lambda n: collections.deque([1], 2 + n),
    "default": lambda n: collections.defaultdict((list, set)[n]),
    "cause": caused_by,
    "floats with attributes": lengths,
    "syntax tree": lambda n: ast.parse(str(n)),
    "multidict": lambda n: Multi(("a", 1), ("a", n)),
    "multidict's order": lambda n: Multi(*[("a", 1), ("b", 1)][:: 1 - 2 * n]),
    "fields": lambda n: {"t_ns": 1.7e18, "loss": (0.01, 950.0)[n]},
    "fields of a tuple": lambda n: (1.7e18, (0.01, 950.0)[n]),
    "fields of rows": lambda n: [[1.7e18, 0.01]] * 99 + [[1.7e18, (0.01, 950.0)[n]]],
    "fields of a Series": lambda n: pd.Series({"t_ns": 1.7e18, "loss": (0.01, 950.0)[n]}),
    "columns": lambda n: pd.DataFrame({"t_ns": [1.7e18], "loss": [(0.01, 950.0)[n]]}),
    "records": lambda n: np.array([(1.7e18, n)], [("t_ns", "f8"), ("loss", "f8")]),
    "mask": lambda n: np.ma.masked_array([0, 0], [0, n]),
    "datetime64": lambda n: np.array([n, "NaT"], "M8[ns]"),
    "datetime64's unit": lambda n: np.array([1], ("m8[s]", "m8[ms]")[n]),
    "object array": lambda n: np.array([Plain(value=n), None]),
    "string array": lambda n: np.array([["a", str(n)]]),
    "array-like": Labelled,
    "sparse values": lambda n: sparse.csr_matrix([[0, 1.0 + n]]),
    "sparse places": lambda n: sparse.coo_array([[n, 1 - n]]),
    "sparse shape": lambda n: sparse.dok_matrix((2, 2 + n)),
    "index": lambda n: frame(index=[0, 1 + n]),
    "index's name": lambda n: frame().rename_axis(str(n)),
    "multi-index": lambda n: frame(index=pd.MultiIndex.from_tuples([("a", 0), ("b", n)])),
    "column names": lambda n: frame().rename(columns={"a": str(n)}),
    "column order": lambda n: frame().assign(b=[1.0, 2.0])[list(("ab", "ba")[n])],
    "Series' index": lambda n: pd.Series([1, 2], ["a", str(n)]),
    "Series' name": lambda n: pd.Series([1], name=n),
    "categories": lambda n: pd.Categorical(["a"], ["a", str(n)]),
    "ordered categories": lambda n: pd.Categorical(["a"], ordered=bool(n)),
    "nullable": lambda n: frame(pd.array([0, (None, 0)[n]], "Int64")),
    "nullable booleans": lambda n: pd.array([None, bool(n)], "boolean"),
    "sparse column": lambda n: frame(pd.arrays.SparseArray([np.nan, n])),
    "text column": lambda n: frame(["a", (None, "b")[n]]),
    "zoned column": lambda n: pd.date_range("2020", periods=2, tz=("UTC", "CET")[n]),
    "periods": lambda n: pd.period_range(str(2020 + n), periods=2, freq="M"),
    "intervals": lambda n: pd.interval_range(0, 2, closed=("left", "right")[n]),
    "timestamp": lambda n: pd.Timestamp(n),
    "missing": lambda n: (pd.NA, pd.NaT)[n],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("placed", [lambda value: value, lambda value: [1, {"a": value}]])
def test_all_of_a_value_is_compared(kind, placed):
    make = KINDS[kind]
    same = outcome(placed(make(0)), placed(make(0)))
    assert (same.status, same.detail) == ("match", "")
    assert outcome(placed(make(0)), placed(make(1))).status == "differ"
    assert outcome(placed(make(1)), placed(make(0))).status == "differ"


@pytest.mark.parametrize(
    ("ref", "new"),
    [
        (Plain(value=0.1 + 0.2), Plain(value=0.3)),
        ({0.1 + 0.2, 5.0}, {5.0, 0.3}),
        ({0.1 + 0.2: "a"}, {0.3: "a"}),
        (collections.OrderedDict({0.1 + 0.2: "a"}), collections.OrderedDict({0.3: "a"})),
        (np.array([[1.0, 1.0], [1.0, 1e-17]]), np.array([[1.0, 1.0], [1.0, 0.0]])),
        ([0.0, float("nan")], [-0.0, -float("nan")]),
        (frame([0.1 + 0.2, 1]), frame([0.3, 1], index=[0, 1])),
        (frame(["a", None], dtype=object), frame(["a", None], dtype="string")),
        (collections.OrderedDict(a=1, b=2), {"b": 2, "a": 1}),
        (Point(1, 2), (1, 2)),
        ([Level.LOW], [1]),
        ([np.str_("a"), np.True_], ["a", True]),
        (np.ma.masked_array([1, 2], [0, 1], fill_value=7), np.ma.masked_array([1, 3], [0, 1])),
        (
            sparse.csc_array(np.eye(2)[::-1]),
            sparse.coo_array(([1.0, 0, 1], ([0, 0, 1], [1, 0, 0]))),
        ),
    ],
)
def test_the_same_value_in_another_form_matches(ref, new):
    result = outcome(ref, new)
    assert (result.status, result.detail) == ("match", "")


@pytest.mark.parametrize(
    ("ref", "new", "words"),
    [
        ([1, threading.Lock()], [1, threading.Lock()], "result[1], of type lock"),
        ({"a": iter([1])}, {"a": iter([2])}, "result['a'], of type list_iterator"),
        (Plain(f=lambda: 1), Plain(f=lambda: 2), "result.f, of type function"),
        (chain(chain(0)), chain(chain(1)), "nested too deeply"),
        (Plain(a=1, _cache=None), Plain(a=1, _cache=5), "result._cache is None on ref"),
        (Plain(_a=1), Plain(_a=2, _b=0), "only private attributes differ"),
        (Plain(a=1), Plain(a=1, b=2), "only the new side has result.b"),
        ([1.7e18] * 99 + [0.01], [1.7e18] * 99 + [950.0], "beside its largest values"),
        (*(np.array([1.7e18, loss]) for loss in (0.01, 950)), "beside its largest values"),
        (*(np.array([[1.7e18, 0.01], [1.7e18, n]]) for n in (0.02, 950)), "beside its largest"),
        (*(pd.Series([1.7e18] * 25 + [n], [*ascii_lowercase]) for n in (0.01, 950)), "beside its"),
    ],
)
def test_what_cannot_be_compared_is_named_and_is_no_match(ref, new, words):
    result = outcome(ref, new)
    assert result.status == "unchecked"
    assert words in result.detail


def test_a_part_that_cannot_be_compared_hides_no_difference_in_the_rest():
    assert outcome([threading.Lock(), 1.0], [threading.Lock(), 2.0]).status == "differ"
    assert outcome(Plain(a=1, _b=1), Plain(a=2, _b=2)).status == "differ"


def test_a_member_that_every_row_holds_is_not_taken_for_a_graph():
    rows = [Colour.RED] * 25_000
    assert outcome([*rows, Colour.RED], [*rows, Colour.GREEN]).status == "differ"


def test_a_combination_of_flags_matches_one_that_an_older_python_leaves_unnamed():
    unnamed = enum.Flag("Access", "READ WRITE RUN")(3)
    unnamed._name_ = None
    assert outcome(unnamed, Access(3)).status == "match"


def test_an_iterator_inside_a_result_is_left_as_it_is():
    items = iter([1, 2])
    outcome({"a": items, "b": 1}, {"a": items, "b": 2})
    assert list(items) == [1, 2]


def test_a_path_among_the_inputs_may_be_a_sides_own():
    inputs = [{"folder": Path(side)} for side in ("ref", "new")]
    assert outcome(1, 1, "f(folder)", inputs).status == "match"

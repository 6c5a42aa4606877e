"""Inputs that the calls use up, so that later calls have less to do."""

import pytest

from abtest.model.case import Case
from abtest.worker.mutation import InputWatch
from abtest.worker.program import Program

IMPORTS = """
import collections, csv, gzip, heapq, io, itertools, pathlib, queue, sqlite3, types
pathlib.Path("lines").write_text("a,b\\n" * 5)
"""


def used_up(setup, stmt, **fields):
    program = Program(Case(workload="w", setup=IMPORTS + setup, stmt=stmt, **fields).to_json(), 0)
    watch = InputWatch(program.inputs())
    program.run(10)
    return watch.used_up()


@pytest.mark.parametrize(
    ("setup", "stmt"),
    [
        ("x = io.StringIO('text')", "x.read()"),
        ("x = io.BytesIO(bytes(99))", "x.read(1)"),
        ("x = open('lines')", "list(x)"),
        ("x = open('lines')", "next(x, None)"),
        ("x = gzip.open(io.BytesIO(gzip.compress(b'text')))", "x.read()"),
        ("x = csv.reader(open('lines'))", "list(x)"),
        ("x = csv.DictReader(io.StringIO('a\\n1'))", "list(x)"),
        ("x = iter([1, 2])", "sum(x)"),
        ("x = (n for n in range(5))", "sum(x)"),
        ("x = map(abs, range(5))", "sum(x)"),
        ("x = zip('ab', 'cd')", "dict(x)"),
        ("x = itertools.chain('ab', 'cd')", "list(x)"),
        ("x = sqlite3.connect(':memory:').execute('select 1')", "x.fetchall()"),
        ("x = queue.Queue(); x.put(1)", "x.empty() or x.get()"),
        ("x = collections.deque(range(99))", "x.popleft()"),
        ("x = list(range(99))", "heapq.heappop(x)"),
        ("x = dict.fromkeys(range(99))", "x.popitem()"),
        ("x = 'some text'", "x = x[1:]"),
        ("x = {'body': io.StringIO('text')}", "x['body'].read()"),
        ("x = io.StringIO('text').read", "x()"),
        ("x = io.StringIO('text')\ndef parse(): return x.read()", "parse()"),
    ],
)
def test_an_input_that_is_used_up_is_named(setup, stmt):
    assert used_up(setup, stmt) == ["x"]


def test_a_part_of_an_object_is_named_by_its_attribute():
    assert used_up("x = types.SimpleNamespace(body=io.StringIO('a'))", "x.body.read()") == [
        "x.body"
    ]


@pytest.mark.parametrize(
    ("setup", "stmt"),
    [
        ("x = io.StringIO('text')", "x.seek(0); x.read()"),
        ("x = io.StringIO('text')", "x.getvalue()"),
        ("x = io.StringIO()", "x.write('text')"),
        ("x = open('out', 'w')", "x.write('text')"),
        ("x = itertools.count()", "next(x)"),
        ("x = itertools.cycle([1, 2])", "next(x)"),
        ("x = queue.Queue()", "x.put(1); x.get()"),
        ("x = [1, 2]", "x.append(x.pop())"),
        ("x = [1, 2]", "sum(x)"),
    ],
)
def test_an_input_that_lasts_is_not(setup, stmt):
    assert used_up(setup, stmt) == []


def test_an_input_that_is_put_back_is_not():
    assert used_up("x = io.StringIO('text')", "x.read()", restore="x.seek(0)") == []

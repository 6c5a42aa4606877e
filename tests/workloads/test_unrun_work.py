"""Work that a statement only starts is finished or flagged. These count work, and never time it."""

import pytest

from abtest.model.case import Case
from abtest.worker import finishing
from abtest.worker.program import Program

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::ResourceWarning")

SETUP = """
import asyncio, itertools, multiprocessing.pool, os, subprocess, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from os import system

done, loops, gate, pool = [], set(), threading.Event(), ThreadPoolExecutor(2)

def work(*_):
    time.sleep(0.002)
    done.append(1)
    return 7

def generate():
    yield work()

async def fetch():
    await asyncio.sleep(0)
    loops.add(asyncio.get_running_loop())
    return work()

async def stream():
    yield await fetch()

async def gives_generator():
    return generate()

def started(worker):
    worker.start()
    return worker

class Awaitable:
    def __await__(self):
        return fetch().__await__()

class DeviceArray:
    def block_until_ready(self):
        work()

class Query:
    def __iter__(self):
        return generate()

class Point:
    def __iter__(self):
        return iter((1, 2))

class Holder:
    def __init__(self):
        self.rows = generate()
"""


@pytest.fixture
def load():
    programs = []

    def loaded(stmt, setup="", **fields):
        case = Case(workload="w", setup=SETUP + setup, stmt=stmt, **fields)
        programs.append(Program(case.to_json(), 0))
        return programs[-1]

    yield loaded
    for program in programs:
        program.names["gate"].set()
        program.names["pool"].shutdown()
        program.close()


def result_of(program):
    program.keep_next_result()
    program.run(1)
    return program.take_result()


@pytest.mark.parametrize(
    ("stmt", "finished", "result"),
    [
        ("fetch()", "a coroutine", 7),
        ("await fetch()", "", 7),
        ("x = await fetch()", "", 7),
        ("async for x in stream(): pass", "", None),
        ("Awaitable()", "an awaitable", 7),
        ("asyncio.create_task(fetch())", "an asyncio future", 7),
        ("asyncio.gather(fetch())", "an asyncio future", [7]),
        ("stream()", "an async generator", [7]),
        ("generate()", "a generator", [7]),
        ("rows = generate()", "a generator", [7]),
        ("with open(os.devnull): generate()", "a generator", [7]),
        ("map(work, [1])", "an iterator", [7]),
        ("itertools.chain(generate())", "an iterator", [7]),
        ("{'rows': (1, generate())}", "a generator", {"rows": (1, [7])}),
        ("gives_generator()", "a generator and a coroutine", [7]),
        ("(fetch() for _ in [1])", "a coroutine and a generator", [7]),
        ("pool.submit(work)", "a future", 7),
        ("[pool.submit(work)]", "a future", [7]),
        ("pool.map(work, [1])", "a generator", [7]),
        ("asyncio.run(fetch())", "", 7),
        ("[work()]", "", [7]),
    ],
)
def test_every_call_does_its_work_and_gives_the_finished_result(load, stmt, finished, result):
    program = load(stmt)
    assert result_of(program) == result
    program.run(3)
    assert result_of(program) == result
    assert len(program.names["done"]) == 5
    assert program.observations() == {"finished": finished, "unfinished": "", "failed_child": ""}


@pytest.mark.parametrize("stmt", ["DeviceArray()", "started(threading.Thread(target=work))"])
def test_what_can_be_waited_for_is(load, stmt):
    program = load(stmt)
    program.run(4)
    assert len(program.names["done"]) == 4
    assert program.observations()["finished"]
    assert not program.observations()["unfinished"]


def test_the_unrolled_loop_finishes_too(load):
    program = load("map(done.append, [1])")
    program.run(4321)
    assert len(program.names["done"]) == 4321


def test_setup_restore_and_statement_share_one_loop(load):
    program = load("fetch()", "await fetch()", restore="await fetch()")
    for _ in range(3):
        program.restore()
        program.run(1)
    assert (len(program.names["done"]), len(program.names["loops"])) == (7, 1)


def test_a_loop_that_setup_makes_is_the_one_used(load):
    program = load("fetch()", "own = asyncio.new_event_loop(); own.run_until_complete(fetch())")
    program.run(2)
    assert program.names["loops"] == {program.names["own"]}


@pytest.mark.parametrize("stmt", ["(1 / 0 for _ in [1])", "pool.submit(divmod, 1, 0)"])
def test_an_error_in_the_deferred_work_is_raised(load, stmt):
    with pytest.raises(ZeroDivisionError):
        load(stmt).run(1)


@pytest.mark.parametrize(
    ("stmt", "unfinished"),
    [
        ("itertools.count()", "an endless iterator"),
        ("[generate(), (n for n in itertools.count())]", "an endless or very long generator"),
        ("generate(); 1", "a generator that is never read"),
        ("rows = generate(); 1", "a generator that is never read"),
        ("fetch(); 1", "a coroutine that is never awaited"),
        ("(lambda: fetch() and None)()", "a coroutine that is never awaited"),
        ("asyncio.create_task(asyncio.sleep(60)); 1", "a task that is still pending"),
        ("pool.submit(gate.wait); 1", "a future that is still pending"),
        ("pool.submit(gate.wait)", "a future that had not ended"),
        ("threading.Thread(target=gate.wait).start()", "a thread that is left running"),
        ("subprocess.Popen(['sleep', '2']); 1", "a child process that is left running"),
        ("Query()", "a result of class Query that is never read"),
        ("Holder()", "a generator that is never read, inside the Holder"),
        ("done.append(generate()) or done[-1]", "a generator that is kept for later"),
    ],
)
def test_what_cannot_be_finished_is_flagged(load, monkeypatch, stmt, unfinished):
    monkeypatch.setattr(finishing, "MOST_ITEMS", 1000)
    monkeypatch.setattr(finishing, "LONGEST_WAIT_S", 0.01)
    program = load(stmt)
    for _ in range(3):
        program.run(1)
        assert unfinished in program.observations()["unfinished"]


def test_a_helper_thread_that_only_the_first_call_starts_is_no_unfinished_work(load):
    program = load("done or threading.Thread(target=gate.wait).start(); work()")
    program.run(2)
    assert not program.observations()["unfinished"]


@pytest.mark.parametrize(
    "value",
    ["open(os.devnull)", "range(9)", "{1: 2}.items()", "'text'", "list", "os.environ", "Point()"],
)
def test_an_ordinary_value_leaves_the_timed_loop_as_it_is(load, value):
    program = load(value)
    loop = program._loop
    program.run(2)
    assert not any(program.observations().values())
    assert program._loop is loop


@pytest.mark.parametrize(
    ("stmt", "failure"),
    [
        ("subprocess.run(['false'])", "`false` exited with code 1"),
        ("subprocess.call('TOKEN=secret exit 3', shell=True)", "`sh` exited with code 3"),
        ("subprocess.getoutput('kill -9 $$')", "`kill` was ended by signal 9"),
        ("subprocess.Popen(['false'])", "`false` exited with code 1"),
        ("os.system('false')", "`false` exited with code 1"),
        ("system('false')", "`false` exited with code 1"),
        ("os.popen('false').close()", "`false` exited with code 1"),
        ("os.spawnlp(os.P_WAIT, 'false', 'false')", "a child process exited with code 1"),
        ("await (await asyncio.create_subprocess_exec('false')).wait()", "`false` exited with code 1"),
        ("started(multiprocessing.Process(target=os._exit, args=[4]))", "a child process exited with code 4"),
        ("subprocess.run(['true'])", ""),
        ("child = subprocess.Popen(['sleep', '60']); child.kill(); child.wait()", ""),
        ("with multiprocessing.Pool(1) as workers: workers.map(abs, [1])", ""),
    ],
)  # fmt: skip
def test_a_child_that_fails_is_named(load, stmt, failure):
    program = load(stmt)
    program.run(1)
    assert program.observations()["failed_child"] == failure
    assert not program.observations()["unfinished"]


def test_a_child_that_fails_only_on_later_calls_is_named(load):
    program = load("subprocess.run(['mkdir', 'once'])")
    program.run(1)
    assert not program.observations()["failed_child"]
    program.run(2)
    assert program.observations()["failed_child"] == "`mkdir` exited with code 1"


def test_a_probe_that_fails_on_first_use_alone_is_forgotten(load):
    program = load("done or subprocess.run(['false']); work()")
    program.run(2)
    assert not program.observations()["failed_child"]

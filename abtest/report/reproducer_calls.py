"""The end of a reproducer: the statement as a function, and the calls that measure it."""

import ast
import builtins
import dis
import inspect
import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from abtest.model.case import HELPERS, Case
from abtest.workloads.workload import top_level_imports

# Code that uses these alone does its work at once, so its script can be the short one.
_EAGER_LIBRARIES = {"torch", "numpy", "math", "random", "time", "__future__", HELPERS.split(".")[0]}
_LAZY_BUILTINS = {"enumerate", "filter", "iter", "map", "reversed", "zip"}
_LAZY_SYNTAX = (ast.Yield, ast.YieldFrom, ast.GeneratorExp, ast.Await, ast.AsyncFunctionDef)

RUN_ON_LOOP = '''
def run_on_loop(awaitable):
    """On one lasting event loop: setup's own, if it has made one."""
    import asyncio

    global _loop
    loops = (v for v in globals().values() if isinstance(v, asyncio.AbstractEventLoop))
    _loop = next(loops, None) or asyncio.new_event_loop()
    return _loop.run_until_complete(awaitable)
'''

_FINISH = '''
from itertools import islice as _islice

async def _finish(value):
    """Do the work that a coroutine, generator or future stands for. False if there is none."""
    kind = type(value)
    if hasattr(kind, "__await__"):
        await _finish(await value)
    elif hasattr(kind, "__anext__"):
        async for item in value:
            await _finish(item)
    elif isinstance(value, (list, tuple, set, dict)):
        return await _finish_each(value.values() if isinstance(value, dict) else value)
    elif hasattr(kind, "__next__") and not hasattr(kind, "readline"):
        await _finish_each(_islice(value, 20_000_000))
        return not list(_islice(value, 1))  # An endless one is left alone.
    elif hasattr(kind, "block_until_ready"):
        value.block_until_ready()
    elif hasattr(kind, "add_done_callback"):  # A future: the standard library's, or torch's.
        await _finish(value.result() if hasattr(kind, "result") else value.wait())
    elif hasattr(kind, "successful"):  # A pool's result.
        await _finish(value.get())
    elif hasattr(kind, "communicate"):
        await _finish(value.returncode is None and value.communicate())
    elif hasattr(kind, "is_alive") and hasattr(kind, "join") and value.ident:
        value.join(10)
        return not value.is_alive()
    else:
        return False
    return True

async def _finish_each(items):
    plain, found = set(), False
    for item in items:
        if type(item) not in plain:
            if await _finish(item):
                found = True
            else:
                plain.add(type(item))
    return found
'''

_START = """
def _start(restore):
    restore()
    try:
        finishes = run_on_loop(_finish(_timed()))
    except RuntimeError as error:
        if "event loop" not in str(error):
            raise
        finishes = True
    if finishes:
        run_on_loop(_measure(restore, finishes))
    else:  # With no loop running, since the statement may run its own.
        next(_measure(restore, finishes).__await__(), None)
"""

_ONCE = '''
def _once(restore, keep=False):
    """A call's seconds, and its result."""
    from time import perf_counter

    RESTORE
    start = perf_counter()
    result = _timed()
    ON_GPU torch.cuda.synchronize()
    return perf_counter() - start, result
'''

_ONCE_FINISHED = '''
async def _result_of(value):
    kind = type(value)
    if hasattr(kind, "__await__"):
        return await _result_of(await value)
    if hasattr(kind, "__anext__"):
        return [await _result_of(item) async for item in value]
    if hasattr(kind, "__next__") and not hasattr(kind, "readline"):
        return [await _result_of(item) for item in _islice(value, 20_000_000)]
    if kind in (list, tuple):
        return kind([await _result_of(item) for item in value])
    if kind is dict:
        return {key: await _result_of(item) for key, item in value.items()}
    if hasattr(kind, "add_done_callback"):
        return await _result_of(value.result() if hasattr(kind, "result") else value.wait())
    if hasattr(kind, "successful"):
        return await _result_of(value.get())
    await _finish(value)
    return value

def _once(restore, keep=False):
    """A call's seconds, with the work that its value stands for, and its result."""
    from time import perf_counter

    async def finished(call):
        start = perf_counter()
        result = await (_result_of if keep else _finish)(call())
        ON_GPU torch.cuda.synchronize()
        return perf_counter() - start, result

    RESTORE
    start = perf_counter()
    try:
        value = _timed()
    except RuntimeError as error:
        if "event loop" not in str(error):
            raise
        return run_on_loop(finished(_timed))
    seconds = perf_counter() - start  # Before the loop's own start-up.
    later, result = run_on_loop(finished(lambda: value))
    return seconds + later, result
'''

_SERVE = """
def _serve(variables, restore):
    globals().update(variables)
    {start}(restore or (lambda: None))
"""

# A word in capitals that begins a line of a template, and what follows it.
_MARKED_LINE = re.compile(r"^( *)([A-Z_]{4,})(?: (.*))?\n", re.MULTILINE)


class Gauge(NamedTuple):
    """The code that reads a metric and prints it."""

    body: str
    """Of a function. See `_filled` for its words in capitals."""
    prelude: str = ""
    """It runs before anything of the case's is imported."""
    readers: str = ""
    """What the body needs defined among the case's variables."""
    sees_first: bool = False
    """No call may come before its own. It makes them with `_once`, and not with CALL."""


def may_defer_work(case: Case) -> bool:
    """Whether the statement could give a coroutine, generator or future on either side."""
    return bool(case.host) or any(map(_may_defer_work, (case.setup, case.stmt, case.restore)))


@lru_cache
def _may_defer_work(code: str) -> bool:
    nodes = list(ast.walk(ast.parse(code)))
    return (
        not _EAGER_LIBRARIES.issuperset(top_level_imports(code))
        or any(isinstance(node, _LAZY_SYNTAX) for node in nodes)
        or any(isinstance(node, ast.Name) and node.id in _LAZY_BUILTINS for node in nodes)
    )


@lru_cache
def runnable_setup(setup: str) -> str:
    """A script cannot `await` outside a function."""
    if not _awaits(setup):
        return setup
    body = ast.parse(setup).body
    imports = []
    while isinstance(body[0], ast.Import | ast.ImportFrom):
        imports.append(ast.unparse(body.pop(0)))
    function = _function("_setup", "\n".join(map(ast.unparse, body)))
    return "\n".join([*imports, "", function, "", "run_on_loop(_setup())"]).strip()


def measuring(case: Case, gauge: Gauge) -> list[str]:
    """Its paragraphs."""
    finishes = may_defer_work(case)
    parts = [_function("_timed", case.stmt, returns=finishes or gauge.sees_first)]
    if case.restore:
        parts.append(_function("_restore", case.restore))
    parts += [gauge.readers, _FINISH if finishes else ""]
    return [*parts, *(_single_calls if gauge.sees_first else _calls_in_a_loop)(case, gauge.body)]


def _calls_in_a_loop(case: Case, body: str) -> list[str]:
    restore = "await restore()" if _awaits(case.restore) else "restore()"
    if not may_defer_work(case):
        body = _filled(body, case, restore, ["_timed()"])
        if case.restore:
            return [_measure("def _measure(restore)", body, case), "_measure(_restore)"]
        return [_measure("def _measure()", body, case), "_measure()"]
    call = ["if finishes:", "    await _finish(_timed())", "else:", "    _timed()"]
    body = _filled(body, case, restore, call)
    measure = _measure("async def _measure(restore, finishes)", body, case)
    if _awaits(case.restore) and not case.host:
        return [measure, "run_on_loop(_measure(_restore, finishes=True))"]
    return [measure, _START, *_started("_start", case)]


def _single_calls(case: Case, body: str) -> list[str]:
    restore = "run_on_loop(restore())" if _awaits(case.restore) else "restore()"
    once = _filled(_ONCE_FINISHED if may_defer_work(case) else _ONCE, case, restore)
    measure = _measure("def _measure(restore)", _filled(body, case, restore), case)
    return [once, measure, *_started("_measure", case)]


def _started(function: str, case: Case) -> list[str]:
    if case.host:
        return [_SERVE.format(start=function), f"({case.host})(_serve)"]
    return [f"{function}({'_restore' if case.restore else 'lambda: None'})"]


def _filled(template: str, case: Case, restore: str, call: Sequence[str] = ()) -> str:
    """RESTORE and CALL stand for lines. Other marks keep the rest of their line, or drop it."""
    on_gpu, restores = case.device == "cuda", bool(case.restore or case.host)

    def fill(marked: re.Match[str]) -> str:
        indent, mark, rest = marked.groups()
        lines = {
            "RESTORE": [restore] if restores else [],
            "CALL": [*call, "torch.cuda.synchronize()"] if on_gpu else call,
            "ON_GPU": [rest] if on_gpu else [],
            "IF_RESTORED": [rest] if restores else [],
        }
        return "".join(f"{indent}{line}\n" for line in lines[mark])

    return _MARKED_LINE.sub(fill, template)


def _measure(header: str, body: str, case: Case) -> str:
    # The case's own variables may hide them.
    code = " ".join([*case.params, case.setup, case.stmt])
    hidden = [
        name
        for name in _builtins_called(body)
        if re.search(rf"\b{name}\b(?!\()|def {name}\b|import \*", code)
    ]
    imports = f"from builtins import {', '.join(hidden)}\n" if hidden else ""
    return f"{header}:\n" + textwrap.indent(imports + body.strip("\n"), "    ")


@lru_cache
def _builtins_called(body: str) -> list[str]:
    return sorted(set(re.findall(r"(?<![\w.])(\w+)\(", body)).intersection(dir(builtins)))


@lru_cache
def _as_script(code: str) -> CodeType:
    compiled: CodeType = compile(code, "<code>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    return compiled


def _awaits(code: str) -> bool:
    return bool(_as_script(code).co_flags & inspect.CO_COROUTINE)


@lru_cache
def _function(name: str, code: str, returns: bool = False) -> str:
    body = ast.parse(code).body
    for statement in body:
        if isinstance(statement, ast.AnnAssign):
            statement.simple = 0  # Or Python refuses to make the name global.
    if returns and body:
        _return_last_value(body)
    steps = dis.get_instructions(_as_script(code))
    stored = {step.argval for step in steps if step.opname in ("STORE_NAME", "STORE_GLOBAL")}
    if stored:
        body.insert(0, ast.Global(sorted(stored)))
    # Indenting the text itself would change a string of several lines.
    keyword = "async def" if _awaits(code) else "def"
    function: Any = ast.parse(f"{keyword} {name}(): pass").body[0]
    function.body = body or function.body
    return ast.unparse(function)


def _return_last_value(body: list[ast.stmt]) -> None:
    """That of the last expression or assignment, as the worker takes it."""
    last = body[-1]
    if isinstance(last, ast.With | ast.AsyncWith):
        _return_last_value(last.body)
    elif isinstance(last, ast.Expr):
        body[-1] = ast.Return(last.value)
    elif isinstance(last, ast.Assign | ast.AnnAssign) and last.value:
        target = last.targets[0] if isinstance(last, ast.Assign) else last.target
        while isinstance(target, ast.Subscript):
            target = target.value
        body.append(ast.Return(target))

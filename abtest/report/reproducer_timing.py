"""The end of a reproducer: the statement as a function, and the loop that times it."""

import ast
import dis
import inspect
import re
from functools import lru_cache
from types import CodeType
from typing import Any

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

_MEASURE = """
{header}:
    from time import perf_counter
{builtins}
    for seconds in (0.1, 1.5):  # The first round warms up.
        calls, spent, end = 0, 0.0, perf_counter() + seconds
        while not calls or perf_counter() < end:
            {call}
            calls, spent = calls + 1, spent + perf_counter() - start
    print(f"{{spent / calls * 1e6:.2f}} us a call")
"""

_SERVE = """
def _serve(variables, restore):
    globals().update(variables)
    _start(restore or (lambda: None))
"""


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


def timing(case: Case) -> list[str]:
    """Its paragraphs."""
    finishes = may_defer_work(case)
    parts = [_function("_timed", case.stmt, returns=finishes)]
    if case.restore:
        parts.append(_function("_restore", case.restore))
    if not finishes:
        start = "_measure(_restore)" if case.restore else "_measure()"
        return [*parts, _measure(case, finishes), start]
    parts += [_FINISH, _measure(case, finishes)]
    if case.host:
        return [*parts, _START, _SERVE, f"({case.host})(_serve)"]
    if _awaits(case.restore):
        return [*parts, "run_on_loop(_measure(_restore, finishes=True))"]
    return [*parts, _START, "_start(_restore)" if case.restore else "_start(lambda: None)"]


def _measure(case: Case, finishes: bool) -> str:
    call = ["start = perf_counter()"]
    if finishes:
        header = "async def _measure(restore, finishes)"
        call += ["if finishes:", "    await _finish(_timed())", "else:", "    _timed()"]
    else:
        header = "def _measure(restore)" if case.restore else "def _measure()"
        call.append("_timed()")
    if case.restore or case.host:
        call.insert(0, "await restore()" if _awaits(case.restore) else "restore()")
    if case.device == "cuda":
        call.append("torch.cuda.synchronize()")
    # The case's own variables may hide it.
    code = " ".join([*case.params, case.setup, case.stmt])
    hidden = re.search(r"\bprint\b(?!\()", code)
    builtins = "    from builtins import print\n" if hidden else ""
    return _MEASURE.format(header=header, builtins=builtins, call="\n            ".join(call))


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
    if returns:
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

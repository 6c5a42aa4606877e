"""A case's code, set up and compiled into a loop."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import itertools
import linecache
import random
import sys
import time
import types
import weakref
from typing import Any, Callable

from .tensors import make_tensor

UNROLL = 20
_UNROLL_FROM_LOOPS = 2000

_RESULT = "_abtest_result"
_LOOP = """
def _abtest_loop(_abtest_turns, _abtest_clock):
    _abtest_start = _abtest_clock()
    for _abtest_turn in _abtest_turns:
        pass
    return _abtest_clock() - _abtest_start
"""

Loop = Callable[[Any, Callable[[], float]], float]


class Program:
    FILES = ("<setup>", "<stmt>", "<restore>")

    def __init__(self, case: dict[str, Any], seed: int) -> None:
        # A real module, so that what setup defines can be pickled for child processes.
        module = types.ModuleType("_abtest_case")
        sys.modules[module.__name__] = module
        self.names = vars(module)
        self.names.update({"device": case["device"], "__abtest_seed__": seed, **case["params"]})
        for index, name in enumerate(sorted(case["tensors"])):
            self.names[name] = make_tensor(case["tensors"][name], seed + index, case["device"])
        made = (self.names[name] for name in case["tensors"])
        self._made = {id(tensor): (weakref.ref(tensor), tensor._version) for tensor in made}
        self._run_setup(case["setup"], seed, case["device"])
        self.stmt, self.source = case["stmt"], case["stands_for"] or case["stmt"]
        self._loop = self._compile(self.stmt, "<stmt>", 1)
        self._unrolled: Loop | None = None
        self._keeping: Loop | None = None
        self._restore: Callable[[], Any] | None = None
        if case["restore"]:
            loop = self._compile(case["restore"], "<restore>", 1)
            self._restore = functools.partial(loop, (None,), time.perf_counter)

    def adopt(self, variables: dict[str, Any], restore: Callable[[], Any] | None) -> None:
        """Take what the case's host has prepared."""
        self.names.update(variables)
        self._restore = restore

    def is_as_made(self, value: Any) -> bool:
        """Whether it is one of the case's tensors, which setup left alone."""
        made, version = self._made.get(id(value), (None, None))
        return bool(made and made() is value and getattr(value, "_version", None) == version)

    def keep_next_result(self) -> None:
        """Also puts the inputs in place for that call, so that they can be looked at."""
        self.restore()
        self._keeping = self._compile(self.stmt, "<stmt>", 1, keep=True)

    def take_result(self) -> Any:
        return self.names.pop(_RESULT, None)

    @property
    def restores(self) -> bool:
        return self._restore is not None

    def restore(self) -> None:
        if self._restore and not self._keeping:
            self._restore()

    def run(self, loops: int) -> float:
        """Seconds that `loops` calls take, back to back."""
        if self._keeping:
            keeping, self._keeping = self._keeping, None
            return keeping(itertools.repeat(None, loops), time.perf_counter)
        if loops < _UNROLL_FROM_LOOPS:
            return self._loop(itertools.repeat(None, loops), time.perf_counter)
        # The loop's own few nanoseconds would water down a change in a very short statement.
        self._unrolled = self._unrolled or self._compile(self.stmt, "<stmt>", UNROLL)
        turns, rest = divmod(loops, UNROLL)
        return self._unrolled(itertools.repeat(None, turns), time.perf_counter) + self.run(rest)

    def inputs(self) -> dict[str, Any]:
        """The variables that the statement names."""
        named = {n.id for n in ast.walk(ast.parse(self.source)) if isinstance(n, ast.Name)}
        return {name: self.names[name] for name in sorted(named) if name in self.names}

    def close(self) -> None:
        self.names.clear()

    def _run_setup(self, setup: str, seed: int, case_device: str) -> None:
        """Run setup with every generator seeded, those that setup itself imports included."""
        random.seed(seed)
        # torch.jit.script and Triton read a function's source.
        linecache.cache["<setup>"] = (len(setup), None, f"{setup}\n".splitlines(True), "<setup>")
        unseeded, flags = {"numpy", "torch"}, 0
        for statement in [*ast.parse(setup, "<setup>").body, ast.Pass(lineno=1, col_offset=0)]:
            for library in unseeded & sys.modules.keys():
                with contextlib.suppress(AttributeError):  # The user's own module of that name.
                    _seed(library, seed, case_device)
                unseeded.remove(library)
            code = compile(ast.Module([statement], []), "<setup>", "exec", flags, True)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            exec(code, self.names)

    def _compile(self, source: str, filename: str, copies: int, keep: bool = False) -> Loop:
        made: dict[str, Loop] = {}
        exec(_loop_code(source, filename, copies, keep), self.names, made)
        return made["_abtest_loop"]


@functools.lru_cache(maxsize=64)
def _loop_code(source: str, filename: str, copies: int, keep: bool) -> types.CodeType:
    body = ast.parse(source, filename).body
    if keep:
        _keep_last_value(body)
    for statement in body:
        if isinstance(statement, ast.AnnAssign):
            statement.simple = 0  # Or Python refuses to make the name global.
    module = ast.parse(_LOOP)
    function: Any = module.body[0]
    function.body[1].body = body * copies or function.body[1].body
    # Assignments go to the case's variables, as they would at the top of a script.
    assigned = compile(ast.Module(body, []), filename, "exec", dont_inherit=True).co_names
    if assigned:
        function.body.insert(0, ast.Global(list(assigned)))
    return compile(ast.fix_missing_locations(module), filename, "exec", dont_inherit=True)


def _keep_last_value(body: list[ast.stmt]) -> None:
    """Of the last expression or assignment, even inside `with torch.no_grad():`."""
    last, kept = body[-1], ast.Name(_RESULT, ast.Store())
    if isinstance(last, ast.With):
        _keep_last_value(last.body)
    elif isinstance(last, ast.Expr):
        body[-1] = ast.copy_location(ast.Assign([kept], last.value), last)
    elif isinstance(last, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
        target = last.targets[0] if isinstance(last, ast.Assign) else last.target
        # After `x[i] = v`, what counts is x.
        while isinstance(target, ast.Subscript):
            target = target.value
        value = ast.parse(ast.unparse(target), mode="eval").body
        body.append(ast.copy_location(ast.Assign([kept], value), last))
    ast.fix_missing_locations(body[-1])


def _seed(library: str, seed: int, device: str) -> None:
    module = sys.modules[library]
    if library == "numpy":
        module.random.seed(seed % 2**32)
        return
    module.default_generator.manual_seed(seed)
    if device == "cuda":
        module.cuda.manual_seed(seed)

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
from typing import Any, Callable

from .tensors import make_tensor

UNROLL = 20
_UNROLL_FROM_LOOPS = 2000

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
        self._names = vars(module)
        self._names.update({"device": case["device"], **case["params"]})
        for index, name in enumerate(sorted(case["tensors"])):
            self._names[name] = make_tensor(case["tensors"][name], seed + index, case["device"])
        self._run_setup(case["setup"], seed, case["device"])
        self._stmt = case["stmt"]
        self._loop = self._compile(self._stmt, "<stmt>", 1)
        self._unrolled: Loop | None = None
        self._restore = self._compile(case["restore"], "<restore>", 1) if case["restore"] else None

    @property
    def restores(self) -> bool:
        return self._restore is not None

    def restore(self) -> None:
        if self._restore:
            self._restore((None,), time.perf_counter)

    def run(self, loops: int) -> float:
        """Seconds that `loops` calls take, back to back."""
        if loops < _UNROLL_FROM_LOOPS:
            return self._loop(itertools.repeat(None, loops), time.perf_counter)
        # The loop's own few nanoseconds would water down a change in a very short statement.
        self._unrolled = self._unrolled or self._compile(self._stmt, "<stmt>", UNROLL)
        turns, rest = divmod(loops, UNROLL)
        return self._unrolled(itertools.repeat(None, turns), time.perf_counter) + self.run(rest)

    def inputs(self) -> dict[str, Any]:
        """The variables that the statement names."""
        named = {node.id for node in ast.walk(ast.parse(self._stmt)) if isinstance(node, ast.Name)}
        return {name: self._names[name] for name in sorted(named) if name in self._names}

    def close(self) -> None:
        self._names.clear()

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
            exec(code, self._names)

    def _compile(self, source: str, filename: str, copies: int) -> Loop:
        made: dict[str, Loop] = {}
        exec(_loop_code(source, filename, copies), self._names, made)
        return made["_abtest_loop"]


@functools.lru_cache(maxsize=64)
def _loop_code(source: str, filename: str, copies: int) -> types.CodeType:
    body = ast.parse(source, filename).body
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


def _seed(library: str, seed: int, device: str) -> None:
    module = sys.modules[library]
    if library == "numpy":
        module.random.seed(seed % 2**32)
        return
    module.default_generator.manual_seed(seed)
    if device == "cuda":
        module.cuda.manual_seed(seed)

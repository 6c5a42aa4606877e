"""asv's benchmarks that are not timed calls. Each function is a host, as `asv.host` is."""

from __future__ import annotations

import ast
import copy
import gc
import math
import os
import re
import resource
import statistics
import sys
import textwrap
import types
from typing import Any, Callable

from .asv import prepared
from .event_loop import call_and_await
from .interpreter import Interpreter

Serve = Callable[..., None]

_NO_ONES_OWN = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)


def track(root: str, module: str, path: str, chosen: list[Any], serve: Serve) -> None:
    _serve_number((root, module, path, chosen), _tracked, serve)


def mem(root: str, module: str, path: str, chosen: list[Any], serve: Serve) -> None:
    _serve_number((root, module, path, chosen), _size_of_a_copy, serve)


def peakmem(root: str, module: str, path: str, chosen: list[Any], serve: Serve) -> None:
    _serve_number((root, module, path, chosen), lambda returned: _peak_resident_bytes(), serve)


def _serve_number(
    place: tuple[str, str, str, list[Any]], read: Callable[[Any], Any], serve: Serve
) -> None:
    def call() -> Any:
        # Its process ends once the number is read, so the teardown cannot wait.
        try:
            return read(call_and_await(benchmark.function, *benchmark.args))
        finally:
            benchmark.tear_down()

    with prepared(*place, cache_apart=True) as benchmark:
        benchmark.set_up()
        serve({"call": call, "args": (), "kwargs": {}}, None)


def _tracked(value: Any) -> Any:
    if isinstance(value, dict) and {"samples", "number"} <= value.keys():
        value = statistics.median(value["samples"])
    if isinstance(value, float) and math.isnan(value):
        raise NotImplementedError("it returns NaN, which asv takes for a skip")
    return value


def _peak_resident_bytes() -> int:
    """On Linux, `ru_maxrss` would include the process that started this one."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/status") as status:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read())[0])


def _size_of_a_copy(original: Any) -> int:
    """What a `copy.copy` adds. asv leaves out in this way what the object shares with others."""
    duplicate, seen = copy.copy(original), dict[int, Any]()
    _unseen_parts(original, seen)
    return sum(-(-sys.getsizeof(part) // 8) * 8 for part in _unseen_parts(duplicate, seen))


def _unseen_parts(whole: Any, seen: dict[int, Any]) -> list[Any]:
    waiting, found = [whole], []
    array_type: Any = getattr(sys.modules.get("numpy"), "ndarray", ())
    while waiting:
        if id(part := waiting.pop()) in seen or isinstance(part, _NO_ONES_OWN):
            continue
        seen[id(part)] = part
        found.append(part)
        waiting += gc.get_referents(part)
        # The collector has no need to know of string keys, or of the array behind a view.
        if isinstance(part, dict):
            waiting += dict.keys(part)
        elif isinstance(part, array_type) and part.base is not None:
            waiting.append(part.base)
    return found


def timeraw(root: str, module: str, path: str, chosen: list[Any], serve: Serve) -> None:
    before = dict(os.environ)
    with prepared(root, module, path, chosen) as benchmark:
        benchmark.set_up()
        returned = call_and_await(benchmark.function, *benchmark.args)
        stmt, setup = map(
            _as_asv_reads, returned if isinstance(returned, tuple) else (returned, "")
        )
        number = int(benchmark.first("number", 1)) or 1
        variables = dict(os.environ.items() - before.items())
        variables.update({str(k): str(v) for k, v in benchmark.first("env", {}).items()})
        # The folder comes first on the path in asv, and `setup` may have written a module there.
        code = (
            "import sys, timeit\nsys.path.insert(0, '')\n"
            f"timeit.timeit({stmt!r}, {setup!r}, clock, {number})"
        )
        serve({"abtest_process": Interpreter(code, os.getcwd(), variables, number)}, None)
        benchmark.tear_down()


def _as_asv_reads(code: Any) -> str:
    """It pastes the code between triple quotes, so backslashes are read once more."""
    if not isinstance(code, str):
        raise TypeError(f"a timeraw benchmark returns code as a string, not {type(code).__name__}")
    quoted = textwrap.dedent(code).replace('"""', r"\"\"\"")
    return str(ast.literal_eval(f'"""{quoted}\n"""'))

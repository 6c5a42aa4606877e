"""Find and run benchmarks written for airspeed velocity."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import itertools
import os
import pickle
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, Callable

from .event_loop import call_and_await
from .found import label, libraries
from .once import made_once, scratch_folder
from .seeds import reseed

_KIND = re.compile(
    r"(time|timeraw|mem|peakmem|track)_.|(Time|Timeraw|Mem|PeakMem|Track)[A-Z_].", re.ASCII
)
_RATE = re.compile(r"(?i:(/|\bper )\s*(s|sec|second|min|minute|h|hour)|\b[fq]ps|bps|hz)$|FLOPS$")


def _import(root: str, module: str) -> Any:
    """Without putting the suite's checkout on the path, where it would hide what is installed."""
    package = os.path.basename(root).replace(".", "_")
    if list(getattr(sys.modules.get(package), "__path__", ())) != [root]:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
        start = os.path.join(root, "__init__.py")
        loader = importlib.machinery.SourceFileLoader(package, start)
        spec = importlib.machinery.ModuleSpec(package, loader, origin=start, is_package=True)
        spec.submodule_search_locations, spec.has_location = [root], True
        sys.modules[package] = made = importlib.util.module_from_spec(spec)
        try:
            if os.path.exists(start):
                loader.exec_module(made)
        except BaseException:
            del sys.modules[package]
            raise
    return importlib.import_module(f"{package}.{module}".rstrip("."))


def _modules(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name.isidentifier())
        for file in sorted(files):
            if file.endswith(".py") and file != "__main__.py":
                parts = os.path.relpath(os.path.join(folder, file[:-3]), root).split(os.sep)
                yield ".".join(part for part in parts if part != "__init__")


class _Benchmark:
    def __init__(self, module: Any, path: str) -> None:
        owner, _, name = path.rpartition(".")
        holder = getattr(module, owner)() if owner else module
        self.function = getattr(holder, name)
        self.args: tuple[Any, ...] = ()
        self._sources = [self.function, holder, module] if owner else [self.function, module]

    def all(self, name: str, any_case: bool = False) -> list[Any]:
        """From the function's own to the module's."""
        found = []
        for source in self._sources:
            spellings = dir(source) if any_case and not hasattr(source, name) else ()
            spelled = next((known for known in spellings if known.lower() == name), name)
            found.append(getattr(source, spelled, None))
        return [value for value in found if value is not None]

    def first(self, name: str, default: Any = None) -> Any:
        return next(iter(self.all(name)), default)

    def set_up(self) -> None:
        for setup in reversed(self.all("setup", any_case=True)):
            call_and_await(setup, *self.args)

    def tear_down(self) -> None:
        for teardown in self.all("teardown", any_case=True):
            call_and_await(teardown, *self.args)

    def make_cache(self) -> Any:
        """As in asv, setups that need no arguments run first, unless they are methods."""
        for setup in reversed(self.all("setup", any_case=True)):
            if not inspect.ismethod(setup) and _accepts(setup, 0):
                call_and_await(setup)
        return call_and_await(self.first("setup_cache"))

    def about_params(self, name: str) -> list[Any]:
        """`PARAMS` counts only if the function needs them: it may be any constant of a module."""
        cached = len(self.all("setup_cache")[:1])
        needs_params = not (_accepts(self.function, 0) or _accepts(self.function, cached))
        found = self.all(name) or self.all(name, any_case=needs_params)
        return list(found[0]) if found else []

    @property
    def axes(self) -> list[list[Any]]:
        params = self.about_params("params")
        nested = not params or isinstance(params[0], (tuple, list))
        return [list(axis) for axis in params] if nested else [params]


def _accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    return True


def _members(module: Any) -> Iterator[tuple[str, Any]]:
    for name, value in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isclass(value) and not inspect.isabstract(value):
            for member_name, member in inspect.getmembers(value, inspect.isroutine):
                yield f"{name}.{member_name}", member
        elif inspect.isfunction(value):
            yield name, value


def discover(root: str, only: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for name in (name for name in _modules(root) if f"{name}.".startswith(only)):
        try:
            module = _import(root, name)
        except Exception:
            # Its one case meets the same error, and reports it.
            found.append({"name": name, "cases": [({}, [root, name, "", []])], "broken": True})
            continue
        needs = libraries(module, root)
        for path, function in _members(module):
            given_name = getattr(function, "benchmark_name", None)
            if match := _KIND.match((given_name or path).rpartition(".")[2]):
                kind = (match[1] or match[2]).lower()
                entry = {"name": given_name or f"{name}.{path}".lstrip("."), "libraries": needs}
                entry.update(kind=kind, cases=_cases(module, [root, name, path]))
                found.append({**entry, **_meaning(module, path)} if kind == "track" else entry)
    return found


def _meaning(module: Any, path: str) -> dict[str, str]:
    """asv takes lower to be better, always. For a rate, that would call a slowdown a gain."""
    try:
        benchmark = _Benchmark(module, path)
    except Exception:
        return {}  # Its case meets the same error.
    unit = str(benchmark.first("unit", ""))
    is_higher = benchmark.first("higher_is_better", bool(_RATE.search(unit)))
    return {"unit": unit, "better": "higher" if is_higher else "lower"}


def _cases(module: Any, place: list[str]) -> list[Any]:
    try:
        benchmark = _Benchmark(module, place[2])
        axes, names = benchmark.axes, benchmark.about_params("param_names")
    except Exception:
        return [({}, [*place, []])]
    names += [f"param{number}" for number in range(len(names) + 1, len(axes) + 1)]
    choices = [
        [(index, len(axis), label(value)) for index, value in enumerate(axis)] for axis in axes
    ]
    return [
        ({str(name): shown for name, (_, _, shown) in zip(names, chosen)}, [*place, chosen])
        for chosen in itertools.product(*choices)
    ]


def _value(axis: list[Any], index: int, length: int, shown: Any) -> Any:
    """A list of parameters may be computed, and so differ between the sides."""
    labels, wanted = [repr(label(value)) for value in axis], repr(shown)
    if index < len(axis) and labels[index] == wanted:
        return axis[index]
    if wanted in labels:
        return axis[labels.index(wanted)]
    if len(axis) != length:
        raise NotImplementedError(f"there is no parameter {shown} here")
    return axis[index]


def host(root: str, module: str, path: str, chosen: list[Any], serve: Callable[..., None]) -> None:
    def start_afresh() -> None:
        benchmark.tear_down()
        benchmark.set_up()

    with prepared(root, module, path, chosen) as benchmark:
        benchmark.set_up()
        # With `number = 1` a benchmark says that it cannot run twice on one setup.
        restore = start_afresh if benchmark.first("number") == 1 else None
        serve({"call": benchmark.function, "args": benchmark.args, "kwargs": {}}, restore)
        benchmark.tear_down()


@contextlib.contextmanager
def prepared(
    root: str, module: str, path: str, chosen: list[Any], cache_apart: bool = False
) -> Iterator[_Benchmark]:
    """With its arguments, and in its folder. With `cache_apart`, a fork runs `setup_cache`."""
    reseed()
    imported = _import(root, module)
    reseed()
    benchmark = _Benchmark(imported, path)
    args = tuple(_value(axis, *choice) for axis, choice in zip(benchmark.axes, chosen))
    skipped = benchmark.first("skip_params", ())
    # The function's own mark. In the module, that name is the decorator.
    if getattr(benchmark.function, "skip_benchmark", False) or args in skipped:
        raise NotImplementedError("the suite marks it as skipped")
    # Benchmarks write files with fixed names, and here several run at once.
    began_in, working_folder = os.getcwd(), tempfile.mkdtemp(dir=scratch_folder())
    os.chdir(working_folder)
    if setup_cache := benchmark.first("setup_cache"):
        key = f"{root} {setup_cache.__module__} {setup_cache.__qualname__}"
        filler = _fill_cache_apart if cache_apart else _fill_cache
        fill = functools.partial(filler, benchmark.make_cache)
        cache_file = made_once(key, fill, for_both_sides=False)
        os.chdir(os.path.dirname(cache_file))
        with open(cache_file, "rb") as file:
            cached = pickle.load(file)
        args = args if cached is None else (cached, *args)
    benchmark.args = args
    reseed()  # This worker may or may not have filled the cache.
    yield benchmark
    os.chdir(began_in)
    shutil.rmtree(working_folder, ignore_errors=True)


def _fill_cache(make_cache: Callable[[], Any], path: str) -> None:
    os.chdir(os.path.dirname(path))  # Files that it writes are there for the benchmarks.
    with open(path, "wb") as file:
        pickle.dump(make_cache(), file)


def _fill_cache_apart(make_cache: Callable[[], Any], path: str) -> None:
    """As in asv, the memory that it takes is then no part of a benchmark's peak."""
    if not (pid := os.fork()):
        try:
            _fill_cache(make_cache, path)
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(pid, 0)[1]:
        _fill_cache(make_cache, path)  # To raise its error here, or to use this process's GPU.

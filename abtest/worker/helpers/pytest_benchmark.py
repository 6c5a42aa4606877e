"""Find and run pytest-benchmark tests, with a `benchmark` fixture of our own."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Iterator
from typing import Any, Callable

import pytest

from .event_loop import call_and_await, run_on_loop, running_loop
from .found import label, libraries
from .seeds import reseed

_FLAGS = [
    *("-q", "--capture=no", "--assert=plain", "--continue-on-collection-errors"),
    # The project's own settings could put its checkout in front of what is installed.
    *("-o", "addopts=", "-o", "pythonpath=", "-W", "ignore::pytest.PytestConfigWarning"),
    *(f"-pno:{name}" for name in ("benchmark", "codspeed", "cacheprovider", "timeout", "cov")),
]


class _Hooks:
    """So that a conftest.py may still implement pytest-benchmark's hooks."""

    def pytest_benchmark_compare_machine_info(  # type: ignore[no-untyped-def]
        self, config, benchmarksession, machine_info, compared_benchmark
    ): ...
    def pytest_benchmark_generate_commit_info(self, config: Any) -> None: ...
    def pytest_benchmark_generate_json(  # type: ignore[no-untyped-def]
        self, config, benchmarks, include_data, machine_info, commit_info
    ): ...
    def pytest_benchmark_generate_machine_info(self, config: Any) -> None: ...
    def pytest_benchmark_group_stats(self, config: Any, benchmarks: Any, group_by: Any) -> None: ...
    def pytest_benchmark_scale_unit(  # type: ignore[no-untyped-def]
        self, config, unit, benchmarks, best, worst, sort
    ): ...
    def pytest_benchmark_update_commit_info(self, config: Any, commit_info: Any) -> None: ...
    def pytest_benchmark_update_json(
        self, config: Any, benchmarks: Any, output_json: Any
    ) -> None: ...
    def pytest_benchmark_update_machine_info(self, config: Any, machine_info: Any) -> None: ...


class _Fixture:
    enabled, disabled, skipped = True, False, False
    group = name = stats = None

    def __init__(self, serve: Callable[..., None]) -> None:
        self.extra_info: dict[str, Any] = {}
        self.used = False
        self._serve = serve

    def __call__(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.pedantic(function, args, kwargs)

    def pedantic(
        self,
        target: Any,
        args: Any = (),
        kwargs: Any = None,
        setup: Any = None,
        teardown: Any = None,
        **counts: int,
    ) -> Any:
        """abtest chooses its own rounds and iterations."""
        if self.used:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self.used = True
        args, kwargs = list(args), dict(kwargs or {})
        in_round = False

        def next_round() -> None:
            nonlocal in_round
            if teardown and in_round:
                call_and_await(functools.partial(teardown, *args, **kwargs))
            if setup and (made := call_and_await(setup)):
                args[:] = made[0]
                kwargs.clear()
                kwargs.update(made[1])
            in_round = True

        next_round()
        variables = {"call": target, "args": args, "kwargs": kwargs}
        self._serve(variables, next_round if setup or teardown else None)
        next_round()
        result = _result_for_the_test(functools.partial(target, *args, **kwargs))
        if teardown:
            call_and_await(functools.partial(teardown, *args, **kwargs))
        return result

    def weave(self, *args: Any, **kwargs: Any) -> None:
        pytest.skip("benchmark.weave is not supported")

    patch = weave


def _result_for_the_test(target: Callable[[], Any]) -> Any:
    """The test may go on to check it. An asynchronous test awaits it first."""
    loop = running_loop()
    if loop is None:
        return call_and_await(target)
    result = target()
    if not inspect.iscoroutine(result):
        return result
    done = loop.create_future()
    done.set_result(run_on_loop(result))
    return done


class _Plugin:
    def __init__(self, test: str | None, serve: Callable[..., None]) -> None:
        self.items: list[Any] = []
        self.errors: list[tuple[str, BaseException]] = []
        self.fixture, self._test = _Fixture(serve), test

    def pytest_addhooks(self, pluginmanager: Any) -> None:
        for name, spec in vars(_Hooks).items():
            if name.startswith("pytest_"):
                pytest.hookspec(spec)
        pluginmanager.add_hookspecs(_Hooks)

    def pytest_configure(self, config: Any) -> None:
        for marker in ("benchmark", "timeout"):
            config.addinivalue_line("markers", marker)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        timed = {"benchmark", "benchmark_weave"}
        self.items = [item for item in items if timed & set(getattr(item, "fixturenames", ()))]
        items[:] = [item for item in self.items if _name(item) == self._test][:1]

    def pytest_collection_finish(self) -> None:
        reseed()

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        """Run an asynchronous test that no plugin took, as when `addopts` had set its mode."""
        if not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        names = pyfuncitem._fixtureinfo.argnames
        run_on_loop(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if isinstance(node, pytest.Collector):
            error = call.excinfo.value
            self.errors.append((str(node.path), error.__cause__ or error))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
        outcome: Any = yield
        if call.excinfo:
            error, passed_over = call.excinfo.value, outcome.get_result().skipped
            reason = NotImplementedError(f"pytest skips it: {error}")
            self.errors.append((str(item.path), reason if passed_over else error))

    @pytest.fixture
    def benchmark(self) -> _Fixture:
        return self.fixture

    @pytest.fixture
    def benchmark_weave(self) -> Any:
        return self.fixture.weave


def _name(item: Any) -> str:
    return str(item.nodeid.partition("::")[2])


def _run(path: str, mode: str, test: str | None, serve: Callable[..., None]) -> _Plugin:
    plugin = _Plugin(test, serve)
    reseed()
    code = pytest.main([path, f"--import-mode={mode}", *_FLAGS], plugins=[plugin])
    if code in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR) and not plugin.errors:
        problem = f"pytest cannot start: `pytest {path}` in that environment will say why"
        plugin.errors.append((path, RuntimeError(problem)))
    return plugin


def discover(root: str, only: str) -> list[dict[str, Any]]:
    path = os.path.join(root, only)
    # "append" lets tests import their neighbours; "importlib" suits tests inside their package.
    mode, plugin = "append", _run(path, "append", None, print)
    if plugin.errors:
        other = _run(path, "importlib", None, print)
        if len(other.items) > len(plugin.items):
            mode, plugin = "importlib", other
    found: dict[str, dict[str, Any]] = {}
    for item in plugin.items:
        file, spec = str(item.path), getattr(item, "callspec", None)
        name = f"{os.path.relpath(file, root)}::{_name(item).partition('[')[0]}"
        if name not in found:
            found[name] = {"name": name, "libraries": libraries(item.module, root), "cases": []}
        params = {key: label(value) for key, value in spec.params.items()} if spec else {}
        found[name]["cases"].append((params, [file, mode, _name(item)]))
    for file, _ in plugin.errors:
        # Its one case meets the same error, and reports it.
        name = os.path.relpath(file, root)
        found[name] = {"name": name, "cases": [({}, [file, mode, ""])], "broken": True}
    return list(found.values())


def host(file: str, mode: str, test: str, serve: Callable[..., None]) -> None:
    plugin = _run(file, mode, test, serve)
    if plugin.errors:
        raise plugin.errors[0][1]
    if not any(_name(item) == test for item in plugin.items):
        raise NotImplementedError(f"pytest finds no {test} here")
    if not plugin.fixture.used:
        raise NotImplementedError("the test never calls `benchmark`")

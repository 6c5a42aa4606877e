"""Find and run pytest-benchmark and pytest-codspeed tests, with fixtures of our own."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

import pytest

from .event_loop import call_and_await, run_on_loop, running_loop
from .found import label, libraries
from .inner_tests import attach_to_installed_package
from .seeds import reseed

_FLAGS = [
    *("-q", "--capture=no", "--assert=plain", "--continue-on-collection-errors"),
    # The project's own settings could put its checkout in front of what is installed.
    *("-o", "addopts=", "-o", "pythonpath=", "-W", "ignore::pytest.PytestConfigWarning"),
    "-pno:python_path",  # Before 8.1 it fails on that option, if there is no file of settings.
    # Its watchdog is a thread, which would rule out slices and direct turns for every test.
    *("-o", "faulthandler_timeout=0"),
    *("-o", "required_plugins="),  # Some of those are switched off below.
    *(f"-pno:{name}" for name in ("benchmark", "codspeed", "cacheprovider", "timeout", "cov")),
]
_FIXTURES = {"benchmark", "benchmark_weave", "codspeed_benchmark"}
_MARKERS = ("benchmark", "codspeed_benchmark")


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
    has_error, stats = False, None

    def __init__(self, item: Any, serve: Callable[..., None]) -> None:
        spec, marker = getattr(item, "callspec", None), item.get_closest_marker("benchmark")
        self.name, self.fullname = item.name, item.nodeid
        self.param: str | None = spec.id if spec else None
        self.params: dict[str, Any] | None = spec.params if spec else None
        self.group = marker.kwargs.get("group") if marker else None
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
    def __init__(self, after_collecting: Callable[[_Plugin], None]) -> None:
        self.items: list[Any] = []
        """The tests that use the fixture, or are marked as benchmarks."""
        self.errors: list[tuple[str, BaseException]] = []
        self.start_error: BaseException | None = None
        self._fixture: _Fixture
        self._after_collecting = after_collecting

    def find(self, file: str, test: str) -> Any:
        return next((i for i in self.items if _name(i) == test and str(i.path) == file), None)

    def run_test(self, item: Any, serve: Callable[..., None]) -> None:
        """With all its fixtures, of any scope, set up before and torn down after."""
        self._fixture, self.errors = _Fixture(item, serve), []
        if not _has_fixture(item):
            item.runtest = _timed_whole(item, self._fixture)
        reseed()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        if not self._fixture.used:
            unused = NotImplementedError("the test never calls `benchmark`")
            self.errors.append((str(item.path), unused))

    def raise_first_error(self) -> None:
        if self.errors:
            raise self.errors[0][1]

    def pytest_addhooks(self, pluginmanager: Any) -> None:
        for name, spec in vars(_Hooks).items():
            if name.startswith("pytest_"):
                pytest.hookspec(spec)
        pluginmanager.add_hookspecs(_Hooks)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Iterator[None]:
        outcome: Any = yield
        if outcome.excinfo:
            self.start_error = outcome.excinfo[1].__cause__

    def pytest_configure(self, config: Any) -> None:
        for marker in (*_MARKERS, "timeout"):
            config.addinivalue_line("markers", marker)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        self.items = [item for item in items if _has_fixture(item) or _is_marked(item)]
        items[:] = self.items

    def pytest_collectstart(self, collector: Any) -> None:
        if isinstance(collector, pytest.Module):
            reseed()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        self._after_collecting(self)
        return True

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        """Run an asynchronous test that no plugin took, as when `addopts` had set its mode."""
        if not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        run_on_loop(pyfuncitem.obj(**_arguments(pyfuncitem)))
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
        return self._fixture

    @pytest.fixture
    def codspeed_benchmark(self) -> _Fixture:
        return self._fixture

    @pytest.fixture
    def benchmark_weave(self) -> Any:
        return self._fixture.weave


def _has_fixture(item: Any) -> bool:
    return not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))


def _is_marked(item: Any) -> bool:
    return isinstance(item, pytest.Function) and any(map(item.get_closest_marker, _MARKERS))


def _timed_whole(item: Any, fixture: _Fixture) -> Callable[[], None]:
    """The test's function alone, since pytest's own calling would outweigh a short one."""

    def runtest() -> None:
        fixture(item.obj, **_arguments(item))

    return runtest


def _arguments(item: Any) -> dict[str, Any]:
    return {name: item.funcargs[name] for name in item._fixtureinfo.argnames}


def _name(item: Any) -> str:
    return str(item.nodeid.partition("::")[2])


def _run(
    paths: list[str], mode: str, after_collecting: Callable[[_Plugin], None] = lambda plugin: None
) -> _Plugin:
    plugin = _Plugin(after_collecting)
    reseed()
    flags = [f"--import-mode={mode}", *_FLAGS]
    if [path for path in paths if attach_to_installed_package(Path(path))]:
        flags += ["-o", "consider_namespace_packages=true"]  # So that pytest finds them there.
    code = pytest.main([*paths, *flags], plugins=[plugin])
    if code in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR) and not plugin.errors:
        path = " ".join(paths)
        problem = f"pytest cannot start: `pytest {path}` in that environment will say why"
        plugin.errors.append((path, plugin.start_error or RuntimeError(problem)))
    return plugin


def discover(root: str, only: str) -> list[dict[str, Any]]:
    path = os.path.join(root, only)
    # "append" lets tests import their neighbours; "importlib" suits tests inside their package.
    mode, plugin = "append", _run([path], "append")
    if plugin.errors:
        other = _run([path], "importlib")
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


_shared: _Plugin | None = None
"""Of the session that this worker was forked in, if there is one."""


def share_session(files: list[str], mode: str, go_on: Callable[[], None]) -> None:
    """Collect once, and call `go_on` inside the session, so that each fork has the tests ready."""

    def share(plugin: _Plugin) -> None:
        global _shared
        if plugin.items and not _conftest_acts_on_sessions(plugin.items[0].config):
            _shared = plugin
            go_on()

    _run(files, mode, share)


def _conftest_acts_on_sessions(config: Any) -> bool:
    """A shared session never ends, and workers on several lanes would use what it set up."""
    hooks = ("pytest_sessionstart", "pytest_sessionfinish", "pytest_unconfigure")
    plugins = (found for name in hooks for found in getattr(config.hook, name).get_hookimpls())
    return any(found.plugin_name.endswith("conftest.py") for found in plugins)


def host(file: str, mode: str, test: str, serve: Callable[..., None]) -> None:
    if _shared and (item := _shared.find(file, test)):
        _shared.run_test(item, serve)
        _shared.raise_first_error()
        return

    def run_the_test(plugin: _Plugin) -> None:
        if not plugin.errors and (item := plugin.find(file, test)):
            plugin.run_test(item, serve)

    plugin = _run([file], mode, run_the_test)
    plugin.raise_first_error()
    if not plugin.find(file, test):
        raise NotImplementedError(f"pytest finds no {test} here")

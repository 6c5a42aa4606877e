"""Benchmarks that people already have: asv suites, pytest benchmarks, operator_benchmark.

Only the measured environment can list them, since that runs their code. See worker/helpers.
"""

import ast
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from abtest.errors import AbtestError
from abtest.model.case import HELPERS, Case, Check, PytestFiles
from abtest.model.metrics import PEAK_MEMORY, Metric
from abtest.options.values import as_code
from abtest.system import limits
from abtest.system.files import read_text
from abtest.workloads.processes import RUN_PROCESS
from abtest.workloads.tables.files import suite_files

ASV_CONFIGS = ("asv.conf.json", "asv.conf.jsonc")
_ASV = re.compile(
    rb"^\s*(async\s+)?def (time|timeraw|mem|peakmem|track)_"
    rb"|^class (Time|Timeraw|Mem|PeakMem|Track)[A-Z_]",
    re.MULTILINE,
)
_PYTEST = re.compile(
    rb"def \w+\([^)]*\b(codspeed_)?benchmark(_weave)?\b|\bmark\.(codspeed_)?benchmark\b"
)
_TEST = re.compile(rb"def (test|describe_)")  # pytest-describe has the second.
_OPERATOR_SUITES_OWN = ("operator_benchmark.py", "benchmark_core.py")
_FILES_TO_LOOK_AT = 2000
_PYTEST_CONFIGS = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")

Found = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class ForeignSuite:
    kind: str
    """The helper that runs it."""
    root: Path
    only: str = ""
    """The one module or file in it that was asked for."""
    tag: str = "short"
    """Which of operator_benchmark's configurations to list."""

    @property
    def request(self) -> dict[str, str]:
        """For the helper's `discover`."""
        place = {"kind": self.kind, "root": str(self.root), "only": self.only}
        return {**place, "tag": self.tag} if self.kind == "operator_benchmark" else place

    @property
    def importable(self) -> Path | None:
        return self.root.parent if self.kind == "asv" else None


def foreign_suite(path: Path) -> ForeignSuite | None:
    """None if `path` is for abtest's own suite reader."""
    path = path.resolve()
    configs = [path] if path.name in ASV_CONFIGS else [path / name for name in ASV_CONFIGS]
    for config in configs:
        if config.is_file():
            return _configured_asv_suite(config)
    is_python_file = path.is_file() and path.suffix == ".py"
    is_other_folder = path.is_dir() and not suite_files(path)
    if not (is_python_file or is_other_folder):
        return None
    if operators := _operator_suite(path):
        return operators
    sources = list(_sources(path))
    uses_fixture = [source for source in sources if _PYTEST.search(source)]
    has_tests = any(map(has_benchmark_tests, uses_fixture))
    has_asv_benchmarks = any(map(_ASV.search, sources))
    if has_tests or (uses_fixture and not has_asv_benchmarks):
        if path.is_dir():
            return ForeignSuite("pytest_benchmark", path)
        return ForeignSuite("pytest_benchmark", path.parent, path.name)
    if not has_asv_benchmarks:
        raise AbtestError(
            f"{path} holds no suite (.toml) file, asv benchmark or pytest-benchmark test."
        )
    return _asv_suite_around(path)


def has_benchmark_tests(source: bytes) -> bool:
    return bool(_PYTEST.search(source)) and bool(_TEST.search(source))


def asv_settings(config: Path) -> Mapping[str, Any]:
    import json5  # As asv does, for the comments.

    try:
        settings = json5.loads(read_text(config, limits.ASV_CONFIG_BYTES))
    except (ValueError, RecursionError) as error:
        raise AbtestError(f"{config} is not valid JSON: {error}.") from error
    return settings if isinstance(settings, dict) else {}


def asv_benchmark_folder(config: Path) -> Path:
    return config.parent / str(asv_settings(config).get("benchmark_dir") or "benchmarks")


def _operator_suite(path: Path) -> ForeignSuite | None:
    """If `path` is a file or a folder of PyTorch's operator_benchmark."""
    for root in (path, *path.parents[:3]):
        if all((root / name).is_file() for name in _OPERATOR_SUITES_OWN):
            return ForeignSuite("operator_benchmark", root, os.path.relpath(path, root).strip("."))
    if path.is_file() and re.search(r"^import operator_benchmark", read_text(path), re.M):
        raise AbtestError(f"{path} must lie below the folder that holds operator_benchmark.py.")
    return None


def _configured_asv_suite(config: Path) -> ForeignSuite:
    root = asv_benchmark_folder(config)
    if not root.is_dir():
        raise AbtestError(f"{config} has its benchmarks in {root}, which is not a folder.")
    return ForeignSuite("asv", root.resolve())


def _asv_suite_around(path: Path) -> ForeignSuite:
    """Its root is the outermost package, so that relative imports work."""
    root = path if path.is_dir() else path.parent
    while (root / "__init__.py").is_file() and (root.parent / "__init__.py").is_file():
        root = root.parent
    inner = path.relative_to(root)
    parts = inner.with_suffix("").parts if path.is_file() else inner.parts
    return ForeignSuite("asv", root, "".join(f"{part}." for part in parts if part != "__init__"))


def _sources(path: Path) -> Iterator[bytes]:
    files = path.rglob("*.py") if path.is_dir() else [path]
    for file in itertools.islice(files, _FILES_TO_LOOK_AT):
        if file.is_file():
            yield file.read_bytes()


def foreign_cases(suite: ForeignSuite, sides: Sequence[Found], device: str) -> list[Case]:
    """What either side found. The first side's parameters stand for both."""
    by_name = {entry["name"]: entry for found in reversed(sides) for entry in found}
    cases = []
    for name, entry in by_name.items():
        if entry.get("broken") and any(
            other.startswith((f"{name}.", f"{name}::")) for other in by_name
        ):
            continue  # The other side could import it, so its benchmarks will show the error.
        if "skip" in entry:
            cases.append(Case(name, "", "pass", device=device, skip=entry["skip"]))
        as_timed_calls = [
            Case(
                workload=name,
                setup=_setup_for(suite.kind),
                stmt="call(*args, **kwargs)",
                host=f"lambda serve: host(*{as_code(arguments)}, serve)",
                params=params,
                device=device,
                mutates=True,  # Whether they may is for their authors to say.
                requires=tuple(entry.get("libraries", ())),
                check=Check(),
            )
            for params, arguments in entry.get("cases", ())
        ]
        cases += (_of_its_kind(case, entry) for case in as_timed_calls)
    return cases


def _setup_for(kind: str) -> str:
    return f"from {HELPERS}.{kind} import host"


def pytest_files(cases: Sequence[Case]) -> PytestFiles | None:
    """None unless one pytest session suits every case: its settings would reach any other."""
    files, projects = set(), set()
    for case in (case for case in cases if not case.skip):
        if case.setup != _setup_for("pytest_benchmark"):
            return None
        file, import_mode, _ = _arguments_of(case.host)
        if file not in files:
            files.add(file)
            projects.add((import_mode, _project_of(Path(file))))
    return PytestFiles(sorted(files), projects.pop()[0]) if len(projects) == 1 else None


def _arguments_of(host: str) -> Any:
    """They begin with the suite's folder, or the test's file."""
    arguments = next(node for node in ast.walk(ast.parse(host)) if isinstance(node, ast.Starred))
    return ast.literal_eval(arguments.value)


def folders_of(cases: Sequence[Case]) -> list[Path]:
    """Those that hold the benchmarks of other tools among the cases, with their settings."""
    places = dict.fromkeys(Path(_arguments_of(case.host)[0]) for case in cases if case.host)
    return list(dict.fromkeys(place if place.is_dir() else _project_of(place) for place in places))


def _project_of(file: Path) -> Path:
    """The nearest folder that may hold pytest's settings, or else the file's own."""
    has_settings = (
        f for f in file.parents if any((f / name).is_file() for name in _PYTEST_CONFIGS)
    )
    return next(has_settings, file.parent)


def _of_its_kind(case: Case, entry: Mapping[str, Any]) -> Case:
    if (kind := entry.get("kind", "time")) == "time":
        return case
    case = replace(case, setup=f"from {HELPERS}.asv_kinds import {kind} as host", check=None)
    if kind == "timeraw":
        return replace(case, stmt=RUN_PROCESS, whole_process=True)
    metrics = {
        "track": Metric("track", entry.get("unit", ""), better=entry.get("better", "lower")),
        "mem": Metric("mem", "bytes"),
        "peakmem": PEAK_MEMORY,
    }
    return replace(case, timed=False, metrics=(replace(metrics[kind], code="result"),))

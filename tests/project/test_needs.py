"""Finding a commit's benchmarks, and the packages that they need."""

import os

import pytest

from abtest.environments.git import Repository
from abtest.environments.project import Project
from abtest.project.benchmarks import files_of, find_suites
from abtest.project.needs import needs_of
from abtest.system.listener import Listener
from tests.environments.projects import Repo

BENCHMARK = "def test_it(benchmark):\n    benchmark(list)\n"
NAMED = '[project]\nname = "demo"\n'


def found(files):
    repo = Repo("repo", {"demo/__init__.py": "", "pyproject.toml": NAMED, **files})
    project = Project(Repository(str(repo.path), Listener()), repo.root)
    folder = files_of(project, Listener())
    suites = find_suites(project, folder)
    needs = needs_of(project, suites, folder).requirements
    return [os.path.relpath(suite, folder) for suite in suites], set(needs), folder


def test_each_kind_of_suite_is_found_and_other_files_are_not():
    suites, _, _ = found(
        {
            "asv_bench/asv.conf.json": '{// A comment\n"benchmark_dir": "timings",}',
            "asv_bench/timings/a.py": "def time_a(): pass",
            "old/asv.conf.json": "{}",
            "perf/speed.toml": '[[workload]]\nname = "a"\nstmt = "1"',
            "tests/benchmarks/test_a.py": BENCHMARK,
            "tests/benchmarks/test_b.py": BENCHMARK,
            "tests/test_marked.py": "import pytest\n@pytest.mark.benchmark\ndef test_it(): pass",
            "tests/test_other.py": "def test_it(): pass",
            "tools/bench.py": "def run(benchmark): pass",
            "third_party/other/test_a.py": BENCHMARK,
            ".gitattributes": "tests export-ignore",
        }
    )
    assert suites == [
        *("perf/speed.toml", "asv_bench/asv.conf.json"),
        *("tests/benchmarks", "tests/test_marked.py"),
    ]


def test_the_projects_own_modules_cannot_be_imported_from_beside_its_benchmarks():
    inside = {"demo/core.py": "", "demo/conftest.py": "", "demo/tests/test_speed.py": BENCHMARK}
    _, _, folder = found(inside)
    kept = {str(file.relative_to(folder)) for file in folder.rglob("*.py")}
    assert kept == {"demo/conftest.py", "demo/tests/test_speed.py"}


@pytest.mark.parametrize(
    "declaring",
    [
        {"pyproject.toml": NAMED + '[dependency-groups]\nbase = ["helper>1"]\ntest = ["pytest", "tox", {include-group = "base"}]'},
        {"pyproject.toml": NAMED + '[project.optional-dependencies]\nbase = ["helper>1"]\ntests = ["pytest", "demo[base]"]'},
        {"pyproject.toml": NAMED + '[tool.pdm.dev-dependencies]\ntest = ["pytest", "helper>1"]'},
        {"setup.cfg": "[options.extras_require]\ntesting =\n  pytest\n  helper>1\n"},
        {"tox.ini": "[testenv]\ndeps =\n  black\n  pytest\n  py38: old\n  -r{toxinidir}/more.in\n", "more.in": "helper>1"},
        {"tox.toml": '[env_run_base]\ndeps = ["pytest", "helper>1"]\n[env.lint]\ndeps = ["other"]'},
        {"pyproject.toml": NAMED + '[tool.tox.env.bench]\ndeps = ["pytest", "helper>1", {replace = "ref"}]'},
        {"setup.py": 'TESTS = ["pytest", "helper>1"]\nsetup(extras_require={"test": TESTS, "docs": ["other"]})'},
        {"setup.py": 'setup(tests_require=["pytest"] + ["helper>1"] + read("other"), extras_require=computed())'},
        {"setup.py": 'setup(tests_require=["pytest", "helper>1"] + (["colorama"] if system in ["win32"] else []) + read(["a.txt"]))'},
        {"setup.cfg": "[options.extras_require]\ntest =\n  pytest\n  helper>1\n", "tox.ini": "[testenv:bench]\nextras = test\ndeps = pytest==6"},
        {"requirements/test.txt": "-e .\n-r base.txt\npytest  # Runs them\nx @ https://example.invalid/x.whl", "requirements/base.txt": "helper>1"},
    ],
)  # fmt: skip
def test_the_projects_own_list_for_tests_is_taken_without_its_tools(declaring):
    assert found({"tests/test_a.py": BENCHMARK, **declaring})[1] == {"pytest", "helper>1"}


def test_an_import_gets_its_declared_package_and_an_undeclared_one_gets_none():
    extras = '[project.optional-dependencies]\na = ["PyYAML>=5", "unused"]\nb = ["numpy", "scipy"]'
    files = {
        "pyproject.toml": NAMED + extras,
        "tests/conftest.py": "import json, undeclared, demo\nfrom helpers import x",
        "tests/helpers.py": "import yaml",
        "tests/test_a.py": f"import pytest\npytest.importorskip('numpy')\n{BENCHMARK}",
        "tests/test_other.py": "import scipy",
    }
    assert found(files)[1] == {"pytest", "PyYAML>=5", "numpy"}


@pytest.mark.parametrize(
    "matrix",
    [
        '{"numpy": ["1.16"], "pip+six": [], "gone": null}',
        '{"req": {"numpy": "", "six": [""]}, "env": {"CC": ["gcc"]}}',
    ],
)
def test_an_asv_suite_needs_the_packages_of_its_matrix(matrix):
    files = {
        "asv.conf.json": f'{{"matrix": {matrix}}}',
        "benchmarks/a.py": "from asv_runner.benchmarks.mark import skip_benchmark",
    }
    assert found(files)[1] == {"numpy", "six", "asv-runner"}

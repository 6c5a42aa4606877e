"""Find the benchmarks in a commit, and put its files where both sides can run them."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from abtest.environments import managed
from abtest.environments.project import Project, is_for_tests
from abtest.system.files import digest
from abtest.system.home import home
from abtest.system.listener import Listener
from abtest.workloads.foreign import ASV_CONFIGS, asv_benchmark_folder, has_benchmark_tests
from abtest.workloads.tables.files import suite_files

_TEST_FILE = re.compile(r"(test_|bench).*\.py|.*_(test|bench\w*)\.py")
_SUITE_TABLE = re.compile(rb"^\[\[workload\]\]", re.MULTILINE)
_NOT_ITS_OWN = re.compile(r"(^|/)(\.|_?vendor(ed)?/|third_party/|fixtures/|examples?/|docs?/)")


def files_of(project: Project, listener: Listener) -> Path:
    """The commit's files, less the project's own modules: each side must use what it installed."""
    folder = home() / "sources" / digest("benchmarks", project.repository.key, project.commit)
    with managed.locked(folder, listener):
        if not folder.exists():
            partial = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            project.repository.export(project.commit, partial)
            for path in filter(lambda path: _is_installed_code(project, path), project.paths):
                (partial / path).unlink(missing_ok=True)
            partial.rename(folder)
        folder.touch()  # `abtest env prune` goes by this.
    return folder


def _is_installed_code(project: Project, path: str) -> bool:
    is_code = path.endswith(".py") and not path.endswith("/conftest.py")
    return is_code and bool(project.package_of(path)) and not is_for_tests(path)


def find_suites(project: Project, folder: Path) -> list[Path]:
    """As `--suite` takes them. `folder` is from `files_of`."""
    files = [folder / path for path in sorted(project.paths) if not _NOT_ITS_OWN.search(path)]
    # A link could name any file of this machine.
    files = [file for file in files if file.is_file() and not file.is_symlink()]
    asv = [f for f in files if f.name in ASV_CONFIGS and asv_benchmark_folder(f).is_dir()]
    own = [file for file in files if file.suffix == ".toml" and _is_suite_file(file)]
    tests = [file for file in files if _TEST_FILE.fullmatch(file.name)]
    tests = [file for file in tests if has_benchmark_tests(file.read_bytes())]
    return [*own, *asv, *dict.fromkeys(_whole_folders(tests, folder))]


def _is_suite_file(file: Path) -> bool:
    return bool(_SUITE_TABLE.search(file.read_bytes())) and file in suite_files(file.parent)


def _whole_folders(tests: list[Path], top: Path) -> Iterator[Path]:
    """Elsewhere a folder's other tests would be imported too, and need packages of their own."""
    for file in tests:
        is_for_benchmarks = file.parent != top and "bench" in file.parent.name.lower()
        yield file.parent if is_for_benchmarks and file.name.startswith("test_") else file


def what_else_to_measure(project: Project, changed: list[str], command: str) -> str:
    """For a project with no benchmarks. `command` names the sides."""
    # An extension module has no file of its name in the repository, but often a stub.
    stubs = sorted(path for path in project.paths if re.fullmatch(r"\w+\.pyi", path))
    package = PurePosixPath(next(iter([*project.packages, *stubs]), "PACKAGE")).stem
    tests = [path for path in sorted(project.paths) if re.search(r"(^|/)test_\w+\.py$", path)]
    stems = {f"test_{PurePosixPath(path).stem.lstrip('_')}" for path in changed}
    near = [path for path in tests if path in changed or PurePosixPath(path).stem in stems]
    lines = [
        f"{project.repository.shown} has no asv suite, pytest benchmark or abtest suite. "
        "These can be measured as it is:",
        f"  {command} --import {package}",
    ]
    if test := next(iter(near or tests), None):
        # In its usual mode, pytest would put the checkout before what each side installed.
        run_it = f"pytest -q --import-mode=importlib {test}"
        lines.append(f"  {command} --with pytest --command '{run_it}'")
    return "\n".join(
        [
            *lines,
            f"  {command} --setup 'import {package}' --stmt '{package}.FUNCTION(...)'",
            "A benchmark that every PR then gets is a file such as benchmarks/speed.toml:",
            "  [[workload]]",
            '  name = "NAME"',
            f'  setup = "import {package}"',
            f'  stmt = "{package}.FUNCTION(...)"',
        ]
    )

"""Find an existing environment by its name, its folder or its interpreter."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from abtest.environments import managed
from abtest.environments.conda_settings import conda_settings
from abtest.environments.environment import Environment
from abtest.errors import AbtestError, suggestion

_USUAL_CONDA_ROOTS = (
    *("~/.conda", "~/miniconda3", "~/anaconda3", "~/miniforge3", "~/mambaforge", "~/micromamba"),
    *("~/.local/share/mamba", "/opt/conda"),
)


def find_environment(spec: str) -> Environment:
    if environment := look_for(spec):
        return environment
    if os.sep in spec:
        raise AbtestError(f"There is no environment or interpreter at {spec}.")
    known = {*managed.all_names(), *(prefix.name for prefix in conda_prefixes())}
    raise AbtestError(
        f"There is no environment named {spec!r} among abtest's or conda's, and no such folder."
        + suggestion(spec, known)
    )


def look_for(spec: str, keyed: bool = True) -> Environment | None:
    """With `keyed`, `pr_N` also finds what abtest built for that PR, in whichever repository."""
    path = Path(os.path.abspath(os.path.expanduser(spec)))
    if os.sep not in spec:
        if made := managed.prefix_named(spec, keyed):
            return at_path(made, spec)
        named = [prefix for prefix in conda_prefixes() if prefix.name == spec]
        if spec == "base":
            named = [root for root in _conda_roots() if (root / "conda-meta").is_dir()][:1]
        if len(named) > 1:
            places = " and ".join(map(str, named))
            raise AbtestError(
                f"Several environments are named {spec!r}: {places}. Give the folder."
            )
        if named:
            return at_path(named[0], spec)
        if not os.path.exists(path) and spec.startswith(("python", "pypy")):
            path = Path(shutil.which(spec) or path)
    return at_path(path, spec) if os.path.exists(path) else None


def at_path(path: Path, name: str) -> Environment:
    python = path
    if path.is_dir():
        if managed.is_half_built(path):
            raise AbtestError(f"{name} is half-built: its creation failed, or is still going on.")
        if record := managed.read_record(path):
            return record.environment(name)
        candidates = (path / "bin" / "python", path / "bin" / "python3")
        if not (found := [candidate for candidate in candidates if candidate.exists()]):
            raise AbtestError(f"{path} is not a Python environment: it has no working bin/python.")
        python = found[0]
    if not os.access(python, os.X_OK):
        raise AbtestError(f"{python} is not a Python interpreter: it is not executable.")
    return Environment.around(python, name)


def conda_prefixes() -> list[Path]:
    """Every conda environment that conda, mamba or micromamba would know by name."""
    folders = [root / "envs" for root in _conda_roots()]
    for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        folders += [Path(part) for part in os.environ.get(variable, "").split(os.pathsep) if part]
    for folder in conda_settings().get("envs_dirs") or ():
        folders.append(Path(os.path.expandvars(folder)).expanduser())
    prefixes = [prefix for folder in folders for prefix in folder.glob("*")]
    with contextlib.suppress(OSError):
        registered = Path("~/.conda/environments.txt").expanduser().read_text(errors="replace")
        prefixes += [Path(line) for line in registered.splitlines() if line.strip()]
    real = {prefix.resolve(): prefix for prefix in prefixes if os.path.isdir(prefix / "conda-meta")}
    # An installer registers what it makes for abtest too, even if the build then fails.
    return [
        prefix
        for path, prefix in real.items()
        if not path.is_relative_to(managed.folder().resolve())
    ]


def _conda_roots() -> Iterator[Path]:
    for variable in ("MAMBA_ROOT_PREFIX", "CONDA_ROOT"):
        if root := os.environ.get(variable):
            yield Path(root)
    if program := os.environ.get("CONDA_EXE") or shutil.which("conda"):
        yield Path(program).resolve().parent.parent
    yield from (Path(root).expanduser() for root in _USUAL_CONDA_ROOTS)

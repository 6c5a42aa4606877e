"""The variables that a measured process starts with: those of its side, made active."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig

from .once import made_once, scratch_folder
from .origin import origin

# PYTHONPATH would put a checkout before what is installed, and both sides would then run it.
_ADD_PATHS_LAST = """\
import os, sys
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)] + {paths!a}
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
"""


def side_variables() -> dict[str, str]:
    variables = dict(origin().variables)
    if "CUDA_VISIBLE_DEVICES" in os.environ:  # Each lane has its own.
        variables["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]
    # One environment may come compiled and the other not, and neither need be writable.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    variables["PYTHONPYCACHEPREFIX"] = os.path.join(scratch_folder(), "bytecode")
    return variables


def shell_variables() -> dict[str, str]:
    """A shell must also find this side's `python`, and that must find `--path`."""
    variables = side_variables()
    _put_first(variables, "PATH", sysconfig.get_path("scripts"))
    if not all(_is_this_python(name, variables["PATH"]) for name in ("python", "python3")):
        _put_first(variables, "PATH", made_once("python", _link_python, for_both_sides=False))
    if origin().paths:
        _put_first(variables, "PYTHONPATH", made_once("paths", _add_paths, for_both_sides=False))
    return variables


def _put_first(variables: dict[str, str], name: str, folder: str) -> None:
    folders = variables[name].split(os.pathsep) if variables.get(name) else []
    variables[name] = os.pathsep.join(folders if folders[:1] == [folder] else [folder, *folders])


def _is_this_python(name: str, search_path: str) -> bool:
    found = shutil.which(name, path=search_path)
    return found is not None and is_this_python(found)


def is_this_python(program: str) -> bool:
    """Many venvs link to one interpreter, so there the folder counts too."""
    folders = {os.path.realpath(os.path.dirname(path)) for path in (program, sys.executable)}
    is_same_file = os.path.realpath(program) == os.path.realpath(sys.executable)
    in_venv = sys.prefix != sys.base_prefix or os.path.exists(
        os.path.join(os.path.dirname(program), os.pardir, "pyvenv.cfg")
    )
    return len(folders) == 1 if in_venv else is_same_file


def _link_python(folder: str) -> None:
    """For a bare interpreter, which may go by another name or share its folder with others."""
    os.makedirs(folder, exist_ok=True)
    for name in ("python", "python3"):
        os.symlink(sys.executable, os.path.join(folder, name))


def _add_paths(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "sitecustomize.py"), "w") as file:
        file.write(_ADD_PATHS_LAST.format(paths=origin().paths))

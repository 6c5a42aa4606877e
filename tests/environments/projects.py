"""Small real projects, wheels and repositories, which build with no network."""

import os
import subprocess
import textwrap
import zipfile
from pathlib import Path

# An in-tree build backend: it runs a code generator if there is one, and compiles C if there is any.
BACKEND = """
import os, pathlib, runpy, subprocess, sysconfig, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with open(os.environ["BUILD_LOG"], "a") as log:
        print("built", file=log)
    if os.path.exists("generate.py"):
        runpy.run_path("generate.py")
    if os.path.exists("native.c"):
        include = "-I" + sysconfig.get_path("include")
        subprocess.run(["cc", "-shared", "-fPIC", include, "native.c", "-o", "demo/native.so"], check=True)
    name = "demo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        for file in pathlib.Path("demo").rglob("*.*"):
            if file.is_file() and ".git" not in file.parts:
                wheel.write(file)
        wheel.writestr("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: demo\\nVersion: 1.0\\n")
        wheel.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("demo-1.0.dist-info/RECORD", "")
    return name
"""
NATIVE = """
#include <Python.h>
#include "rounds.h"
static PyObject *work(PyObject *self, PyObject *unused) {
    for (volatile long i = 0; i < ROUNDS; i++) {}
    Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"work", work, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", NULL, -1, methods};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
WORK = ["--setup", "import demo", "--stmt", "demo.work()", "--threshold", "40", "--stretch", "0"]


def python_source(milliseconds):
    return f"import time\ndef work():\n    time.sleep({milliseconds} / 1000)\n"


def generator(rounds):
    return f"open('rounds.h', 'w').write('#define ROUNDS {rounds}')\n"


def project(requires=()):
    system = f'requires = {list(requires)}\nbuild-backend = "backend"\nbackend-path = ["."]'
    return {
        "pyproject.toml": f"[build-system]\n{system}\n",
        "backend.py": BACKEND,
        "demo/__init__.py": python_source(2),
    }


def native_project():
    native = {"native.c": NATIVE, "generate.py": generator(200_000)}
    return project() | native | {"demo/__init__.py": "from demo.native import work\n"}


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_text(content)
    return Path(folder)


def make_wheel(folder, name, version, requires=(), source="", package=None):
    Path(folder).mkdir(parents=True, exist_ok=True)
    path, info = Path(folder, f"{name}-{version}-py3-none-any.whl"), f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    with zipfile.ZipFile(path, "w") as wheel:
        if package:
            wheel.writestr(f"{name}/__init__.py", package)
        else:
            wheel.writestr(f"{name}.py", f"__version__ = '{version}'\n{textwrap.dedent(source)}")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
    return path


class Repo:
    def __init__(self, path, files=None):
        self.path, self.time = Path(path).absolute(), 1_700_000_000
        if files is not None:
            self.path.mkdir(parents=True)
            self.git("init", "-b", "main")
            self.root = self.commit("Start", files)

    def git(self, *arguments):
        self.time += 60
        variables = dict(os.environ)
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}
            variables[f"GIT_{role}_DATE"] = f"{self.time} +0000"
        settings = ["-c", "commit.gpgsign=false", "-c", "protocol.file.allow=always"]
        command = ["git", "-C", self.path, *settings, *arguments]
        return subprocess.run(
            command, env=variables, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, message, files=None):
        write_files(self.path, files or {"notes.md": f"{message} {self.time}"})
        self.git("add", "-A")
        self.git("commit", "-m", message)
        return self.git("rev-parse", "HEAD")

    def open_pr(self, number, message, files=None, start="main"):
        """Push a commit to the PR's ref, and leave the checkout on main."""
        self.git("checkout", "--detach", start)
        self.git("update-ref", f"refs/pull/{number}/head", head := self.commit(message, files))
        self.git("checkout", "main")
        return head

    def stack(self, number, index, original, below):
        """As ghstack does: `orig` is the plain commit, and the PR's head is another of the same tree."""
        head = self.git("commit-tree", f"{original}^{{tree}}", "-p", below, "-m", "Update")
        self.git("update-ref", f"refs/heads/gh/me/{index}/orig", original)
        self.git("update-ref", f"refs/heads/gh/me/{index}/head", head)
        self.git("update-ref", f"refs/pull/{number}/head", head)
        return head

    def clone(self, path, *flags):
        self.git("clone", *flags, self.path.as_uri(), Path(path).absolute())
        return Repo(path)

    def every_file(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}

"""A plain loop's full collections visit what those of the user's own program would."""

import subprocess
from pathlib import Path

import pytest

from abtest.model.records import Replicate
from abtest.store.run_folder import RunFolder
from tests.conftest import abtest


@pytest.mark.parametrize(
    "setup",
    [
        "import gc",
        "import gc, json, random, socket, traceback, typing",
        "import gc, dataclasses, pathlib",
        "import gc; from ast import parse; from enum import Enum",
    ],
    ids=["nothing", "the worker's modules", "through other modules", "by their names"],
)
def test_modules_that_the_worker_imports_count_if_the_case_does_too(envs, setup):
    count = f"{setup}; gc.collect(); print(len(gc.get_objects()))"
    alone = int(subprocess.check_output([envs[0] / "bin/python", "-c", count]))
    sides = ["--ref", envs[0], "--new", envs[1], "--threshold", 500, "--stretch", 0.1]
    abtest(*sides, "--setup", setup, "--stmt", "gc.collect()", "--out", "run")
    folder = RunFolder(Path("run"))
    plain = next(
        r for r in folder.records(folder.cases()) if isinstance(r, Replicate) and r.stretch
    )
    assert plain.stretch.fresh
    assert plain.sides["ref"].counts["objects"] == pytest.approx(alone, rel=0.15)
